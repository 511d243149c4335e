//! The build.rs helper and the device compiler of aptus.
//!
//! Each package with kernels has `aptus-build` among its build-dependencies, and this in the `main` of its build.rs:
//!
//! ```no_run
//! aptus_build::compile();
//! ```
//!
//! [`Build`] chooses targets and other settings.

mod archive;
mod builder;
mod bundle;
mod cargo;
mod compiler;
mod device_pass;
mod digest;
mod directives;
mod environment;
mod error;
mod files;
mod inputs;
mod linking;
mod llvm;
mod messages;
mod objects;
mod pipeline;
mod process;
#[cfg(test)]
mod reader_tests;
mod replay;
mod rustc_options;
mod script;
mod settings;
mod toolchain;
mod workers;

pub use builder::{Build, Split, compile};
pub use error::{Error, ErrorKind};

/// What a build makes, for tools such as `cargo aptus`. A build.rs has no need of it.
pub mod inspect {
    pub use crate::archive::Archive;
    pub use crate::bundle::{Bundle, Image};
    pub use crate::compiler::{Target, TargetFileError, TargetTable};
    pub use crate::objects::{Contents, HostKernel, Unaccompanied};
}
