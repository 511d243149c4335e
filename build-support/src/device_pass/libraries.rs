//! What the nested Cargo build has made, and from which files and variables.

use super::DevicePass;
use super::dep_info::DepInfo;
use crate::error::Result;
use crate::{environment, files, inputs};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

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
    /// Those in the messages that Cargo `printed`. What each was made from is noted as an input.
    pub(super) fn libraries(&self, printed: &str, stub: &Path) -> Result<Vec<Library>> {
        // A procedural macro may print lines of its own.
        let messages: Vec<Message> = (printed.lines())
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        let for_target = self.nested_dir().join(&self.script.triple);
        let mut libraries = Vec::new();
        for message in &messages {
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

/// Watches what a dependency's build script asked Cargo to watch. `folder` is that of a package that can be edited.
fn watch_script(out_dir: &Path, folder: Option<&Path>) {
    // One for each of Cargo's layouts.
    let places = ["output", "run/stdout"].map(|name| out_dir.with_file_name(name));
    let output = (places.iter().find_map(|file| files::read_text(file).ok())).unwrap_or_default();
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
