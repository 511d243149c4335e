//! Tests of what the compiler infers about kernels, under the default settings.

#[macro_use]
mod support;

pub mod accuracy;
pub mod attributes;
pub mod conditions;
pub mod inference;
pub mod panics;
pub mod portability;
pub mod sizes;
pub mod splitting;
pub mod vectorising;
