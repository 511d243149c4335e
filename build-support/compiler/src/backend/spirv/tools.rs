//! Runs LLVM's `llc` and Intel's `ocloc`.

use crate::backend::needed;
use crate::error::Error;
use crate::options::{Options, Program};
use aptus_core::opencl::IntelGpu;
use aptus_system::{ErrorKind, Result, Tool, files};
use std::path::PathBuf;

const OLDEST_LLC: u32 = 22;

pub(super) struct Tools {
    llc: Program,
    ocloc: Option<(Program, IntelGpu)>,
    scratch: PathBuf,
}

impl Tools {
    pub(super) fn new(model: Option<IntelGpu>, options: &Options) -> Result<Self, Error> {
        let ocloc =
            model.map(|model| Ok::<_, Error>((needed(&options.tools.ocloc, "ocloc")?, model)));
        Ok(Self {
            llc: needed(&options.tools.llc, "llc")?,
            ocloc: ocloc.transpose()?,
            scratch: options.cache.clone(),
        })
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        check_llc(&self.llc).map_err(failed)?;
        (self
            .ocloc
            .iter()
            .try_for_each(|(ocloc, model)| check_ocloc(ocloc, *model)))
        .map_err(failed)
    }

    /// Compiles `text`, which unlike bitcode an older LLVM can read. `name` keeps its files apart
    /// from others. They stay after a failure, so that the command can be repeated.
    pub(super) fn compile(&self, text: &str, name: &str) -> Result<Vec<u8>, Error> {
        let file = |extension| self.scratch.join(format!("{name}.{extension}"));
        let (source, spirv, binary) = (file("ll"), file("spv"), file("bin"));
        let run = || {
            std::fs::write(&source, text).map_err(files::failed("write", &source))?;
            let mut llc = Tool::new(&self.llc.path);
            llc.args(["-O0", "-filetype=obj", "-o"]);
            llc.args([&spirv, &source]).output()?;
            let output = match &self.ocloc {
                None => &spirv,
                Some((program, model)) => {
                    let chips: Vec<_> = model.chips().iter().map(|chip| chip.0).collect();
                    let mut ocloc = Tool::new(&program.path);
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

fn failed(error: aptus_system::Error) -> Error {
    Error::Failed(error.to_string())
}

/// Each release knows only the models of its time, and newer ones have dropped the oldest.
fn check_ocloc(ocloc: &Program, model: IntelGpu) -> Result<()> {
    for (chip, _) in model.chips() {
        if let Err(error) = Tool::new(&ocloc.path).args(["ids", chip]).output() {
            return Err(ErrorKind::Tool.with(format_args!(
                "`{}` does not know the GPU `{chip}` of target `{model}`; name an `ocloc` that does in `{}`, \
                 or use the target `spirv`, which serves the same GPU\n{error}",
                ocloc.path.display(),
                ocloc.variable
            )));
        }
    }
    Ok(())
}

fn check_llc(llc: &Program) -> Result<()> {
    let about = Tool::new(&llc.path).arg("--version").text()?;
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
        llc.path.display(),
        llc.variable
    )))
}
