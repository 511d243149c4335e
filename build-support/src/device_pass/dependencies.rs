//! The nested Cargo build, which turns the package's dependencies into bitcode.

use super::dep_info::DepInfo;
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

/// A library or a procedural macro.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Library {
    pub(super) package: String,
    /// What stands for its folder in debug information.
    pub(super) label: String,
    pub(super) folder: PathBuf,
    /// Its first source file.
    pub(super) root: PathBuf,
    /// Its features, the `cfg`s from its build script, and the checks that it is compiled with.
    pub(super) options: Vec<String>,
    pub(super) file: PathBuf,
    pub(super) build_script: Option<PathBuf>,
}

impl Library {
    pub(super) fn is_bitcode(&self) -> bool {
        self.file.extension() == Some("rlib".as_ref())
    }

    pub(super) fn dep_info(&self) -> Result<DepInfo> {
        DepInfo::read(&DepInfo::beside(&self.file), &self.folder)
    }
}

/// The parts that matter of a line of `--message-format=json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    package_id: String,
    manifest_path: PathBuf,
    target: MessageTarget,
    features: Vec<String>,
    filenames: Vec<PathBuf>,
    profile: MessageProfile,
    cfgs: Vec<String>,
    out_dir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct MessageTarget {
    kind: Vec<String>,
    src_path: PathBuf,
}

#[derive(Default, Deserialize)]
struct MessageProfile {
    debug_assertions: bool,
    overflow_checks: bool,
}

impl Message {
    /// See [`Library::options`]. `runs` are those of its package's build script.
    fn options<'a>(&self, runs: impl Iterator<Item = &'a Self>) -> Vec<String> {
        let MessageProfile {
            debug_assertions,
            overflow_checks,
        } = self.profile;
        let checks = [
            ("debug_assertions", debug_assertions),
            ("overflow_checks", overflow_checks),
        ];
        let features = self
            .features
            .iter()
            .map(|feature| format!("feature={feature}"));
        (features.chain(runs.flat_map(|run| run.cfgs.iter().cloned())))
            .chain(
                checks
                    .into_iter()
                    .filter(|check| check.1)
                    .map(|check| check.0.to_owned()),
            )
            .collect()
    }

    fn is_from_path(&self) -> bool {
        self.package_id.starts_with("path+")
    }

    fn is_build_script(&self) -> bool {
        self.target.kind == ["custom-build"]
    }

    /// An id ends in `#name@version`, or in `/name#version`.
    fn name_and_version(&self) -> (&str, &str) {
        let (url, fragment) = self.package_id.rsplit_once('#').unwrap_or_default();
        let last_segment = || url.split('?').next()?.rsplit('/').next();
        (fragment.split_once('@')).unwrap_or_else(|| (last_segment().unwrap_or_default(), fragment))
    }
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
        // A procedural macro may print lines of its own.
        let messages: Vec<Message> = (String::from_utf8_lossy(&output.stdout).lines())
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        Ok(Dependencies {
            rustc_arguments: stub_arguments(&files::read_text(&arguments_file)?),
            libraries: self.libraries(&messages, folder)?,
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

    /// Also notes what each was made from.
    fn libraries(&self, messages: &[Message], stub: &Path) -> Result<Vec<Library>> {
        let for_target = self.nested_dir().join(&self.script.triple);
        let mut libraries = Vec::new();
        for message in messages {
            let folder = message.manifest_path.parent().unwrap_or(stub);
            if folder.starts_with(stub) {
                continue;
            }
            if message.is_from_path() {
                inputs::source(&message.manifest_path);
                inputs::source(&message.target.src_path);
            }
            if message.is_build_script() {
                let runs = messages
                    .iter()
                    .filter(|run| run.package_id == message.package_id);
                for out_dir in runs.filter_map(|run| run.out_dir.as_ref()) {
                    watch_script(out_dir, message.is_from_path().then_some(folder));
                }
                continue;
            }
            let is_macro = message.target.kind == ["proc-macro"];
            let is_rlib = |file: &&PathBuf| file.extension() == Some("rlib".as_ref());
            let Some(file) = message
                .filenames
                .iter()
                .find(|file| is_macro || is_rlib(file))
            else {
                continue;
            };
            let (name, version) = message.name_and_version();
            let library = Library {
                package: name.to_owned(),
                label: if message.is_from_path() {
                    name.to_owned()
                } else {
                    format!("{name}-{version}")
                },
                folder: folder.to_owned(),
                root: files::normalise(&message.target.src_path),
                options: message.options(messages.iter().filter(|run| {
                    let is_for_target = |out_dir: &PathBuf| out_dir.starts_with(&for_target);
                    run.package_id == message.package_id
                        && run.out_dir.as_ref().map(is_for_target) == Some(!is_macro)
                })),
                file: file.clone(),
                build_script: (messages.iter())
                    .find(|other| other.package_id == message.package_id && other.is_build_script())
                    .map(|script| script.target.src_path.clone()),
            };
            let info = library.dep_info()?;
            info.watch_variables();
            if message.is_from_path() {
                info.files.iter().for_each(|file| self.watch_file(file));
            }
            inputs::product(file);
            if is_macro || file.starts_with(&for_target) {
                libraries.push(library);
            }
        }
        // Cargo reports them as they finish.
        libraries.sort_by(|a, b| (&a.label, &a.file).cmp(&(&b.label, &b.file)));
        Ok(libraries)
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

/// Watches what a dependency's build script asked Cargo to watch. `folder` is that of a package that can be edited.
fn watch_script(out_dir: &Path, folder: Option<&Path>) {
    let output = files::read_text(&out_dir.with_file_name("output")).unwrap_or_default();
    let mut watches_all = true;
    for (key, value) in super::script::directives(&output) {
        match (key, folder) {
            ("rerun-if-env-changed", _) => drop(environment::setting(value)),
            ("rerun-if-changed", Some(folder)) => inputs::source(folder.join(value)),
            _ => continue,
        }
        watches_all = false;
    }
    if let Some(folder) = folder.filter(|_| watches_all) {
        watch_package(folder);
    }
}

/// Watches each file of a package, but none of its target directory or of packages inside it.
fn watch_package(folder: &Path) {
    for path in files::list(folder) {
        let is_hidden = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_foreign = || {
            ["Cargo.toml", "CACHEDIR.TAG"]
                .iter()
                .any(|name| path.join(name).exists())
        };
        match (is_hidden, path.is_file()) {
            (false, true) => inputs::source(path),
            (false, false) if !path.is_symlink() && !is_foreign() => watch_package(&path),
            _ => {}
        }
    }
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
