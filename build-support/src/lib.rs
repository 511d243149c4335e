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
mod device_pass;
mod directives;
mod environment;
mod inputs;
mod linking;
mod messages;
mod objects;
mod pipeline;
#[cfg(test)]
mod reader_tests;
mod replay;
mod rustc_options;
mod script;
mod settings;
mod targets;
mod toolchain;
mod tools;

pub use aptus_compiler::Split;
pub use aptus_system::{Error, ErrorKind};
pub use builder::{Build, compile};

/// What a build makes, for tools such as `cargo aptus`. A build.rs has no need of it.
pub mod inspect {
    pub use crate::archive::Archive;
    pub use crate::bundle::{Bundle, Image};
    pub use crate::objects::{Contents, HostKernel, Unaccompanied};
    pub use crate::targets::{TargetFileError, TargetTable};
    pub use aptus_compiler::Target;
}
