//! Runs LLVM's `llc` and Intel's `ocloc`.

use crate::backend::needed;
use crate::error::Result;
use crate::options::{Options, Program};
use aptus_core::opencl::IntelGpu;
use aptus_system::{ErrorKind, Tool, files};
use std::path::PathBuf;

const OLDEST_LLC: u32 = 22;

pub(super) struct Assemblers {
    llc: Program,
    ocloc: Option<(Program, IntelGpu)>,
    scratch: PathBuf,
}

impl Assemblers {
    pub(super) fn new(model: Option<IntelGpu>, options: &Options) -> Result<Self> {
        let ocloc = model.map(|_| needed(&options.tools.ocloc, "ocloc"));
        Ok(Self {
            llc: needed(&options.tools.llc, "llc")?,
            ocloc: ocloc.transpose()?.zip(model),
            scratch: options.cache.clone(),
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        check_llc(&self.llc)?;
        if let Some((ocloc, model)) = &self.ocloc {
            check_ocloc(ocloc, *model)?;
        }
        Ok(())
    }

    /// Compiles a module as `text`, which unlike bitcode an older LLVM can read. `name` keeps its files
    /// apart from others. They stay after a failure, so that the command can be repeated.
    pub(super) fn compile(&self, text: &str, name: &str) -> Result<Vec<u8>> {
        let paths = ["ll", "spv", "bin"].map(|it| self.scratch.join(format!("{name}.{it}")));
        let [source, spirv, binary] = &paths;
        files::write(source, text)?;
        let mut llc = Tool::new(&self.llc.path);
        llc.args(["-O0", "-filetype=obj", "-o"]);
        llc.args([spirv, source]).output()?;
        if let Some((program, model)) = &self.ocloc {
            let chips: Vec<_> = model.chips().iter().map(|chip| chip.0).collect();
            let mut ocloc = Tool::new(&program.path);
            ocloc.args(["compile", "-spirv_input", "-output_no_suffix"]);
            ocloc.args(["-device", &chips.join(",")]);
            ocloc.args(["-options", model.division().build_options()]);
            ocloc.args(["-output", &format!("{name}.bin"), "-file"]);
            ocloc.arg(spirv).current_dir(&self.scratch).output()?;
        }
        let bytes = files::read(if self.ocloc.is_some() { binary } else { spirv })?;
        paths.iter().try_for_each(|path| files::remove(path))?;
        Ok(bytes)
    }
}

/// Each release knows only the models of its time, and newer ones have dropped the oldest.
fn check_ocloc(ocloc: &Program, model: IntelGpu) -> aptus_system::Result<()> {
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

fn check_llc(llc: &Program) -> aptus_system::Result<()> {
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
