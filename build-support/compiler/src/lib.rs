//! The device compiler: bitcode in, records and images out.
//!
//! Kernels are [`link`]ed and begin to be [`flatten`]ed in batches. Then each [`kernel`] goes alone
//! through [`analyse`] and [`lower`], and gets a [`plan`] for each target, which checks its [`legality`].
//! A [`backend`] makes its [`code`], and the code is split into [`images`].

mod analyse;
mod backend;
mod cache;
mod code;
mod diagnostic;
mod flatten;
mod images;
mod kernel;
mod legality;
mod library;
mod link;
mod lower;
mod options;
mod plan;
mod target;
mod uniformity;

pub use diagnostic::{Message, Span};
pub use options::{AccuracyChoice, Options, Program, Split, Tools};
pub use target::{Target, TargetFileError, TargetTable};
pub use target::{all_devices_have, any_device_has};

use analyse::MarkedTypes;
use aptus_core::record::{KernelRecord, Machine};
use aptus_core::symbols::ENTRY_PREFIX;
use aptus_llvm::{Context, LlvmError};
use backend::Backend;
use cache::Cache;
use diagnostic::{Diagnostic, render};
use kernel::Kernel;
use library::Library;
use link::Archives;
use plan::{Plan, Work};
use std::path::PathBuf;
use std::sync::Arc;

/// Linking reads the symbols of the whole crate, and taking a kernel out of a batch those of the
/// batch. Batches of about the square root of the number of kernels keep both costs small.
fn batch_size(kernels: usize) -> usize {
    2 * kernels.isqrt().max(4)
}

/// What the device pass made of one crate.
pub struct Input {
    /// The rlib or bitcode files of the crate itself. Only their kernels are compiled.
    pub own: Vec<PathBuf>,
    /// The rlibs of everything it depends on, `aptus-math` among them.
    pub dependencies: Vec<PathBuf>,
    /// The sysroot's folder of rlibs for the Cargo target.
    pub sysroot_libraries: PathBuf,
    /// For drawing diagnostics: each prefix of the paths in debug information, and the folder it stands for.
    pub source_roots: Vec<(String, PathBuf)>,
    /// Whether the debug information describes types and variables, and not only lines.
    pub has_type_information: bool,
}

/// The kernels of one crate, and their code.
pub struct Compiled {
    pub kernels: Vec<KernelRecord>,
    pub images: Vec<Image>,
    pub warnings: Vec<Message>,
}

/// The code of the kernels that have equal requirements, for one target.
pub struct Image {
    /// What [`Code::image`](aptus_core::record::Code::image) refers to.
    pub name: String,
    pub target: String,
    pub machine: Machine,
    /// For the CPU, object files that define the entries; for CUDA, one PTX text or one cubin.
    pub files: Vec<Vec<u8>>,
}

pub enum CompileError {
    /// Every error in the user's kernels, and the warnings.
    Diagnostics(Vec<Message>),
    /// A type has `#[uses_aspects]`, so the device pass must be repeated with full debug information.
    NeedsTypeInformation,
    /// A file, a tool or LLVM failed.
    Failed(String),
}

/// Why a stage stopped.
enum Failure {
    /// At least one is an error.
    Diagnostics(Vec<Diagnostic>),
    /// A file, a tool or LLVM failed.
    Failed(String),
}

impl From<LlvmError> for Failure {
    fn from(error: LlvmError) -> Self {
        Self::Failed(format!("LLVM failed: {error}"))
    }
}

impl Failure {
    fn into_error(self, source_roots: &[(String, PathBuf)]) -> CompileError {
        match self {
            Self::Diagnostics(all) => CompileError::Diagnostics(render(all, source_roots)),
            Self::Failed(message) => CompileError::Failed(message),
        }
    }

    fn into_message(self) -> String {
        match self {
            Self::Diagnostics(all) => {
                Vec::from_iter(render(all, &[]).into_iter().map(|message| message.drawn))
                    .join("\n\n")
            }
            Self::Failed(message) => message,
        }
    }
}

/// Every result, or the diagnostics of every job, so that one build shows them all.
fn gather<T>(results: Vec<Result<T, Failure>>) -> Result<Vec<T>, Failure> {
    let (mut values, mut diagnostics) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(Failure::Diagnostics(more)) => diagnostics.extend(more),
            Err(failure) => return Err(failure),
        }
    }
    if diagnostics.is_empty() {
        Ok(values)
    } else {
        Err(Failure::Diagnostics(diagnostics))
    }
}

/// What the threads of one compilation share.
struct Session<'a> {
    options: &'a Options,
    archives: Arc<Archives>,
    library: Library,
    /// One for each target.
    backends: Vec<Box<dyn Backend>>,
    cache: Cache,
}

/// Compiles every kernel of a crate for every target.
pub fn compile(input: &Input, options: &Options) -> Result<Compiled, CompileError> {
    let report = |failure: Failure| failure.into_error(&input.source_roots);
    let archives = Archives::new(input, options.llvm);
    let entries = archives.entry_points().map_err(report)?;
    if entries.is_empty() {
        return Ok(Compiled {
            kernels: Vec::new(),
            images: Vec::new(),
            warnings: Vec::new(),
        });
    }
    let type_markers = archives.type_markers().map_err(report)?;
    if !type_markers.is_empty() && !input.has_type_information {
        return Err(CompileError::NeedsTypeInformation);
    }
    let run = || {
        let session = Session::new(options, archives)?;
        let mut kernels = session.analyse(&entries, &type_markers)?;
        session.generate_code(&mut kernels)?;
        let warnings = kernels
            .iter_mut()
            .flat_map(|kernel| kernel.warnings.drain(..));
        let warnings = render(warnings.collect(), &input.source_roots);
        let (kernels, images) = images::split(&session, kernels)?;
        session.cache.prune(&options.cache_user)?;
        Ok(Compiled {
            kernels,
            images,
            warnings,
        })
    };
    run().map_err(report)
}

/// Fails if a tool or a part of LLVM that some target needs is missing.
pub fn check_tools(options: &Options) -> Result<(), String> {
    let mut backends = backends(options)?.into_iter().zip(&options.targets);
    backends.try_for_each(|(backend, target)| {
        backend
            .check_tools()
            .map_err(|error| format!("cannot compile for `{}`: {error}", target.name))
    })
}

fn backends(options: &Options) -> Result<Vec<Box<dyn Backend>>, String> {
    let backends = options.targets.iter().map(|target| {
        backend::for_machine(target.machine, options)
            .map_err(|error| format!("cannot compile for `{}`: {error}", target.name))
    });
    backends.collect()
}

impl<'a> Session<'a> {
    fn new(options: &'a Options, archives: Archives) -> Result<Self, Failure> {
        let backends = backends(options).map_err(Failure::Failed)?;
        // The build script holds the compiler, so it changes whenever the compiler does.
        let compiler = std::env::current_exe().ok();
        let Tools { ptxas, llc, ocloc } = &options.tools;
        let tools = compiler.as_deref().into_iter().chain(
            [ptxas, llc, ocloc]
                .into_iter()
                .flatten()
                .map(|program| program.path.as_path()),
        );
        let settings = (options.llvm.version(), &options.triple);
        let cache = Cache::open(&options.cache, settings, tools.chain(archives.math_files()))?;
        let archives = Arc::new(archives);
        let library = Library::new(Arc::clone(&archives));
        Ok(Self {
            options,
            archives,
            library,
            backends,
            cache,
        })
    }

    fn analyse(&self, entries: &[String], type_markers: &[String]) -> Result<Vec<Kernel>, Failure> {
        let options = self.options;
        let marked_types = MarkedTypes::read(options.llvm, &self.archives, type_markers)?;
        let batches: Vec<_> = entries.chunks(batch_size(entries.len())).collect();
        let bitcode = gather(options.workers.map(
            &batches,
            |_| "the kernels".to_owned(),
            |batch| {
                let context = Context::new(options.llvm);
                let module = link::from_archives(&context, &self.archives, batch)?;
                marked_types.mark_users(&module);
                flatten::begin(&module)?;
                Ok(module.to_bitcode())
            },
        ))?;
        let jobs: Vec<_> = (batches.iter().zip(&bitcode))
            .flat_map(|(batch, bitcode)| batch.iter().map(move |entry| (bitcode, entry)))
            .collect();
        let name = |job: &(_, &String)| format!("kernel `{}`", &job.1[ENTRY_PREFIX.len()..]);
        let mut results = options.workers.map(&jobs, name, |(bitcode, entry)| {
            kernel::analyse(self, bitcode, entry)
        });
        if results.iter().any(Result::is_err) {
            let warnings = results
                .iter_mut()
                .flatten()
                .flat_map(|kernel| kernel.warnings.drain(..))
                .collect();
            results.push(Err(Failure::Diagnostics(warnings)));
        }
        gather(results)
    }

    fn generate_code(&self, kernels: &mut [Kernel]) -> Result<(), Failure> {
        let is_pending = |plan: &Plan| matches!(plan.work, Work::Pending(_));
        let mut kernels: Vec<_> = kernels.iter_mut().collect();
        kernels.retain(|kernel| kernel.plans.iter().flatten().any(is_pending));
        let mut jobs = Vec::new();
        for Kernel { record, plans, .. } in &mut kernels {
            for plan in plans.iter_mut().flatten() {
                if let Work::Pending(pending) = &plan.work {
                    jobs.push((&*record, Arc::clone(pending), plan));
                }
            }
        }
        let name = |job: &(&KernelRecord, _, _)| format!("kernel `{}`", job.0.path);
        let built = self
            .options
            .workers
            .map(&jobs, name, |(record, pending, plan)| {
                code::compile(self, record, pending, plan)
            });
        for ((_, _, plan), work) in jobs.into_iter().zip(gather(built)?) {
            plan.work = work;
        }
        // Some limits show only in a back end.
        let report = |kernel: &mut Kernel| {
            match plan::report_invalid(self, &kernel.record, &kernel.plans) {
                Some(error) if error.is_error() => return Err(Failure::Diagnostics(vec![error])),
                warning => kernel.warnings.extend(warning),
            }
            Ok(())
        };
        gather(kernels.into_iter().map(report).collect()).map(drop)
    }
}
