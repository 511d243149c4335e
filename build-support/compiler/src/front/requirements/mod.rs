//! Works out what a flattened kernel needs, and whether that is what its attributes say.

mod aspects;
mod conditions;
mod header;
mod marked_types;
mod scopes;

pub(crate) use aspects::infer as infer_aspects;
pub(crate) use conditions::{Conditions, VARIANT_LIMIT};
pub(crate) use header::{Header, Sizes};
pub(crate) use marked_types::MarkedTypes;
pub(crate) use scopes::{Scopes, erase_markers};
