//! The build.rs helper and the device compiler of aptus.
//!
//! Each package with kernels has `aptus-build` among its build-dependencies, and this in the `main` of its build.rs:
//!
//! ```no_run
//! aptus_build::compile();
//! ```
//!
//! [`Build`] chooses targets and other settings.
#![allow(dead_code, unused_imports)]

mod builder;
mod bundle;
mod compiler;
mod device_pass;
mod digest;
mod directives;
mod environment;
mod error;
mod files;
mod inputs;
mod llvm;
mod pipeline;
mod process;
mod settings;
mod toolchain;

pub use builder::Build;
pub use compiler::{Split, Target, TargetFileError, TargetTable};
pub use error::{Error, ErrorKind};

/// Compiles the package's kernels with the default settings. On failure, prints the error and exits.
pub fn compile() {
    Build::new().compile();
}
