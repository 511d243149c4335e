//! Gives the dependencies of the device pass the features that they have on the host.
//!
//! Cargo merges the features that all packages of a build ask of a dependency. The stub is alone in its build, so a
//! second package beside it asks for the rest.

use super::{DevicePass, Flavour};
use crate::error::Result;
use crate::files;
use crate::process::Tool;
use std::collections::BTreeMap;
use std::path::Path;
use toml::{Table, Value};

/// The package that asks.
pub(super) const ASKER: &str = "aptus-host-features";

/// The features, with commas, of each package, which is written as `cargo tree` writes it: `name v1.0.0 (source)`.
pub(super) type Tree = BTreeMap<String, String>;

fn each(features: &str) -> impl Iterator<Item = &str> {
    features.split(',').filter(|feature| !feature.is_empty())
}

fn tree(cargo: &mut Tool, dev: bool) -> Result<Tree> {
    let edges = if dev {
        "normal,dev,no-proc-macro"
    } else {
        "normal,no-proc-macro"
    };
    let text = cargo
        .args(["--edges", edges, "--prefix=none", "--format={f}|{p}"])
        .text()?;
    let mut tree = Tree::new();
    for (features, package) in text.lines().filter_map(|line| line.split_once('|')) {
        let entry = tree
            .entry(package.trim_end_matches(" (*)").to_owned())
            .or_default();
        entry.extend([features, ","]);
    }
    Ok(tree)
}

impl DevicePass<'_> {
    /// Writes the asking package into the `stub`'s folder, and returns the packages of the device pass.
    pub(super) fn match_host_features(&self, stub: &Path, flavour: Flavour) -> Result<Tree> {
        let mut asked = Tree::new();
        let (host, device) = std::thread::scope(|scope| {
            let host = scope.spawn(|| self.host_tree());
            let device = self.device_tree(stub, flavour, &asked);
            (host.join().expect("asking Cargo does not panic"), device)
        });
        let (host, mut device) = (host?, device?);
        // A feature can bring in a package, which in turn lacks some.
        loop {
            let before = asked.len();
            for (package, features) in &device {
                // The host's runtime reads records with serde, for which device code has no use.
                if let Some(wanted) = host.get(package).filter(|wanted| {
                    each(wanted).any(|feature| each(features).all(|has| has != feature))
                }) && !package.starts_with("aptus-core ")
                {
                    asked.insert(package.clone(), wanted.clone());
                }
            }
            if asked.len() == before {
                return Ok(device);
            }
            device = self.device_tree(stub, flavour, &asked)?;
        }
    }

    /// Empty if the host's build cannot be described again, as when it installs from a registry.
    fn host_tree(&self) -> Result<Tree> {
        let Some(selection) = self.outer.selection() else {
            return Ok(Tree::new());
        };
        let mut cargo = self.outer.cargo(self.script, "tree");
        cargo
            .args(selection)
            .args(["--locked", "--target", &self.script.triple])
            .env("CARGO_CACHE_RUSTC_INFO", "0");
        match tree(&mut cargo, self.outer.builds_dev_dependencies()) {
            // `cargo install` leaves the lock file as it is, which then need not be current.
            Err(_) if self.outer.installs() || self.outer.lock_file.is_none() => Ok(Tree::new()),
            tree => tree,
        }
    }

    fn device_tree(&self, stub: &Path, flavour: Flavour, asked: &Tree) -> Result<Tree> {
        let dependencies = asked
            .iter()
            .enumerate()
            .filter_map(|(index, (package, features))| {
                let mut dependency = dependency_on(package)?;
                dependency.insert("features".to_owned(), Vec::from_iter(each(features)).into());
                Some((format!("dependency{index}"), Value::from(dependency)))
            });
        let dependencies = Table::from_iter(dependencies);
        let manifest = toml::toml! {
            dependencies = dependencies
            [package]
            name = ASKER
            edition = "2021"
            [lib]
            path = "../lib.rs"
        };
        files::write(&stub.join(ASKER).join("Cargo.toml"), manifest.to_string())?;
        self.copy_lock_file(stub)?;
        tree(
            &mut self.nested_cargo("tree", stub, &self.rustflags(flavour))?,
            flavour.dev,
        )
    }
}

/// The folder of a package in a [`Tree`], if it comes from one.
pub(super) fn path_of(package: &str) -> Option<&Path> {
    let source = Path::new(package.split_once(" (")?.1.strip_suffix(')')?);
    source.is_absolute().then_some(source)
}

fn dependency_on(package: &str) -> Option<Table> {
    let (name, rest) = package.split_once(" v")?;
    let (version, source) = rest.split_once(" (").unwrap_or((rest, ""));
    let source = source.strip_suffix(')').unwrap_or(source);
    let version = format!("={version}");
    let mut keys = vec![("package", name), ("version", &version)];
    if path_of(package).is_some() {
        keys.push(("path", source));
    } else if let Some(registry) = source.strip_prefix("registry `") {
        keys.push(("registry", registry.trim_end_matches('`')));
    } else if let Some((url, _commit)) = source.rsplit_once('#') {
        let (url, reference) = url.split_once('?').unwrap_or((url, ""));
        keys.extend([("git", url)].into_iter().chain(reference.split_once('=')));
    }
    let keys = keys
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.into()));
    Some(
        keys.chain([("default-features".to_owned(), false.into())])
            .collect(),
    )
}

#[test]
fn each_source_becomes_a_dependency() {
    for (package, expected) in [
        ("a v1.2.3", ""),
        (
            "a v1.2.3 (/my (old) crates/a)",
            "path = '/my (old) crates/a'",
        ),
        ("a v1.2.3 (registry `ours`)", "registry = 'ours'"),
        (
            "a v1.2.3 (file:///a?tag=v1#0123abcd)",
            "git = 'file:///a'\ntag = 'v1'",
        ),
    ] {
        let expected =
            format!("package = 'a'\nversion = '=1.2.3'\ndefault-features = false\n{expected}");
        assert_eq!(dependency_on(package), expected.parse().ok());
    }
}
