//! Runs LLVM's `llc` and Intel's `ocloc`.

use crate::compiler::backend::BackendError;
use crate::error::{ErrorKind, Result};
use crate::files;
use crate::process::{Tool, ToolSearch};
use aptus_core::opencl::IntelGpu;
use std::path::{Path, PathBuf};

const OLDEST_LLC: u32 = 22;

const LLC: ToolSearch = ToolSearch {
    names: &["llc-22", "llc-23", "llc-24", "llc"],
    variable: "APTUS_LLC",
    home_variables: &[],
    usual_folders: &[],
    mend: "it comes with LLVM 22 or later, as in Debian's `llvm-22`",
};

const OCLOC: ToolSearch = ToolSearch {
    names: &["ocloc"],
    variable: "APTUS_OCLOC",
    home_variables: &[],
    usual_folders: &[],
    mend: "it comes with Intel's compute runtime, and the target `spirv` serves the same GPUs without it",
};

pub(super) struct Tools {
    llc: PathBuf,
    ocloc: Option<(PathBuf, IntelGpu)>,
    scratch: PathBuf,
}

impl Tools {
    pub(super) fn find(model: Option<IntelGpu>, scratch: &Path) -> Result<Self, BackendError> {
        let find = || {
            let llc = LLC.find()?;
            check_llc(&llc)?;
            Ok(Self {
                llc,
                ocloc: (model.map(|model| Ok((find_ocloc(model)?, model)))).transpose()?,
                scratch: scratch.to_owned(),
            })
        };
        find().map_err(failed)
    }

    pub(super) fn programs(&self) -> Vec<&Path> {
        let ocloc = self.ocloc.iter().map(|(program, _)| program.as_path());
        ocloc.chain([self.llc.as_path()]).collect()
    }

    /// Compiles `text`, which unlike bitcode an older LLVM can read. `name` keeps its files apart
    /// from others. They stay after a failure, so that the command can be repeated.
    pub(super) fn compile(&self, text: &str, name: &str) -> Result<Vec<u8>, BackendError> {
        let file = |extension| self.scratch.join(format!("{name}.{extension}"));
        let (source, spirv, binary) = (file("ll"), file("spv"), file("bin"));
        let run = || {
            std::fs::write(&source, text).map_err(files::failed("write", &source))?;
            let mut llc = Tool::new(&self.llc);
            llc.args(["-O0", "-filetype=obj", "-o"]);
            llc.args([&spirv, &source]).output()?;
            let output = match &self.ocloc {
                None => &spirv,
                Some((program, model)) => {
                    let chips: Vec<_> = model.chips().iter().map(|chip| chip.0).collect();
                    let mut ocloc = Tool::new(program);
                    ocloc.args(["compile", "-spirv_input", "-output_no_suffix"]);
                    ocloc.args(["-device", &chips.join(",")]);
                    ocloc.args(["-options", model.division().build_options()]);
                    ocloc.args(["-output", &format!("{name}.bin"), "-file"]);
                    ocloc.arg(&spirv).current_dir(&self.scratch).output()?;
                    &binary
                }
            };
            let bytes = files::read(output)?;
            [&source, &spirv, &binary]
                .into_iter()
                .try_for_each(|path| files::remove(path))?;
            Ok(bytes)
        };
        run().map_err(failed)
    }
}

fn failed(error: crate::Error) -> BackendError {
    BackendError::Tool(error.to_string())
}

/// Each release knows only the models of its time, and newer ones have dropped the oldest.
fn find_ocloc(model: IntelGpu) -> Result<PathBuf> {
    let ocloc = OCLOC.find()?;
    for (chip, _) in model.chips() {
        if let Err(error) = Tool::new(&ocloc).args(["ids", chip]).output() {
            return Err(ErrorKind::Tool.with(format_args!(
                "`{}` does not know the GPU `{chip}` of target `{model}`; name an `ocloc` that does in `{}`, \
                 or use the target `spirv`, which serves the same GPU\n{error}",
                ocloc.display(),
                OCLOC.variable
            )));
        }
    }
    Ok(ocloc)
}

fn check_llc(llc: &Path) -> Result<()> {
    let about = Tool::new(llc).arg("--version").text()?;
    let version = (about.split_once("LLVM version "))
        .and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    let problem = match version {
        None => "does not say that it is from LLVM".to_owned(),
        Some(version @ ..OLDEST_LLC) => format!("is from LLVM {version}"),
        Some(_) if !about.contains("spirv64") => "was built without SPIR-V".to_owned(),
        Some(_) => return Ok(()),
    };
    Err(ErrorKind::Tool.with(format_args!(
        "`{}` {problem}; SPIR-V needs an `llc` from LLVM {OLDEST_LLC} or later with that back end: \
         put it on `PATH`, or name it in `{}`",
        llc.display(),
        LLC.variable
    )))
}
