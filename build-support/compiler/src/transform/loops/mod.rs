//! Passes that turn what Rust's iterators leave of a loop into the counted loop that one would write by hand.

mod counters;
mod peel_heads;
mod step_counts;

pub(crate) use counters::introduce_counters;
pub(crate) use peel_heads::peel_heads;
pub(crate) use step_counts::{hide_step_counts, replace_step_counts};
