//! The nested Cargo build, which turns the package's dependencies into bitcode.

use super::libraries::Library;
use super::{CHECK_OPTIONS, DevicePass, Flavour, features, outer, stub};
use crate::builder::TABLE_VARIABLE;
use crate::compiler::TargetTable;
use crate::digest::Digest;
use crate::environment::{self, IN_DEVICE_PASS};
use crate::error::{ErrorKind, Result};
use crate::process::Tool;
use crate::{files, inputs};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Dependencies {
    /// The options with which rustc finds them, and the checks that the profile gives the package.
    pub(super) rustc_arguments: Vec<String>,
    pub(super) libraries: Vec<Library>,
}

impl DevicePass<'_> {
    /// The target directory of the nested build. All kernel crates of one profile share it, under Cargo's lock.
    pub(super) fn nested_dir(&self) -> PathBuf {
        let parent = outer::build_dir(&self.script.out_dir).unwrap_or(&self.script.out_dir);
        let release = Digest::of(&(env!("CARGO_PKG_VERSION"), WRAPPER)).to_string();
        parent.join(format!("aptus-device-pass-{}", &release[..8]))
    }

    pub(super) fn dependencies(&self, flavour: Flavour) -> Result<Dependencies> {
        let folder = self
            .script
            .work_dir()
            .join(format!("dependencies{flavour}"));
        let outer = &self.outer;
        let key = (
            self.script.key(),
            outer.builds_dev_dependencies(),
            &outer.workspace.folder,
            &outer.profile,
            outer.configuration(),
            outer.selection(),
            &outer.units,
        );
        // A replay that knows more than the build script did leaves the script's own result for the next edit.
        let state = match outer.units.is_empty() {
            true => "state.json",
            false => "replay-state.json",
        };
        inputs::remember(&folder.join(state), &key, || {
            inputs::product(&self.script.executable);
            self.package.manifest.watch();
            self.package.workspace.watch();
            outer.watch();
            self.build_dependencies(&folder, flavour)
        })
    }

    fn build_dependencies(&self, folder: &Path, flavour: Flavour) -> Result<Dependencies> {
        let mut manifest = stub::manifest(self.script, &self.package, &self.outer, flavour.dev);
        files::write(&folder.join("Cargo.toml"), manifest.to_string())?;
        files::write(&folder.join("lib.rs"), "")?;
        // What fails here fails on the host too, or is about a package that only a test needs.
        let tree = self
            .match_host(folder, flavour)
            .map_err(|error| ErrorKind::Kernel.with(error))?;
        let root = &self.outer.workspace.folder;
        let outside = tree
            .keys()
            .filter(|package| match features::path_of(package) {
                Some(path) if path.starts_with(folder) => self.is_dependency(),
                path => path.is_none_or(|path| !path.starts_with(root)),
            });
        stub::spell_out_wildcards(
            &mut manifest,
            &Vec::from_iter(outside.filter_map(|package| package.split(' ').next())),
        );
        files::write(&folder.join("Cargo.toml"), manifest.to_string())?;
        let arguments_file = folder.join("arguments");
        files::remove(&arguments_file)?;
        // In two parts, as Cargo writes them, the wrapper weighs these against the profile's.
        let checks = self.users_options(&[CHECK_OPTIONS, &["-Copt-level="]].concat());
        let checks = checks
            .iter()
            .flat_map(|option| ["-C", &option["-C".len()..]]);
        let mut rustflags = [self.rustflags(flavour), self.lend_macros(&tree)?].concat();
        rustflags.extend(checks.map(str::to_owned));
        let output = (self.nested_cargo("build", folder, &rustflags)?)
            .arg(if flavour.dev { "--tests" } else { "--lib" })
            .args([
                "--profile",
                &self.outer.profile,
                "--message-format=json-render-diagnostics",
            ])
            .env("APTUS_STUB_ARGUMENTS", &arguments_file)
            .finish()?;
        if !output.status.success() {
            return Err(ErrorKind::Kernel.with(String::from_utf8_lossy(&output.stderr)));
        }
        Ok(Dependencies {
            rustc_arguments: stub_arguments(&files::read_text(&arguments_file)?),
            libraries: self.libraries(&String::from_utf8_lossy(&output.stdout), folder)?,
        })
    }

    pub(super) fn nested_cargo(
        &self,
        subcommand: &str,
        stub: &Path,
        rustflags: &[String],
    ) -> Result<Tool> {
        let nested_dir = self.nested_dir();
        // Cargo would wait for the outer build's lock in a build directory that both were configured with.
        let build_dir = toml::Value::from(nested_dir.display().to_string());
        let mut cargo = self.outer.cargo(self.script, subcommand);
        cargo
            .arg("--manifest-path")
            .arg(stub.join("Cargo.toml"))
            // With `--target`, the flags reach no build script or procedural macro.
            .args([
                "--target",
                &self.script.triple,
                "--config",
                &format!("build.build-dir={build_dir}"),
            ])
            .env("CARGO_TARGET_DIR", &nested_dir)
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
            .env("CARGO_INCREMENTAL", "0")
            .env("RUSTC_WRAPPER", self.wrapper(&nested_dir)?)
            .env(TABLE_VARIABLE, table_for_stand_in())
            .env(IN_DEVICE_PASS, "1");
        Ok(cargo)
    }

    fn wrapper(&self, nested_dir: &Path) -> Result<PathBuf> {
        let wrapper = nested_dir.join(format!("wrapper{}", std::env::consts::EXE_SUFFIX));
        if !wrapper.exists() {
            let source = self.script.work_dir().join("wrapper.rs");
            let draft = source.with_extension("out");
            files::write(&source, WRAPPER)?;
            let mut rustc = Tool::new(&self.script.rustc);
            rustc
                .args(["--edition=2024", "--cap-lints=allow", "-Cstrip=debuginfo"])
                .arg(&source)
                .arg("-o")
                .arg(&draft);
            if let Some(linker) = environment::host_linker() {
                rustc.arg(format!("-Clinker={linker}"));
            }
            rustc.output()?;
            files::create_folder(nested_dir)?;
            std::fs::rename(&draft, &wrapper).map_err(files::failed("write", &wrapper))?;
        }
        Ok(wrapper)
    }
}

const WRAPPER: &str = include_str!("wrapper.rs");

fn table_for_stand_in() -> String {
    let table = TargetTable::default();
    let lines = table.targets().iter().map(|target| {
        format!(
            "{};{};{}\n",
            target.name,
            target.possible_aspects(),
            target.capabilities.aspects
        )
    });
    lines.collect()
}

fn stub_arguments(captured: &str) -> Vec<String> {
    let mut options = aptus_core::rustc::options(captured.split('\0'));
    let kept = [CHECK_OPTIONS, &["--extern=", "-L"]].concat();
    options.retain(|option| {
        kept.iter().any(|prefix| option.starts_with(prefix))
            && !option.starts_with(super::macros::EXTERN_OPTION)
    });
    options
}
