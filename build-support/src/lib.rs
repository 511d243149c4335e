//! The build.rs helper and the device compiler of aptus.
#![allow(dead_code, unused_imports)]

mod compiler;
mod llvm;
