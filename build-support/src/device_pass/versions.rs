//! Gives the dependencies of the device pass the versions that they have on the host, through the stub's lock file.

use super::manifest::read_table;
use super::outer::Outer;
use crate::error::Result;
use crate::files;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// The name, version and source of a package.
type Entry = [String; 3];

const KEYS: [&str; 3] = ["name", "version", "source"];

pub(super) struct LockFile<'a> {
    path: PathBuf,
    outer: &'a Outer,
    /// What the host has compiled, of the packages for which the stub got other versions.
    pinned: BTreeSet<Entry>,
}

impl<'a> LockFile<'a> {
    pub(super) fn new(stub: &Path, outer: &'a Outer) -> Self {
        Self {
            path: stub.join("Cargo.lock"),
            outer,
            pinned: BTreeSet::new(),
        }
    }

    /// Call it before each resolution, since Cargo drops the entries that the last had no use for.
    pub(super) fn write(&self) -> Result<()> {
        let mut kept = match (&self.outer.lock_file, self.pinned.is_empty()) {
            (Some(file), true) => return files::write(&self.path, files::read(file)?),
            (None, true) => return files::remove(&self.path),
            (Some(file), false) => entries(file)?,
            (None, false) => Vec::new(),
        };
        kept.retain(|[name, ..]| self.pinned.iter().all(|pinned| pinned[0] != *name));
        let tables = kept.iter().chain(&self.pinned).map(|entry| {
            let fields = KEYS.into_iter().zip(entry);
            Table::from_iter(fields.map(|(key, value)| (key.to_owned(), value.as_str().into())))
        });
        let packages = Vec::from_iter(tables);
        let lock = toml::toml! {
            version = 4
            package = packages
        };
        files::write(&self.path, lock.to_string())
    }

    /// Notes where the last resolution strayed from the host's, and returns whether any of that is new.
    pub(super) fn pin_strays(&mut self) -> Result<bool> {
        if self.outer.units.is_empty() {
            return Ok(false);
        }
        let before = self.pinned.len();
        for [name, version, source] in entries(&self.path)? {
            let units = self.outer.units_of(&name);
            let hosts = Vec::from_iter(units.filter_map(|unit| unit.version()));
            if !hosts.contains(&version) && !source.starts_with("git+") {
                let entry = |version| [name.clone(), version, source.clone()];
                self.pinned.extend(hosts.into_iter().map(entry));
            }
        }
        Ok(self.pinned.len() > before)
    }
}

/// Those that are not from a path.
fn entries(lock_file: &Path) -> Result<Vec<Entry>> {
    let lock = read_table(lock_file)?;
    let packages = lock.get("package").and_then(Value::as_array);
    let entries = packages.into_iter().flatten().filter_map(|package| {
        let [name, version, source] = KEYS.map(|key| package.get(key)?.as_str());
        Some([name?, version?, source?].map(str::to_owned))
    });
    Ok(entries.collect())
}
