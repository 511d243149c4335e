//! Works out what a flattened kernel needs, and whether that is what its attributes say.

mod aspects;
mod conditions;
mod header;
mod marked_types;
mod scopes;

pub(super) use aspects::infer as infer_aspects;
pub(super) use conditions::{Conditions, VARIANT_LIMIT};
pub(super) use header::{Header, Sizes};
pub(super) use marked_types::MarkedTypes;
pub(super) use scopes::Scopes;
