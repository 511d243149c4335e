//! The manifest of the nested build: an empty library with the package's dependencies.
//!
//! It has no build script, so the build helper is not built again.

use super::features::ASKER;
use super::manifest::{Manifest, Package, entries};
use super::outer::Outer;
use crate::environment::Script;
use toml::{Table, Value};

pub(super) fn manifest(script: &Script, package: &Package, outer: &Outer, dev: bool) -> Table {
    let name = script.package.as_str();
    // With the package's name and version, the stub has its entry in the lock file. But a dev-dependency may
    // depend on the real package, and the two must then differ.
    let version = if dev { "0.0.0-stub" } else { &script.version };
    let mut stub = toml::toml! {
        [package]
        name = name
        version = version
        edition = "2021"
        [lib]
        name = "aptus_stub"
        path = "lib.rs"
        [workspace]
    };
    let tables = |parent: Option<&Value>, manifest: Option<&Table>| -> Table {
        let declared = |kind| {
            parent
                .and_then(|parent| parent.get(kind))
                .or(manifest.and_then(|table| table.get(kind)))
        };
        (["dependencies"]
            .into_iter()
            .chain(dev.then_some("dev-dependencies")))
        .map(|kind| {
            (
                kind.to_owned(),
                package.active_dependencies(declared(kind)).into(),
            )
        })
        .collect()
    };
    stub.extend(tables(None, Some(&package.manifest.table)));
    if let Some(Value::Table(dependencies)) = stub.get_mut("dependencies") {
        dependencies.insert(ASKER.to_owned(), toml::toml!(path = ASKER).into());
    }
    let workspace = &outer.workspace;
    for (key, value) in [
        (
            "target",
            map(package.manifest.get(&["target"]), |platform| {
                tables(Some(platform), None)
            }),
        ),
        (
            "patch",
            map(workspace.get(&["patch"]), |source| {
                dependencies(workspace, Some(source))
            }),
        ),
        (
            "replace",
            dependencies(workspace, workspace.get(&["replace"])),
        ),
        ("profile", map(workspace.get(&["profile"]), checks)),
    ] {
        if !value.is_empty() {
            stub.insert(key.to_owned(), value.into());
        }
    }
    stub
}

fn map(table: Option<&Value>, convert: impl Fn(&Value) -> Table) -> Table {
    entries(table)
        .map(|(key, value)| (key.clone(), convert(value).into()))
        .collect()
}

fn dependencies(manifest: &Manifest, table: Option<&Value>) -> Table {
    map(table, |dependency| manifest.dependency(dependency))
}

/// The part of a profile that changes what code means.
fn checks(profile: &Value) -> Table {
    let kept = entries(Some(profile)).filter_map(|(key, value)| match key.as_str() {
        "inherits" | "debug-assertions" | "overflow-checks" => Some((key.clone(), value.clone())),
        "package" => Some((key.clone(), map(Some(value), checks).into())),
        _ => None,
    });
    kept.collect()
}

/// A profile's `package."*"` is for the packages `outside` the user's workspace, which is not the stub's.
pub(super) fn spell_out_wildcards(stub: &mut Table, outside: &[&str]) {
    let profiles = stub
        .get_mut("profile")
        .and_then(Value::as_table_mut)
        .into_iter()
        .flatten();
    for packages in profiles.filter_map(|(_, profile)| profile.get_mut("package")?.as_table_mut()) {
        let Some(Value::Table(wildcard)) = packages.remove("*") else {
            continue;
        };
        for &name in outside {
            let spec = packages
                .keys()
                .find(|spec| spec.split(['@', ':']).next() == Some(name));
            let spec = spec.map_or(name, String::as_str).to_owned();
            let mut merged = wildcard.clone();
            merged.extend(
                entries(packages.get(&spec)).map(|(key, value)| (key.clone(), value.clone())),
            );
            packages.insert(spec, merged.into());
        }
    }
}
