//! Runs passes by name, and lets a developer watch them.
//!
//! A *pipeline* is a function that is little more than a list of calls to [`Pipeline::run`] and its like. Whatever one
//! pass tells the next is an ordinary value. After each pass the module can be verified and written to a file.

use crate::error::{Error, Result};
use crate::large;
use aptus_llvm::{Module, TargetMachine};
use aptus_system::{Digest, files};
use std::cell::Cell;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Most file systems allow 255 bytes.
const LONGEST_FOLDER_NAME: usize = 160;

/// What to do besides compiling.
#[derive(Clone, Debug, Default, Hash)]
pub struct Watch {
    /// Where to write the IR after each pass, as `KERNEL/TARGET/NUMBER-PASS.ll`.
    pub dump_folder: Option<PathBuf>,
    /// Whether to check the IR after each pass.
    pub verify: bool,
    /// Whether to add up the time of each pass.
    pub time: bool,
}

impl Watch {
    /// Whether each pass has to run, even where its result is in the cache.
    pub fn needs_every_pass(&self) -> bool {
        self.dump_folder.is_some() || self.time
    }
}

/// The time of one pass, over all kernels and threads.
pub struct PassTime {
    /// The name of a target, or `linked`, `portable` or `library` for the passes that all targets share.
    pub stage: String,
    pub pass: &'static str,
    pub runs: u32,
    pub total: Duration,
}

/// What the pipelines of one compilation share.
#[derive(Default)]
pub(crate) struct Observer {
    watch: Watch,
    times: Mutex<Vec<PassTime>>,
}

impl Observer {
    pub(crate) fn new(watch: Watch) -> Self {
        let times = Mutex::default();
        Self { watch, times }
    }

    /// A pipeline for the kernel with this Rust path. `stage` is as in [`PassTime`].
    pub(crate) fn pipeline(&self, kernel: &str, stage: &str) -> Pipeline<'_> {
        let folder = self.watch.dump_folder.as_ref();
        Pipeline {
            observer: self,
            kernel: kernel.to_owned(),
            stage: stage.to_owned(),
            folder: folder.map(|folder| folder.join(folder_name(kernel)).join(stage)),
            passes: Cell::new(0),
            is_folder_ready: Cell::new(false),
        }
    }

    /// The slowest first.
    pub(crate) fn into_times(self) -> Vec<PassTime> {
        let mut times = self
            .times
            .into_inner()
            .expect("no holder of the lock panics");
        times.sort_by_key(|time| Reverse(time.total));
        times
    }
}

/// The passes that one kernel goes through on its way to one kind of code.
pub(crate) struct Pipeline<'a> {
    observer: &'a Observer,
    kernel: String,
    stage: String,
    folder: Option<PathBuf>,
    /// How many have run.
    passes: Cell<u32>,
    is_folder_ready: Cell<bool>,
}

impl<'a> Pipeline<'a> {
    /// Goes on from here with a copy of the module, such as that for one instruction set. Its IR goes in a folder
    /// `name`, unless that is empty.
    pub(crate) fn branch(&self, name: &str) -> Pipeline<'a> {
        Pipeline {
            observer: self.observer,
            kernel: self.kernel.clone(),
            stage: self.stage.clone(),
            folder: self.folder.as_ref().map(|folder| folder.join(name)),
            passes: self.passes.clone(),
            is_folder_ready: Cell::new(name.is_empty() && self.is_folder_ready.get()),
        }
    }

    /// The Rust path of the kernel.
    pub(crate) fn kernel(&self) -> &str {
        &self.kernel
    }

    /// Whether the work of passes is to be checked.
    pub(crate) fn verifies(&self) -> bool {
        self.observer.watch.verify
    }

    /// Runs a pass that cannot fail.
    pub(crate) fn run<'c, T>(
        &self,
        name: &'static str,
        module: &mut Module<'c>,
        pass: impl FnOnce(&mut Module<'c>) -> T,
    ) -> Result<T> {
        let result = self.time(name, || pass(module));
        self.inspect(name, module)?;
        Ok(result)
    }

    /// Runs a pass that can fail.
    pub(crate) fn try_run<'c, T, E: Into<Error>>(
        &self,
        name: &'static str,
        module: &mut Module<'c>,
        pass: impl FnOnce(&mut Module<'c>) -> Result<T, E>,
    ) -> Result<T> {
        let result = self.time(name, || pass(module)).map_err(Into::into)?;
        self.inspect(name, module)?;
        Ok(result)
    }

    /// Runs a list of LLVM's own passes, in the syntax of `opt -passes`, as one pass. A [large](crate::large) function
    /// gets only the cheap ones.
    pub(crate) fn llvm(
        &self,
        name: &'static str,
        module: &mut Module,
        passes: &str,
        machine: Option<&TargetMachine>,
    ) -> Result<()> {
        self.try_run(name, module, |module| {
            large::run_passes(module, passes, machine)
        })
    }

    /// Runs a pass that makes a new module.
    pub(crate) fn make<'c>(
        &self,
        name: &'static str,
        pass: impl FnOnce() -> Result<Module<'c>>,
    ) -> Result<Module<'c>> {
        let module = self.time(name, pass)?;
        self.inspect(name, &module)?;
        Ok(module)
    }

    /// Runs an analysis, a code generator or a tool, which leaves no new IR.
    pub(crate) fn time<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add_time(name, start.elapsed());
        result
    }

    fn add_time(&self, pass: &'static str, total: Duration) {
        if self.observer.watch.time {
            let mut times = self
                .observer
                .times
                .lock()
                .expect("no holder of the lock panics");
            match times
                .iter_mut()
                .find(|known| known.pass == pass && known.stage == self.stage)
            {
                Some(known) => (known.runs, known.total) = (known.runs + 1, known.total + total),
                None => times.push(PassTime {
                    stage: self.stage.clone(),
                    pass,
                    runs: 1,
                    total,
                }),
            }
        }
    }

    /// The dump comes first, so that IR which fails the check can be read.
    fn inspect(&self, name: &str, module: &Module) -> Result<()> {
        self.passes.set(self.passes.get() + 1);
        if let Some(folder) = &self.folder {
            if !self.is_folder_ready.replace(true) {
                remove_dumps(folder)?;
            }
            files::write(
                &folder.join(format!("{:02}-{name}.ll", self.passes.get())),
                module.to_string(),
            )?;
        }
        let invalid = |error| Error::Failed(format!("the pass `{name}` left invalid IR: {error}"));
        match self.observer.watch.verify {
            true => module.verify().map_err(invalid),
            false => Ok(()),
        }
    }
}

/// An earlier build may have run other passes.
fn remove_dumps(folder: &Path) -> Result<()> {
    let mut dumps = files::list(folder)
        .into_iter()
        .filter(|file| file.extension() == Some("ll".as_ref()));
    Ok(dumps.try_for_each(|file| files::remove(&file))?)
}

/// `demo::scale::<f32>` becomes `demo.scale.f32`. A name that would lose more than that gets a digest.
fn folder_name(kernel: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let mut name = Vec::from_iter(
        kernel
            .split(|c| !is_plain(c))
            .filter(|word| !word.is_empty()),
    )
    .join(".");
    if name.len() > LONGEST_FOLDER_NAME || kernel.contains(|c| !is_plain(c) && !":<>, ".contains(c))
    {
        while name.len() > LONGEST_FOLDER_NAME {
            name.pop();
        }
        name = format!("{name}-{:.8}", Digest::of(kernel).to_string());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::with_module;

    const EMPTY: &str = "define void @aptus.kernel() { ret void }";

    #[test]
    fn each_pass_is_dumped_and_timed_under_its_name() {
        let folder = std::env::temp_dir().join(format!("aptus-dump-{}", std::process::id()));
        let observer = Observer::new(Watch {
            dump_folder: Some(folder.clone()),
            verify: true,
            time: true,
        });
        let stage = folder.join("demo.scale.f32/cpu");
        files::write(&stage.join("07-stale.ll"), "").unwrap();
        with_module(EMPTY, |module| {
            let pipeline = observer.pipeline("demo::scale::<f32>", "cpu");
            pipeline
                .llvm("tidy", module, "function(adce)", None)
                .unwrap();
            pipeline.branch("avx2").run("tidy", module, |_| ()).unwrap();
        });
        assert_eq!(
            files::list(&stage),
            ["01-tidy.ll", "avx2"].map(|name| stage.join(name))
        );
        assert!(
            files::read_text(&stage.join("avx2/02-tidy.ll"))
                .unwrap()
                .contains("@aptus.kernel")
        );
        let times = observer.into_times();
        assert_eq!(
            Vec::from_iter(
                times
                    .iter()
                    .map(|time| (&*time.stage, time.pass, time.runs))
            ),
            [("cpu", "tidy", 2)]
        );
        files::remove(&folder).unwrap();
    }

    #[test]
    fn the_pass_that_breaks_the_ir_is_named() {
        let observer = Observer::new(Watch {
            verify: true,
            ..Watch::default()
        });
        let error = with_module(EMPTY, |module| {
            let vandal = |module: &mut Module| kernel_function(module).instructions()[0].erase();
            observer
                .pipeline("k", "cpu")
                .run("vandal", module, vandal)
                .unwrap_err()
        });
        assert!(
            error
                .to_string()
                .starts_with("the pass `vandal` left invalid IR"),
            "{error}"
        );
    }

    #[test]
    fn kernels_that_differ_only_in_punctuation_get_their_own_folders() {
        assert_ne!(folder_name("k::<[u8; 4]>"), folder_name("k::<u8, 4>"));
        assert!(folder_name(&"é".repeat(500)).len() < 255);
    }
}
