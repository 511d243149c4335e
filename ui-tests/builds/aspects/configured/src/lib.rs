//! Tests of the compiler under the settings of this package's build.rs.

#[macro_use]
#[path = "../../src/support.rs"]
mod support;

pub mod emulation;
pub mod marked_types;
pub mod targets;
