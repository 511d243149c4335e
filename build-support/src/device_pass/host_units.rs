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
    if (folders.iter()).all(|folder| fingerprint_folders(folder).is_empty()) {
        return Err(unknown("Cargo keeps no fingerprints beside them"));
    }
    let externs = rustc::values(options, "--extern=")
        .filter_map(|value| Some(Path::new(value.split_once('=')?.1)))
        .filter(|file| folders.iter().any(|folder| file.starts_with(folder)));
    let externs = Vec::from_iter(externs.map(DepInfo::beside));
    let start = Instant::now();
    while start.elapsed() < LONGEST_WAIT {
        let fingerprints = folders.iter().flat_map(|folder| fingerprints(folder));
        if let Some(units) = follow(&externs, &Vec::from_iter(fingerprints)) {
            return units.map_err(|error| unknown(&format!("in a fingerprint, {error}")));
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

/// The folder, package and file suffix of each unit whose files are in the folder `outputs`.
fn fingerprint_folders(outputs: &Path) -> Vec<(PathBuf, String, String)> {
    let name = |folder: &Path| Some(folder.file_name()?.to_str()?.to_owned());
    // Cargo has one layout with `.fingerprint/PACKAGE-SUFFIX`, and one with `PACKAGE/SUFFIX/fingerprint`.
    let shared = files::list(&outputs.with_file_name(".fingerprint"));
    let shared = shared.into_iter().filter_map(|folder| {
        let name = name(&folder)?;
        let (package, suffix) = name.rsplit_once('-')?;
        Some((folder, package.to_owned(), suffix.to_owned()))
    });
    let own = outputs.parent().and_then(|unit| {
        let folder = Some(unit.join("fingerprint")).filter(|folder| folder.is_dir())?;
        Some((folder, name(unit.parent()?)?, name(unit)?))
    });
    shared.chain(own).collect()
}

fn fingerprints(outputs: &Path) -> impl Iterator<Item = Fingerprint> {
    fingerprint_folders(outputs)
        .into_iter()
        .filter_map(|(folder, package, suffix)| {
            let (file, name) = files::list(&folder).into_iter().find_map(|file| {
                let name = file.file_name()?.to_str()?.strip_prefix("lib-")?.to_owned();
                file.extension().is_none().then_some((file, name))
            })?;
            // The files of a package that is also a shared library have no suffix.
            let stem = [format!("{name}-{suffix}"), name]
                .into_iter()
                .find(|stem| outputs.join(format!("{stem}.d")).exists())?;
            let exists = |extension| outputs.join(format!("lib{stem}.{extension}")).exists();
            Some(Fingerprint {
                package,
                hash: files::read_text(&file).ok()?,
                dep_info: outputs.join(format!("{stem}.d")),
                is_macro: !exists("rmeta") && !exists("rlib"),
                file,
            })
        })
}

/// Gives nothing while some unit is unfinished. `externs` are the `.d` files of the first.
fn follow(externs: &[PathBuf], all: &[Fingerprint]) -> Option<serde_json::Result<Vec<Unit>>> {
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
        let details: Details = match serde_json::from_slice(&details) {
            Ok(details) => details,
            // A file that ends early is still being written.
            Err(error) => return (!error.is_eof()).then_some(Err(error)),
        };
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
    Some(Ok(units))
}
