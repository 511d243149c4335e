//! The crates of a package, found by Cargo's rules.

use super::manifest::{Package, strings};
use crate::{Build, files, inputs};
use aptus_core::index::{self, Role};
use std::path::{Path, PathBuf};
use toml::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Lib,
    Bin,
    Example,
    Test,
    Bench,
}

/// One run of the host's rustc, which the device pass repeats.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Crate {
    pub(super) kind: Kind,
    /// As in the manifest, so perhaps with hyphens.
    pub(super) name: String,
    pub(super) root: PathBuf,
    pub(super) edition: String,
    pub(super) harness: bool,
    pub(super) is_program: bool,
    /// Whether this is a library or binary compiled with `cfg(test)`.
    pub(super) unit_tests: bool,
}

impl Crate {
    pub(super) fn crate_name(&self) -> String {
        self.name.replace('-', "_")
    }

    /// The name of its index, and of its folder.
    pub(crate) fn key(&self) -> String {
        let role = match self.kind {
            Kind::Test | Kind::Bench => Role::Test,
            _ if self.is_program => Role::Program,
            _ => Role::Library,
        };
        index::file_name(role, &self.crate_name(), self.unit_tests)
    }

    /// Whether other crates link it.
    pub(crate) fn is_library(&self) -> bool {
        self.kind == Kind::Lib && !self.unit_tests
    }

    pub(super) fn is_test(&self) -> bool {
        self.unit_tests || matches!(self.kind, Kind::Test | Kind::Bench)
    }

    pub(super) fn has_dev_dependencies(&self) -> bool {
        self.is_test() || self.kind == Kind::Example
    }
}

/// The library comes first. Only the library of a package is built for others that depend on it.
pub(super) fn find(
    package: &Package,
    name: &str,
    build: &Build,
    is_dependency: bool,
) -> Vec<Crate> {
    let mut crates = Vec::from_iter(library(package, name));
    if is_dependency {
        return crates;
    }
    // A new `main.rs` or `bin` folder changes no file that is known yet.
    watch_folder(&package.manifest.folder.join("src"));
    crates.extend(programs(package, name, Kind::Bin));
    if build.tests {
        let tested = crates.iter().map(|krate| Crate {
            unit_tests: true,
            ..krate.clone()
        });
        crates.extend(tested.collect::<Vec<_>>());
    }
    for (kind, wanted) in [
        (Kind::Example, build.examples),
        (Kind::Test, build.tests),
        (Kind::Bench, build.benches),
    ] {
        if wanted {
            crates.extend(programs(package, name, kind));
        }
    }
    crates
}

fn watch_folder(folder: &Path) {
    if folder.is_dir() {
        inputs::source(folder);
    }
}

fn text<'a>(entry: Option<&'a Value>, key: &str) -> Option<&'a str> {
    entry?.get(key)?.as_str()
}

fn describe(
    package: &Package,
    kind: Kind,
    name: &str,
    root: PathBuf,
    entry: Option<&Value>,
) -> Crate {
    let get = |key| entry.and_then(|entry| entry.get(key));
    Crate {
        kind,
        name: name.to_owned(),
        root: files::normalise(&root),
        edition: text(entry, "edition")
            .unwrap_or(package.edition())
            .to_owned(),
        harness: get("harness").and_then(Value::as_bool).unwrap_or(true),
        is_program: matches!(kind, Kind::Bin | Kind::Example)
            && strings(get("crate-type")).all(|kind| kind == "bin"),
        unit_tests: false,
    }
}

fn discovers(package: &Package, key: &str) -> bool {
    package
        .manifest
        .get(&["package", key])
        .and_then(Value::as_bool)
        != Some(false)
}

fn library(package: &Package, name: &str) -> Option<Crate> {
    let entry = package.manifest.get(&["lib"]);
    let root = package
        .manifest
        .folder
        .join(text(entry, "path").unwrap_or("src/lib.rs"));
    (root.is_file() && (entry.is_some() || discovers(package, "autolib"))).then(|| {
        describe(
            package,
            Kind::Lib,
            text(entry, "name").unwrap_or(name),
            root,
            entry,
        )
    })
}

fn programs(package: &Package, package_name: &str, kind: Kind) -> Vec<Crate> {
    let (table, folder, switch) = match kind {
        Kind::Lib | Kind::Bin => ("bin", "src/bin", "autobins"),
        Kind::Example => ("example", "examples", "autoexamples"),
        Kind::Test => ("test", "tests", "autotests"),
        Kind::Bench => ("bench", "benches", "autobenches"),
    };
    let home = &package.manifest.folder;
    watch_folder(&home.join(folder));
    let main = (kind == Kind::Bin).then(|| (package_name.to_owned(), home.join("src/main.rs")));
    let in_folder = files::list(&home.join(folder))
        .into_iter()
        .filter_map(|path| {
            let name = path
                .file_name()?
                .to_str()
                .filter(|name| !name.starts_with('.'))?;
            Some(match name.strip_suffix(".rs") {
                Some(stem) => (stem.to_owned(), path.clone()),
                None => (name.to_owned(), path.join("main.rs")),
            })
        });
    let mut found: Vec<_> = main
        .into_iter()
        .chain(in_folder)
        .filter(|(_, root)| root.is_file())
        .collect();
    let mut crates = Vec::new();
    for entry in package
        .manifest
        .get(&[table])
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
    {
        let Some(name) = text(Some(entry), "name") else {
            continue;
        };
        let usual = || Some(found.iter().find(|(found, _)| found == name)?.1.clone());
        let Some(root) = text(Some(entry), "path")
            .map(|path| home.join(path))
            .or_else(usual)
        else {
            continue;
        };
        let krate = describe(package, kind, name, root, Some(entry));
        found.retain(|(other, root)| other != name && *root != krate.root);
        let is_enabled = |feature: &str| {
            feature.contains('/') || package.features.iter().any(|on| on == feature)
        };
        if strings(entry.get("required-features")).all(is_enabled) {
            crates.push(krate);
        }
    }
    if discovers(package, switch) {
        crates.extend(
            found
                .into_iter()
                .map(|(name, root)| describe(package, kind, &name, root, None)),
        );
    }
    crates
}
