//! What Cargo has given the host's rustc for each dependency of a crate.
//!
//! Cargo has no way to ask that. Its private [`records`] hold the graph of the build, the features and what build
//! scripts printed. The rest comes from files whose form is documented: each [`manifest`], rustc's [`dep_info`], and
//! the [`profile`] that the user's [`invocation`] of Cargo selects.

mod command_line;
mod configuration;
mod dep_info;
mod invocation;
mod manifest;
mod processes;
mod profile;
mod records;

pub(crate) use dep_info::DepInfo;
pub(crate) use invocation::{Invocation, working_folder};
pub(crate) use manifest::{Manifest, is_downloaded};
pub(crate) use profile::Profile;
pub(crate) use records::{Compilation, Record, Records, ScriptRun, is_generated, shared_folder};
