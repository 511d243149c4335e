//! The settings that a build.rs chooses.

use aptus_compiler::Split;
use aptus_core::stored;
use std::path::{Path, PathBuf};

const DEFAULT_TARGETS: &str = "cpu,compute_75";

pub(crate) const TARGETS_VARIABLE: &str = "APTUS_TARGETS";

/// Compiles the kernels of the package whose build.rs calls it.
///
/// ```no_run
/// aptus_build::Build::new()
///     .targets(["cpu", "sm_90"])
///     .fp_accuracy("medium")
///     .compile();
/// ```
///
/// Relative paths start at the package's folder. Mistakes in the settings are reported by [`compile`](Self::compile).
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(crate) targets: Option<Vec<String>>,
    pub(crate) target_files: Vec<PathBuf>,
    pub(crate) accuracy: Vec<String>,
    pub(crate) split: Split,
    pub(crate) strict: bool,
    pub(crate) emulate_fp64_conversions: bool,
    tests: bool,
    examples: bool,
    benches: bool,
    pub(crate) prebuilt: Option<PathBuf>,
    pub(crate) objects: Vec<PathBuf>,
}

stored!(struct Build { targets, target_files, accuracy, split, strict, emulate_fp64_conversions, tests, examples, benches, prebuilt, objects });

impl Build {
    /// A build for the default targets, `cpu` and `compute_75`, which need no vendor tool.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the list of targets. `APTUS_TARGETS` overrides it, and `cargo aptus targets` lists the names.
    pub fn targets(&mut self, names: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.targets = Some(
            names
                .into_iter()
                .map(|name| name.as_ref().to_owned())
                .collect(),
        );
        self
    }

    /// Extends the table of targets with a TOML file.
    pub fn target_file(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.target_files.push(path.as_ref().to_owned());
        self
    }

    /// Chooses the accuracy of math functions: `"medium"` for all, or `"low:sin,cos"` for some.
    ///
    /// Calls add up, and a level that names a function beats a blanket one.
    pub fn fp_accuracy(&mut self, setting: impl AsRef<str>) -> &mut Self {
        self.accuracy.push(setting.as_ref().to_owned());
        self
    }

    /// Chooses how kernels are grouped into images.
    pub fn split(&mut self, split: Split) -> &mut Self {
        self.split = split;
        self
    }

    /// Fails the build if any target lacks what any kernel needs. Otherwise that target gets a reason in place of code.
    pub fn strict(&mut self, strict: bool) -> &mut Self {
        self.strict = strict;
        self
    }

    /// Converts and compares `f64` in software, so that a kernel with no `f64` arithmetic does not need fp64.
    pub fn emulate_fp64_conversions(&mut self, emulate: bool) -> &mut Self {
        self.emulate_fp64_conversions = emulate;
        self
    }

    /// Makes `cargo aptus archive` take in the unit tests and `tests/`, which otherwise need LLVM despite
    /// [`prebuilt`](Self::prebuilt).
    pub fn tests(&mut self, tests: bool) -> &mut Self {
        self.tests = tests;
        self
    }

    /// As [`tests`](Self::tests), for `examples/`.
    pub fn examples(&mut self, examples: bool) -> &mut Self {
        self.examples = examples;
        self
    }

    /// As [`tests`](Self::tests), for `benches/`.
    pub fn benches(&mut self, benches: bool) -> &mut Self {
        self.benches = benches;
        self
    }

    /// Takes the device code from an archive that `cargo aptus archive` made, so that the build needs no LLVM library
    /// and no vendor tool. The build fails if the archive was made from other source or with other settings.
    pub fn prebuilt(&mut self, archive: impl AsRef<Path>) -> &mut Self {
        self.prebuilt = Some(archive.as_ref().to_owned());
        self
    }

    /// Links a prebuilt object file, static library or rlib into the package.
    ///
    /// The build fails unless these files hold, for each kernel in them, code or a reason for every target.
    pub fn object(&mut self, path: impl AsRef<Path>) -> &mut Self {
        self.objects.push(path.as_ref().to_owned());
        self
    }

    /// The options with which Cargo checks the crates that an archive holds besides the library and the binaries.
    pub(crate) fn archived_crates(&self) -> Vec<&str> {
        let kinds = [
            ("--tests", self.tests),
            ("--examples", self.examples),
            ("--benches", self.benches),
        ];
        kinds
            .into_iter()
            .filter_map(|(option, is_wanted)| is_wanted.then_some(option))
            .collect()
    }

    /// `overridden` is the value of [`TARGETS_VARIABLE`].
    pub(crate) fn target_names(&self, overridden: Option<String>) -> Vec<String> {
        let chosen = overridden.or_else(|| Some(self.targets.as_ref()?.join(",")));
        let names = chosen.as_deref().unwrap_or(DEFAULT_TARGETS).split(',');
        names
            .flat_map(str::split_whitespace)
            .map(str::to_owned)
            .collect()
    }
}
