//! The device pass: the user's rustc compiles the package a second time, to bitcode.
//!
//! A nested Cargo builds the dependencies, from a [`stub`] manifest. The package's own crates go to [`rustc`]
//! directly, so an edit to them starts no Cargo at all.
//!
//! An error of kind [`Kernel`](crate::ErrorKind::Kernel) from here holds what rustc said of the user's code.

mod agreement;
mod command_line;
mod crates;
mod dep_info;
mod dependencies;
mod features;
mod host_units;
mod libraries;
mod macros;
mod manifest;
mod origin;
mod outer;
mod rustc;
mod script;
mod stub;
mod versions;
#[cfg(test)]
#[expect(dead_code, reason = "its `main` runs only as a program")]
mod wrapper;

pub(crate) use crates::Crate;

use crate::compiler::Input;
use crate::environment::Script;
use crate::error::{ErrorKind, Result};
use crate::{Build, inputs};
use dependencies::Dependencies;
use manifest::Package;
use outer::Outer;
use script::ScriptOutput;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;

/// What stands for `OUT_DIR` in debug information.
const GENERATED: &str = "OUT_DIR";

/// See "The device pass" in `docs/architecture.md`.
const FLAGS: &[&str] = &[
    "--cfg=aptus_device",
    "-Clinker-plugin-lto",
    "-Cno-prepopulate-passes",
    "-Copt-level=0",
    "-Ccodegen-units=1",
    "-Csymbol-mangling-version=v0",
];

/// How the options for the checks start.
const CHECK_OPTIONS: &[&str] = &["-Cdebug-assertions=", "-Coverflow-checks="];

/// One way to compile a crate and all that it depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Flavour {
    /// With dev-dependencies, and with unwinding, on which rustc insists for tests.
    dev: bool,
    /// With debug information for types.
    types: bool,
}

impl Flavour {
    fn of(krate: &Crate, types: bool) -> Self {
        let dev = krate.has_dev_dependencies();
        Self { dev, types }
    }
}

impl fmt::Display for Flavour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.dev { "-dev" } else { "" })?;
        f.write_str(if self.types { "-types" } else { "" })
    }
}

pub(crate) struct DevicePass<'a> {
    script: &'a Script,
    package: Package,
    outer: Outer,
    output: ScriptOutput,
    crates: Vec<Crate>,
    dependencies: HashMap<Flavour, Result<Dependencies>>,
}

impl<'a> DevicePass<'a> {
    pub(crate) fn new(script: &'a Script, build: &Build) -> Result<Self> {
        let package = Package::read(&script.manifest_dir, &script.features)?;
        package.manifest.watch();
        let mut pass = Self {
            script,
            outer: Outer::find(script, &package)?,
            package,
            output: ScriptOutput::collect(script)?,
            crates: Vec::new(),
            dependencies: HashMap::new(),
        };
        pass.crates = crates::find(&pass.package, &script.package, build, pass.is_dependency());
        for (index, krate) in pass.crates.iter().enumerate() {
            if let Some(twin) = pass.crates[..index]
                .iter()
                .find(|other| other.key() == krate.key())
            {
                return Err(ErrorKind::Configuration.with(format_args!(
                    "`{}` and `{}` have one crate name, so their kernels cannot be told apart; rename one",
                    twin.root.display(),
                    krate.root.display()
                )));
            }
        }
        Ok(pass)
    }

    pub(crate) fn crates(&self) -> &[Crate] {
        &self.crates
    }

    /// Whether the package is outside the workspace that is being built.
    fn is_dependency(&self) -> bool {
        self.package.workspace.folder != self.outer.workspace.folder
    }

    /// The bitcode of a crate and of what it depends on. Its files are noted as inputs.
    pub(crate) fn bitcode(
        &mut self,
        krate: &Crate,
        types: bool,
        sysroot_libraries: &Path,
    ) -> Result<Input> {
        let flavour = Flavour::of(krate, types);
        if !self.dependencies.contains_key(&flavour) {
            let built = self
                .dependencies(flavour)
                .inspect_err(|_| self.run_again_next_time());
            self.dependencies.insert(flavour, built);
        }
        let dependencies = self.dependencies[&flavour].as_ref().map_err(Clone::clone)?;
        let library = match self.library_for(krate) {
            Some(library) => Some((
                library,
                self.run_rustc(library, flavour, dependencies, None)?,
            )),
            None => None,
        };
        let linked = library
            .as_ref()
            .map(|(library, rlib)| (*library, rlib.as_path()));
        let own = self.run_rustc(krate, flavour, dependencies, linked)?;
        if let Some(host) = (self.script.host_rustc()).filter(|host| host.key == krate.key()) {
            self.compare_with_host(&host.options, krate, flavour, dependencies)?;
        }

        let bitcode = dependencies
            .libraries
            .iter()
            .filter(|library| library.is_bitcode());
        let (base, label) = self.base();
        let own_roots = [
            (label.unwrap_or_default(), base.to_owned()),
            (GENERATED.to_owned(), self.output.out_dir.clone()),
        ];
        let roots = bitcode
            .clone()
            .map(|library| (library.label.clone(), library.folder.clone()));
        Ok(Input {
            own: vec![own],
            dependencies: library
                .map(|(_, rlib)| rlib)
                .into_iter()
                .chain(bitcode.map(|library| library.file.clone()))
                .collect(),
            sysroot_libraries: sysroot_libraries.to_owned(),
            source_roots: own_roots.into_iter().chain(roots).collect(),
            has_type_information: types,
        })
    }

    /// The package's library, if `krate` can use it.
    fn library_for(&self, krate: &Crate) -> Option<&Crate> {
        self.crates
            .first()
            .filter(|first| first.is_library() && krate.kind != crates::Kind::Lib)
    }

    /// Of the user's flags, only those that change what code means. The others are for the host's processor or tools.
    fn rustflags(&self, flavour: Flavour) -> Vec<String> {
        let mut flags: Vec<_> = FLAGS.iter().map(|&flag| flag.to_owned()).collect();
        flags.push(format!(
            "-Cdebuginfo={}",
            if flavour.types {
                "2"
            } else {
                "line-tables-only"
            }
        ));
        flags.extend((!flavour.dev).then(|| "-Cpanic=abort".to_owned()));
        flags.extend(self.users_options(&["--cfg="]));
        flags
    }

    fn users_options(&self, prefixes: &[&str]) -> Vec<String> {
        let mut options = aptus_core::rustc::options(&self.script.rustflags);
        options.retain(|option| prefixes.iter().any(|prefix| option.starts_with(prefix)));
        options
    }

    fn is_generated(&self, file: &Path) -> bool {
        file.starts_with(&self.script.out_dir) || file.starts_with(self.nested_dir())
    }

    fn watch_file(&self, file: &Path) {
        match self.is_generated(file) {
            true => inputs::product(file),
            false => inputs::source(file),
        }
    }

    /// For a failure whose inputs are unknown. Cargo takes a missing file for a changed one.
    fn run_again_next_time(&self) {
        inputs::source(self.script.work_dir().join("never-written"));
    }
}
