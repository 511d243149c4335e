//! The Cargo build that started this build script.
//!
//! Cargo tells a dependency nothing of the workspace it is built for, yet that workspace's lock file, patches,
//! profiles and configuration decide what the host compiles. Its command line, where the system shows it, tells.
//! Where that is not enough, a replay reads what has been [compiled](host_units).

use super::command_line::CommandLine;
use super::host_units::{self, Unit};
use super::manifest::{Manifest, Package};
use crate::environment::{self, Script};
use crate::error::Result;
use crate::process::Tool;
use crate::{files, inputs};
use aptus_core::refresh::CargoProcess;
use aptus_core::rustc;
use std::path::{Path, PathBuf};

pub(super) struct Outer {
    pub(super) workspace: Manifest,
    /// Where Cargo looked for its configuration.
    pub(super) current_dir: PathBuf,
    command: CommandLine,
    /// Values for `--config`.
    settings: Vec<String>,
    /// Whether the command line and the lock file are known, and settle each dependency's version and features.
    pub(super) is_repeatable: bool,
    /// The host's dependencies, in a replay of a build that is not repeatable.
    pub(super) units: Vec<Unit>,
    pub(super) profile: String,
    /// The one that the host's build follows, if that is known.
    pub(super) lock_file: Option<PathBuf>,
}

/// The command line and folder of the Cargo that this process runs under.
fn parent(cargo: &Path) -> Option<(CommandLine, PathBuf)> {
    let process = CargoProcess::find(cargo)?.folder;
    let folder = process.join("cwd").read_link().ok()?;

    let line = String::from_utf8_lossy(&std::fs::read(process.join("cmdline")).ok()?).into_owned();
    let alias = |so_far: &CommandLine, name: &str| {
        let settings = so_far
            .values("--config")
            .into_iter()
            .flat_map(|value| ["--config", value]);
        let list = Tool::new(cargo)
            .current_dir(&folder)
            .args(["--list", "--color=never"])
            .args(settings)
            .text()
            .ok()?;
        let expansion = list.lines().find_map(|line| {
            line.trim_start()
                .strip_prefix(name)?
                .strip_prefix(' ')?
                .trim_start()
                .strip_prefix("alias: ")
        });
        expansion.map(str::to_owned)
    };
    let words: Vec<_> = line.split_terminator('\0').skip(1).collect();
    Some((CommandLine::parse(&words, alias), folder))
}

impl Outer {
    pub(super) fn find(script: &Script, package: &Package) -> Result<Self> {
        // A wrapper such as sccache starts rustc from a server, so a replay may have only what the script saw.
        let saved = script.work_dir().join("cargo.json");
        let seen = parent(&script.cargo);
        let is_seen = seen.is_some();
        if let Some(json) = seen.as_ref().and_then(|seen| serde_json::to_vec(seen).ok()) {
            files::write(&saved, json)?;
        }
        let parent = seen.or_else(|| serde_json::from_slice(&files::read(&saved).ok()?).ok());
        let started_in = parent.as_ref().map(|(command, folder)| {
            let manifest = command
                .values("--manifest-path")
                .pop()
                .and_then(|path| Path::new(path).parent());
            let named = manifest.or(command.values("--path").pop().map(Path::new));
            files::normalise(&folder.join(named.unwrap_or(Path::new(""))))
        });
        // These commands build a copy that has a lock file of its own.
        let builds_copy = parent.as_ref().is_some_and(|(command, _)| {
            command.runs(&["install", "package", "publish"]) && command.values("--path").is_empty()
        });
        let workspace = (started_in.iter().chain([&script.out_dir]))
            .filter(|_| !builds_copy)
            .find_map(|start| locking_workspace(start, script))
            .unwrap_or_else(|| package.workspace.clone());
        let (command, folder) =
            parent.unwrap_or_else(|| (CommandLine::default(), workspace.folder.clone()));
        let installs = command.runs(&["install"]);
        let installs_latest = installs && !command.has(&["--locked", "--frozen"]);
        // The copy's lock file says nothing of this package unless this package is the copy.
        let is_copy = command
            .operands
            .iter()
            .any(|word| word.split('@').next() == Some(&script.package));
        let is_followed = !installs_latest && (!builds_copy || is_copy);
        let lock_file =
            Some(workspace.folder.join("Cargo.lock")).filter(|file| is_followed && file.is_file());
        // `cargo install` leaves the lock file as it is, which then need not be current.
        let is_repeatable = is_seen
            && command.builds()
            && !builds_copy
            && !installs
            && lock_file.is_some()
            && !host_side_mark(script).exists();
        let profile = profile(script, &command);
        let mut settings = settings(&command, &folder);
        let mut units = Vec::new();
        if let Some(host) = script.host_rustc().filter(|_| !is_repeatable) {
            units = host_units::read(&host.options)?;
            if builds_copy && !is_copy {
                settings.extend(checks_of(&host.options, &profile));
            }
        }
        Ok(Self {
            lock_file,
            profile,
            workspace,
            // `cargo install` ignores the configuration of the folder that it is run in.
            current_dir: match started_in {
                Some(path) if installs && !builds_copy => path,
                _ if installs => "/".into(),
                _ => folder,
            },
            command,
            settings,
            is_repeatable,
            units,
        })
    }

    pub(super) fn units_of(&self, package: &str) -> impl Iterator<Item = &Unit> {
        (self.units.iter()).filter(move |unit| unit.package == package)
    }

    /// The options that make another Cargo see the same configuration.
    pub(super) fn configuration(&self) -> Vec<&str> {
        let settings = self.settings.iter().flat_map(|value| ["--config", value]);
        // With no lock file, the versions that the host's build downloaded are the best guess.
        let offline = self.lock_file.is_none() || self.command.has(&["--offline", "--frozen"]);
        settings.chain(offline.then_some("--offline")).collect()
    }

    /// The options that make another Cargo choose the same packages and features.
    pub(super) fn selection(&self) -> Option<Vec<String>> {
        let command = &self.command;
        let mut options = Vec::new();
        for name in ["--package", "--exclude", "--features", "--manifest-path"] {
            options.extend(
                command
                    .values(name)
                    .iter()
                    .flat_map(|&value| [name.to_owned(), value.to_owned()]),
            );
        }
        options.extend(
            command
                .has(&["--workspace", "--all"])
                .then(|| "--workspace".to_owned()),
        );
        let switches = ["--all-features", "--no-default-features"].into_iter();
        options.extend(
            switches
                .filter(|switch| command.has(&[switch]))
                .map(str::to_owned),
        );
        self.is_repeatable.then_some(options)
    }

    pub(super) fn builds_dev_dependencies(&self) -> bool {
        let kinds = [
            "--test",
            "--tests",
            "--bench",
            "--benches",
            "--example",
            "--examples",
            "--all-targets",
        ];
        self.command.runs(&["test", "bench"]) || self.command.has(&kinds)
    }

    /// Cargo, as the user ran it, but with nothing of this package or of the user's wrappers in its environment.
    pub(super) fn cargo(&self, script: &Script, subcommand: &str) -> Tool {
        let mut cargo = Tool::new(&script.cargo);
        cargo
            .current_dir(&self.current_dir)
            .args([subcommand, "--quiet", "--color=never"])
            .args(self.configuration());
        for name in environment::package_variables() {
            cargo.env_remove(name);
        }
        // An empty value also overrides the configuration files.
        cargo
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "");
        cargo
    }

    pub(super) fn watch(&self) {
        self.workspace.watch();
        let configurations = self
            .current_dir
            .ancestors()
            .map(|folder| folder.join(".cargo/config.toml"));
        configurations
            .chain(self.lock_file.clone())
            .filter(|path| path.is_file())
            .for_each(inputs::source);
        for profile in [&self.profile, "dev", "release"] {
            for key in ["DEBUG_ASSERTIONS", "OVERFLOW_CHECKS"] {
                environment::setting(&format!(
                    "CARGO_PROFILE_{}_{key}",
                    profile.to_uppercase().replace('-', "_")
                ));
            }
        }
    }
}

/// A file that says that build scripts or macros use the package, which gives it other features than `cargo tree` shows.
pub(super) fn host_side_mark(script: &Script) -> PathBuf {
    script.work_dir().join("host-side")
}

/// The values of `--config`, with each file named so that it is found from any folder.
fn settings(command: &CommandLine, folder: &Path) -> Vec<String> {
    let setting = |value: &str| match folder.join(value) {
        file if file.is_file() => file.display().to_string(),
        _ => value.to_owned(),
    };
    command
        .values("--config")
        .into_iter()
        .map(setting)
        .collect()
}

/// Settings that give a `profile` the checks in rustc's `options`, for a workspace whose manifest cannot be found.
fn checks_of(options: &[String], profile: &str) -> [String; 2] {
    let cfgs = rustc::cfgs(options);
    rustc::CHECKS.map(|check| {
        let key = check.replace('_', "-");
        format!("profile.{profile}.{key}={}", cfgs.contains(check))
    })
}

/// The workspace around `start`, if its lock file has this package.
fn locking_workspace(start: &Path, script: &Script) -> Option<Manifest> {
    let workspace = start
        .ancestors()
        .find_map(|folder| Manifest::read(folder).ok())?
        .workspace()
        .ok()?;
    let lock = files::read_text(&workspace.folder.join("Cargo.lock")).ok()?;
    lock.contains(&format!("name = \"{}\"", script.package))
        .then_some(workspace)
}

/// The `build` folder of a profile, given an `OUT_DIR` or a build script in it.
pub(super) fn build_dir(inside: &Path) -> Option<&Path> {
    inside
        .ancestors()
        .skip(2)
        .take(2)
        .find(|folder| folder.ends_with("build"))
}

fn profile(script: &Script, command: &CommandLine) -> String {
    let folder = build_dir(&script.out_dir).and_then(|build| build.parent()?.file_name()?.to_str());
    let root = environment::from_cargo("PROFILE").unwrap_or_default();
    let named = command
        .values("--profile")
        .pop()
        .filter(|&name| name != "debug");
    match named.or(folder).unwrap_or(&root) {
        // These two profiles share the folders of the ones they inherit from.
        "debug" if command.runs(&["test"]) => "test",
        "release" if command.runs(&["bench"]) && named.is_none() => "bench",
        "debug" => "dev",
        custom => custom,
    }
    .to_owned()
}
