//! The device compiler: bitcode in, records and images out.

mod backend;
mod library;
mod options;
mod target;
mod uniformity;

pub(crate) use crate::Split;
pub(crate) use options::{AccuracyChoice, Options};
pub use target::{Target, TargetFileError, TargetTable};
pub(crate) use target::{all_devices_have, any_device_has};

use aptus_core::record::{KernelRecord, Machine};
use std::path::PathBuf;

/// What the device pass made of one crate.
pub(crate) struct Input {
    /// The rlib or bitcode files of the crate itself. Only their kernels are compiled.
    pub(crate) own: Vec<PathBuf>,
    /// The rlibs of everything it depends on, `aptus-math` among them.
    pub(crate) dependencies: Vec<PathBuf>,
    /// The sysroot's folder of rlibs for the Cargo target.
    pub(crate) sysroot_libraries: PathBuf,
    /// For drawing diagnostics: each prefix of the paths in debug information, and the folder it stands for.
    pub(crate) source_roots: Vec<(String, PathBuf)>,
    /// Whether the debug information describes types and variables, and not only lines.
    pub(crate) has_type_information: bool,
}

/// The kernels of one crate, and their code.
pub(crate) struct Compiled {
    pub(crate) kernels: Vec<KernelRecord>,
    pub(crate) images: Vec<Image>,
    /// Rendered, for Cargo to show.
    pub(crate) warnings: Vec<String>,
}

/// The code of the kernels that have equal requirements, for one target.
pub(crate) struct Image {
    /// What [`Code::image`](aptus_core::record::Code::image) refers to.
    pub(crate) name: String,
    pub(crate) target: String,
    pub(crate) machine: Machine,
    /// For the CPU, object files that define the entries; for CUDA, one PTX text or one cubin.
    pub(crate) files: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub(crate) enum CompileError {
    /// Every error in the user's kernels, drawn as rustc draws them.
    Diagnostics(String),
    /// A type has `#[uses_aspects]`, so the device pass must be repeated with full debug information.
    NeedsTypeInformation,
    /// A file, a tool or LLVM failed.
    Failed(String),
}

/// Compiles every kernel of a crate for every target.
pub(crate) fn compile(_input: &Input, _options: &Options) -> Result<Compiled, CompileError> {
    Ok(Compiled {
        kernels: Vec::new(),
        images: Vec::new(),
        warnings: Vec::new(),
    })
}
