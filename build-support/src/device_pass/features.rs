//! Gives the dependencies of the device pass the features that they have on the host.
//!
//! Cargo merges the features that all packages of a build ask of a dependency. The stub is alone in its build, so a
//! second package beside it asks for the rest.

use super::versions::LockFile;
use super::{DevicePass, Flavour, outer};
use crate::error::Result;
use crate::files;
use crate::process::Tool;
use std::collections::{BTreeMap, HashMap, HashSet};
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
    let edges = if dev { "normal,dev" } else { "normal" };
    cargo.args(["--edges", edges, "--prefix=depth", "--format=|{f}|{p}"]);
    Ok(parse_tree(&cargo.text()?))
}

/// Leaves out what only procedural macros depend on, whose features are settled apart from the program's.
fn parse_tree(text: &str) -> Tree {
    const MACRO: &str = " (proc-macro)";
    // Cargo shows the dependencies of a package once, and that may be under a macro.
    let (mut path, mut below) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    let lines = text.lines().filter_map(|line| {
        let (depth, node) = line.trim_end_matches(" (*)").split_once('|')?;
        Some((depth.parse().ok()?, node.split_once('|')?))
    });
    for (depth, node) in lines {
        path.truncate(depth);
        below.entry(path.last().copied()).or_default().push(node);
        path.push(node);
    }
    let mut pending = below.remove(&None).unwrap_or_default();
    let (mut tree, mut seen) = (Tree::new(), HashSet::new());
    while let Some(node @ (features, package)) = pending.pop() {
        if seen.insert(node) {
            let entry = tree.entry(package.replacen(MACRO, "", 1)).or_default();
            entry.extend([features, ","]);
            let next = below.get(&Some(node)).filter(|_| !package.contains(MACRO));
            pending.extend(next.into_iter().flatten());
        }
    }
    tree
}

impl DevicePass<'_> {
    /// Writes the asking package and the lock file into the `stub`'s folder, and returns the packages of the device pass.
    pub(super) fn match_host(&self, stub: &Path, flavour: Flavour) -> Result<Tree> {
        let (mut asked, mut lock_file) = (Tree::new(), LockFile::new(stub, &self.outer));
        lock_file.write()?;
        let (host, device) = std::thread::scope(|scope| {
            let host = scope.spawn(|| self.host_tree());
            let device = self.device_tree(stub, flavour, &asked);
            (host.join().expect("asking Cargo does not panic"), device)
        });
        let (host, mut device) = (host?, device?);
        // A feature can bring in a package, which in turn lacks some.
        loop {
            let (before, has_strayed) = (asked.len(), lock_file.pin_strays()?);
            for (package, features) in &device {
                let wanted =
                    (host.get(package).cloned()).unwrap_or_else(|| self.compiled_features(package));
                // Only tools turn on its `serde`, which is costly and nothing to a kernel.
                if each(&wanted).any(|feature| each(features).all(|has| has != feature))
                    && !package.starts_with("aptus-core ")
                {
                    asked.insert(package.clone(), wanted);
                }
            }
            if asked.len() == before && !has_strayed {
                return Ok(device);
            }
            lock_file.write()?;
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
        let tree = tree(&mut cargo, self.outer.builds_dev_dependencies())?;
        if (tree.keys().filter_map(|package| split(package)))
            .any(|(name, ..)| name == self.script.package)
        {
            return Ok(tree);
        }
        files::write(&outer::host_side_mark(self.script), "")?;
        Ok(Tree::new())
    }

    /// The features, with commas, that the host's build is seen to have given a package of a [`Tree`].
    fn compiled_features(&self, package: &str) -> String {
        let (name, version, _) = split(package).unwrap_or_default();
        let units = (self.outer.units_of(name))
            .filter(|unit| unit.version().is_none_or(|found| found == version));
        Vec::from_iter(units.map(|unit| unit.features.join(","))).join(",")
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
        tree(
            &mut self.nested_cargo("tree", stub, &self.rustflags(flavour))?,
            flavour.dev,
        )
    }
}

/// The folder of a package in a [`Tree`], if it comes from one.
pub(super) fn path_of(package: &str) -> Option<&Path> {
    let source = Path::new(split(package)?.2);
    source.is_absolute().then_some(source)
}

/// The name, version and source of a package in a [`Tree`].
fn split(package: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = package.split_once(" v")?;
    let (version, source) = rest.split_once(" (").unwrap_or((rest, ""));
    Some((name, version, source.strip_suffix(')').unwrap_or(source)))
}

fn dependency_on(package: &str) -> Option<Table> {
    let (name, version, source) = split(package)?;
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
fn a_tree_ends_at_macros_but_keeps_what_it_shares_with_them() {
    let text = "0||app v1\n1|m|derive v1 (proc-macro) (/d)\n2|full|syn v2\n2||both v1\n3|std|deep v1\n1||both v1 (*)\n";
    let found = parse_tree(text)
        .into_iter()
        .map(|(package, features)| features + &package);
    assert_eq!(
        Vec::from_iter(found),
        [",app v1", ",both v1", "std,deep v1", "m,derive v1 (/d)"]
    );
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
