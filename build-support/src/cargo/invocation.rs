//! The run of Cargo that the user started.
//!
//! Cargo tells a package nothing of the workspace that it is built for, yet that workspace's profiles decide which
//! checks each dependency has. Cargo's command line, where the system shows it, leads there.

use super::command_line::CommandLine;
use super::configuration::{self, Configuration};
use super::manifest::{self, Manifest};
use super::{processes, records};
use crate::environment::{self, Script};
use aptus_system::{ErrorKind, Result, files};
use std::path::{Path, PathBuf};
use toml::Value;

const BUILT_IN_ALIASES: &[(&str, &str)] = &[
    ("b", "build"),
    ("c", "check"),
    ("d", "doc"),
    ("r", "run"),
    ("t", "test"),
];

pub(crate) struct Invocation {
    pub(super) configuration: Configuration,
    /// The root of the workspace. `cargo install` does not say which download it builds, so there may be several.
    pub(super) workspaces: Vec<Manifest>,
    pub(super) profile: String,
}

impl Invocation {
    /// `root` is the folder of the workspace, if that is already known.
    pub(crate) fn find(script: &Script, root: Option<&Path>) -> Result<Self> {
        let (words, folder) = arguments_and_folder(script, root);
        let command = CommandLine::parse(&words, |so_far, name| alias(so_far, name, &folder));
        let last = |option| command.values(option).pop();
        let start = match (last("--manifest-path"), last("--path")) {
            (Some(manifest), _) => folder.join(manifest).with_file_name(""),
            (None, path) => folder.join(path.unwrap_or_default()),
        };
        let start = files::normalise(&start);
        let installs = command.runs(&["install"]);
        let downloads = installs && last("--path").is_none();
        let searched = (!downloads).then_some(if installs { &start } else { &folder });
        let configuration = Configuration::read(
            &command.values("--config"),
            &folder,
            searched.map(PathBuf::as_path),
        )?;
        let workspaces = match root {
            Some(root) => vec![Manifest::read(root)?],
            None if downloads => downloaded(&command, &configuration, script)?,
            // These check a copy of a package, which is alone in its workspace.
            None if command.runs(&["package", "publish"]) => {
                Vec::from_iter(Manifest::nearest(&start))
            }
            None if command.builds() => Vec::from_iter(
                Manifest::nearest(&start)
                    .map(Manifest::workspace)
                    .transpose()?,
            ),
            None => Vec::from_iter(
                [&start, &script.out_dir]
                    .into_iter()
                    .find_map(|start| locking_workspace(start, script)),
            ),
        };
        if workspaces.is_empty() {
            return Err(ErrorKind::Configuration.with(
                "cannot find the workspace that is being built, whose profiles say which checks each dependency has\n\
                 help: run Cargo in the workspace's folder, or keep the target directory there",
            ));
        }
        Ok(Self {
            configuration,
            workspaces,
            profile: profile(script, &command),
        })
    }

    /// The folder that rustc ran in to compile `root`, which Cargo names from the root of the workspace.
    pub(crate) fn folder_with(&self, root: &Path) -> Result<&Path> {
        let folders = self
            .workspaces
            .iter()
            .map(|workspace| workspace.folder.as_path());
        match Vec::from_iter(folders.filter(|folder| folder.join(root).is_file()))[..] {
            [folder] => Ok(folder),
            _ => Err(ErrorKind::Configuration.with(format_args!(
                "cannot tell in which folder the host's build compiled `{}`",
                root.display()
            ))),
        }
    }

    /// The `cfg`s that the configuration gives in place of the build script of a package that has this `links` key.
    pub(crate) fn overriding_cfgs(&self, triple: &str, links: &str) -> Vec<String> {
        let cfgs = self
            .configuration
            .get(&["target", triple, links, "rustc-cfg"]);
        manifest::strings(cfgs.as_ref())
            .map(str::to_owned)
            .collect()
    }
}

/// Where the user has started Cargo.
pub(crate) fn working_folder(script: &Script) -> PathBuf {
    arguments_and_folder(script, None).1
}

/// Where the system does not show Cargo, the folder is a guess, and there are no arguments.
fn arguments_and_folder(script: &Script, root: Option<&Path>) -> (Vec<String>, PathBuf) {
    let seen = environment::of_rustc("CARGO")
        .and_then(|cargo| processes::cargo_of(cargo.as_ref(), &script.out_dir));
    seen.unwrap_or_else(|| {
        let folder =
            (root.map(Path::to_owned)).or_else(|| environment::of_rustc("PWD").map(PathBuf::from));
        (Vec::new(), folder.unwrap_or_else(|| script.out_dir.clone()))
    })
}

fn alias(so_far: &CommandLine, name: &str, folder: &Path) -> Option<String> {
    let configuration =
        Configuration::read(&so_far.values("--config"), folder, Some(folder)).ok()?;
    match configuration.get(&["alias", name]) {
        Some(Value::String(words)) => Some(words),
        Some(list) => Some(Vec::from_iter(manifest::strings(Some(&list))).join(" ")),
        None => Some(
            BUILT_IN_ALIASES
                .iter()
                .find(|alias| alias.0 == name)?
                .1
                .to_owned(),
        ),
    }
}

/// The workspaces on this machine that a `cargo install` from a registry or from git may be building.
fn downloaded(
    command: &CommandLine,
    configuration: &Configuration,
    script: &Script,
) -> Result<Vec<Manifest>> {
    let in_home = |path| {
        configuration::home()
            .map(|home| files::list(&home.join(path)))
            .unwrap_or_default()
    };
    let named = |folder: &PathBuf, name: &str| {
        let rest = (folder
            .file_name()
            .and_then(|found| found.to_str()?.strip_prefix(name)))
        .map(str::as_bytes);
        matches!(rest, Some([] | [b'-', ..]))
    };
    let wanted = Vec::from_iter(command.operands.iter().map(
        |operand| match operand.split_once('@') {
            Some((name, version)) => (name, Some(version)),
            None => (operand.as_str(), command.values("--version").pop()),
        },
    ));
    let mut packages = Vec::new();
    if let Some(url) = command.values("--git").pop() {
        let repository = url
            .trim_end_matches('/')
            .trim_end_matches(".git")
            .rsplit('/')
            .next();
        let repository = repository.unwrap_or_default().to_lowercase();
        for checkouts in in_home("git/checkouts")
            .iter()
            .filter(|folder| named(folder, &repository))
        {
            packages.extend(Manifest::all_below(checkouts));
        }
    } else {
        let beside = script.manifest_dir.parent().map(Path::to_owned);
        let sources = in_home("registry/src")
            .into_iter()
            .chain(configuration.directory_sources());
        let mut folders = Vec::from_iter(
            sources
                .chain(beside)
                .flat_map(|source| files::list(&source)),
        );
        folders.retain(|folder| wanted.iter().any(|(name, _)| named(folder, name)));
        packages.extend(
            folders
                .iter()
                .filter_map(|folder| Manifest::read(folder).ok()),
        );
    }
    let is_wanted = |package: &Manifest| {
        let fits = |version: &str| {
            // Anything but a whole version is a requirement, which more than one download may meet.
            let is_whole = version.starts_with(|c: char| c.is_ascii_digit())
                && version.split('.').count() >= 3;
            !is_whole
                || package
                    .field("version")
                    .is_ok_and(|own| own.as_deref() == Some(version))
        };
        wanted.is_empty()
            || (wanted.iter())
                .any(|&(name, version)| package.name() == name && version.is_none_or(fits))
    };
    let mut roots = (packages
        .into_iter()
        .filter(is_wanted)
        .map(Manifest::workspace))
    .collect::<Result<Vec<_>>>()?;
    roots.sort_by(|a, b| a.folder.cmp(&b.folder));
    roots.dedup_by(|a, b| a.folder == b.folder);
    Ok(roots)
}

/// The workspace around `start`, if its lock file has this package.
fn locking_workspace(start: &Path, script: &Script) -> Option<Manifest> {
    let workspace = Manifest::nearest(start)?.workspace().ok()?;
    let lock = files::read_text(&workspace.folder.join("Cargo.lock")).ok()?;
    lock.contains(&format!("name = \"{}\"", script.package))
        .then_some(workspace)
}

fn profile(script: &Script, command: &CommandLine) -> String {
    let named = command
        .values("--profile")
        .pop()
        .filter(|&name| name != "debug");
    match named.or(records::profile_folder_name(&script.out_dir)) {
        // These two profiles share the folders of the ones they inherit from.
        Some("debug") if command.runs(&["test"]) => "test",
        Some("release") if command.runs(&["bench"]) && named.is_none() => "bench",
        Some("debug") | None => "dev",
        Some(custom) => custom,
    }
    .to_owned()
}
