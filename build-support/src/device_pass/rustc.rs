//! The run of rustc that turns one of the package's own crates into bitcode.

use super::crates::{Crate, Kind};
use super::dep_info::DepInfo;
use super::dependencies::Dependencies;
use super::{DevicePass, Flavour};
use crate::error::{ErrorKind, Result};
use crate::process::Tool;
use crate::{files, inputs};
use std::path::{Path, PathBuf};

impl DevicePass<'_> {
    fn folder_of(&self, krate: &Crate, flavour: Flavour) -> PathBuf {
        self.script
            .work_dir()
            .join(krate.key())
            .join(format!("rustc{flavour}"))
    }

    /// The folder that rustc runs in, and the label of the package's own folder if it is not inside that.
    ///
    /// As on the host, files are named from the root of the user's workspace.
    pub(super) fn base(&self) -> (&Path, Option<String>) {
        if self.is_dependency() {
            let label = format!("{}-{}", self.script.package, self.script.version);
            (&self.script.manifest_dir, Some(label))
        } else {
            (&self.outer.workspace.folder, None)
        }
    }

    pub(super) fn dep_info_of(&self, krate: &Crate, flavour: Flavour) -> Result<DepInfo> {
        DepInfo::read(&self.dep_info_file(krate, flavour), self.base().0)
    }

    fn dep_info_file(&self, krate: &Crate, flavour: Flavour) -> PathBuf {
        self.folder_of(krate, flavour)
            .join(krate.crate_name() + ".d")
    }

    /// `library` is the package's library, with its rlib.
    pub(super) fn run_rustc(
        &self,
        krate: &Crate,
        flavour: Flavour,
        dependencies: &Dependencies,
        library: Option<(&Crate, &Path)>,
    ) -> Result<PathBuf> {
        let folder = self.folder_of(krate, flavour);
        let key = (
            self.script.key(),
            krate,
            &self.output,
            &dependencies.rustc_arguments,
            self.base(),
        );
        inputs::remember(&folder.join("state.json"), &key, || {
            files::create_folder(&folder)?;
            files::remove(&self.dep_info_file(krate, flavour))?;
            // Only `--test` keeps the functions under `#[test]`, and it makes a program, which has no rlib.
            let name = krate.crate_name();
            let (options, file) = match krate.is_test() && krate.harness {
                true => (["--test", "--emit=dep-info,llvm-bc"], format!("{name}.bc")),
                false => (
                    ["--crate-type=rlib", "--emit=dep-info,link"],
                    format!("lib{name}.rlib"),
                ),
            };
            let file = folder.join(file);
            let mut rustc = self.rustc(krate);
            rustc
                .args(options)
                .arg("--out-dir")
                .arg(&folder)
                .args(&dependencies.rustc_arguments)
                .args(self.rustflags(flavour));
            if let Some((library, rlib)) = library {
                rustc.arg(format!(
                    "--extern={}={}",
                    library.crate_name(),
                    rlib.display()
                ));
                inputs::product(rlib);
            }
            let output = rustc.finish()?;
            match self.dep_info_of(krate, flavour) {
                Ok(info) => {
                    info.watch_variables();
                    info.files.iter().for_each(|file| self.watch_file(file));
                }
                Err(_) => self.run_again_next_time(),
            }
            let said = String::from_utf8_lossy(&output.stderr);
            match output.status.code() {
                Some(0) => {}
                Some(1) => return Err(ErrorKind::Kernel.with(said)),
                _ => {
                    return Err(ErrorKind::Tool
                        .with(format_args!("rustc failed ({})\n{said}", output.status)));
                }
            }
            dependencies
                .libraries
                .iter()
                .for_each(|library| inputs::product(&library.file));
            inputs::product(&file);
            Ok(file)
        })
    }

    /// The options for the package's features, and for the `cfg`s from its build script.
    pub(super) fn cfg_options(&self) -> impl Iterator<Item = String> {
        let features = self.script.features.iter();
        (features.map(|feature| format!("--cfg=feature=\"{feature}\"")))
            .chain(self.output.cfgs.iter().map(|cfg| format!("--cfg={cfg}")))
    }

    fn rustc(&self, krate: &Crate) -> Tool {
        let (base, label) = self.base();
        let label = label.unwrap_or_default();
        let root = match self.is_dependency() {
            true => &krate.root,
            false => krate.root.strip_prefix(base).unwrap_or(&krate.root),
        };
        let out_dir = &self.output.out_dir;
        let mut rustc = Tool::new(&self.script.rustc);
        rustc
            .current_dir(base)
            .arg(root)
            .args([
                "--crate-name",
                &krate.crate_name(),
                "--edition",
                &krate.edition,
            ])
            .args([
                "--target",
                &self.script.triple,
                "--cap-lints=allow",
                "--color=never",
            ])
            .arg(format!("-Cmetadata={}", krate.key()))
            .arg(format!("--remap-path-prefix={}={label}", base.display()))
            .arg(format!(
                "--remap-path-prefix={}={}",
                out_dir.display(),
                super::GENERATED
            ))
            .args(self.cfg_options())
            .args(krate.is_test().then_some("--cfg=test"))
            .env_remove(aptus_core::index::VARIABLE)
            .env("OUT_DIR", out_dir)
            .env("CARGO_CRATE_NAME", krate.crate_name());
        if krate.is_program {
            rustc.env("CARGO_BIN_NAME", &krate.name);
        }
        if matches!(krate.kind, Kind::Test | Kind::Bench) {
            // Tests read these with `env!`, and no kernel has a use for them.
            rustc.env("CARGO_TARGET_TMPDIR", "");
            for program in self.crates.iter().filter(|other| other.kind == Kind::Bin) {
                rustc.env(format!("CARGO_BIN_EXE_{}", program.name), "");
            }
        }
        for (name, value) in &self.output.variables {
            rustc.env(name, value);
        }
        rustc
    }
}
