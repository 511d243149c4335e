//! The dependencies that the host's build has really compiled, for a build that `cargo tree` cannot describe.
//!
//! rustc's options name the crate's own dependencies, and Cargo's fingerprint of each gives its features and the
//! fingerprints of the next. Cargo promises nothing of those files, so what cannot be read is an error.

use super::dep_info::DepInfo;
use super::manifest::Manifest;
use crate::error::{ErrorKind, Result};
use crate::{files, inputs};
use aptus_core::rustc;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Cargo starts on a library before its dependencies are finished, and writes their fingerprints only then.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// A library or a procedural macro.
#[derive(Hash)]
pub(super) struct Unit {
    pub(super) package: String,
    /// Its first source file. That of a workspace's member is relative.
    pub(super) root: PathBuf,
    pub(super) features: Vec<String>,
}

impl Unit {
    /// A package that is not from a registry may have none to be found.
    pub(super) fn version(&self) -> Option<String> {
        let folders = self.root.ancestors().skip(1);
        let manifest = (folders.filter(|folder| folder.is_absolute()))
            .find_map(|folder| Manifest::read(folder).ok())?;
        Some(manifest.get(&["package", "version"])?.as_str()?.to_owned())
    }
}

/// All that the rustc with these `options` can reach, except what procedural macros depend on.
pub(super) fn read(options: &[String]) -> Result<Vec<Unit>> {
    let unknown = |problem: &str| {
        ErrorKind::Configuration.with(format_args!(
            "cannot tell which versions and features the host's build gave the dependencies: {problem}"
        ))
    };
    let folders = Vec::from_iter(rustc::values(options, "-Ldependency=").map(Path::new));
    if !(folders.iter()).any(|folder| folder.with_file_name(".fingerprint").is_dir()) {
        return Err(unknown("this Cargo keeps no `.fingerprint` folder"));
    }
    let externs = rustc::values(options, "--extern=")
        .filter_map(|value| Some(Path::new(value.split_once('=')?.1)))
        .filter(|file| folders.iter().any(|folder| file.starts_with(folder)));
    let externs = Vec::from_iter(externs.map(DepInfo::beside));
    let start = Instant::now();
    while start.elapsed() < LONGEST_WAIT {
        let fingerprints = folders.iter().flat_map(|folder| fingerprints(folder));
        if let Some(units) = follow(&externs, &Vec::from_iter(fingerprints)) {
            return Ok(units);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Err(unknown("Cargo has not finished them in ten minutes"))
}

struct Fingerprint {
    package: String,
    /// Holds its `hash`, and has the details beside it.
    file: PathBuf,
    /// Empty while the unit is being compiled.
    hash: String,
    dep_info: PathBuf,
    is_macro: bool,
}

#[derive(serde::Deserialize)]
struct Details {
    /// A list, as Rust's `Debug` writes it.
    features: String,
    /// The package, name, publicity and hash of each.
    deps: Vec<(u64, String, bool, u64)>,
}

/// Those of the units in the folder `deps`, each of which is in `.fingerprint/PACKAGE-SUFFIX/lib-CRATE`.
fn fingerprints(deps: &Path) -> impl Iterator<Item = Fingerprint> {
    let folders = files::list(&deps.with_file_name(".fingerprint"));
    let all = folders.into_iter().flat_map(|folder| files::list(&folder));
    all.filter(|file| file.extension().is_none())
        .filter_map(move |file| {
            let name = file.file_name()?.to_str()?.strip_prefix("lib-")?;
            let (package, suffix) = file.parent()?.file_name()?.to_str()?.rsplit_once('-')?;
            // The files of a package that is also a shared library have no suffix.
            let stem = [format!("{name}-{suffix}"), name.to_owned()]
                .into_iter()
                .find(|stem| deps.join(format!("{stem}.d")).exists())?;
            let exists = |extension| deps.join(format!("lib{stem}.{extension}")).exists();
            Some(Fingerprint {
                package: package.to_owned(),
                hash: files::read_text(&file).ok()?,
                dep_info: deps.join(format!("{stem}.d")),
                is_macro: !exists("rmeta") && !exists("rlib"),
                file,
            })
        })
}

/// Gives nothing while some unit is unfinished. `externs` are the `.d` files of the first.
fn follow(externs: &[PathBuf], all: &[Fingerprint]) -> Option<Vec<Unit>> {
    let latest = |dep_info: &PathBuf| {
        (all.iter().filter(|unit| unit.dep_info == *dep_info))
            .max_by_key(|unit| inputs::stat(&unit.file))
            .filter(|unit| !unit.hash.is_empty())
    };
    let mut pending: Vec<_> = externs.iter().map(latest).collect::<Option<_>>()?;
    let (mut units, mut seen) = (Vec::new(), HashSet::new());
    while let Some(unit) = pending.pop() {
        if !seen.insert(&unit.file) {
            continue;
        }
        let details = files::read(&unit.file.with_extension("json")).ok()?;
        let details: Details = serde_json::from_slice(&details).ok()?;
        for (_, name, _, hash) in details.deps {
            if !unit.is_macro && !name.starts_with("build_script_") {
                let hash = format!("{:016x}", hash.swap_bytes());
                pending.push(all.iter().find(|unit| unit.hash == hash)?);
            }
        }
        let sources = DepInfo::read(&unit.dep_info, Path::new("")).ok()?.files;
        units.push(Unit {
            package: unit.package.clone(),
            root: sources.into_iter().next()?,
            features: serde_json::from_str(&details.features).ok()?,
        });
    }
    Some(units)
}
