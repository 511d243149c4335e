//! Cargo manifests.
//!
//! They are read directly because `cargo metadata` refuses a package that is vendored inside another workspace.

use crate::error::{ErrorKind, Result};
use crate::{files, inputs};
use std::path::{Path, PathBuf};
use toml::{Table, Value};

#[derive(Clone)]
pub(super) struct Manifest {
    pub(super) folder: PathBuf,
    pub(super) table: Table,
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            table: read_table(&folder.join("Cargo.toml"))?,
        })
    }

    pub(super) fn watch(&self) {
        inputs::source(self.folder.join("Cargo.toml"));
    }

    pub(super) fn get(&self, keys: &[&str]) -> Option<&Value> {
        let (first, rest) = keys.split_first()?;
        rest.iter()
            .try_fold(self.table.get(*first)?, |value, key| value.get(key))
    }

    pub(super) fn strings(&self, keys: &[&str]) -> impl Iterator<Item = &str> + use<'_> {
        strings(self.get(keys))
    }

    /// The root of the workspace, which may be this very manifest.
    pub(super) fn workspace(&self) -> Result<Self> {
        // Cargo leaves the original beside the manifest of a packaged crate, which is in no workspace.
        if self.table.contains_key("workspace") || self.folder.join("Cargo.toml.orig").exists() {
            return Ok(self.clone());
        }
        if let Some(root) = self.get(&["package", "workspace"]).and_then(Value::as_str) {
            return Self::read(&files::normalise(&self.folder.join(root)));
        }
        let above = self
            .folder
            .ancestors()
            .skip(1)
            .filter_map(|folder| Self::read(folder).ok());
        let mut roots = above.filter(|root| {
            let lists = |key| {
                (root.strings(&["workspace", key]))
                    .any(|path| self.folder.starts_with(root.folder.join(path)))
            };
            root.table.contains_key("workspace") && (!lists("exclude") || lists("members"))
        });
        Ok(roots.next().unwrap_or_else(|| self.clone()))
    }

    /// A dependency as a table, with its path made absolute.
    pub(super) fn dependency(&self, value: &Value) -> Table {
        let mut table = match value {
            Value::Table(table) => table.clone(),
            version => Table::from_iter([("version".to_owned(), version.clone())]),
        };
        if let Some(Value::String(path)) = table.get_mut("path") {
            *path = self.folder.join(&path).display().to_string();
        }
        table
    }
}

pub(super) fn read_table(path: &Path) -> Result<Table> {
    files::read_text(path)?.parse().map_err(|error| {
        ErrorKind::Configuration.with(format_args!("in `{}`: {error}", path.display()))
    })
}

pub(super) fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    (value.and_then(Value::as_array).into_iter().flatten()).filter_map(Value::as_str)
}

pub(super) fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}

/// The package whose kernels are compiled.
pub(super) struct Package {
    pub(super) manifest: Manifest,
    pub(super) workspace: Manifest,
    pub(super) features: Vec<String>,
}

impl Package {
    pub(super) fn read(folder: &Path, features: &[String]) -> Result<Self> {
        let manifest = Manifest::read(folder)?;
        let workspace = manifest.workspace()?;
        Ok(Self {
            manifest,
            workspace,
            features: features.to_owned(),
        })
    }

    pub(super) fn edition(&self) -> &str {
        let edition = match self.manifest.get(&["package", "edition"]) {
            Some(Value::Table(_)) => self.workspace.get(&["workspace", "package", "edition"]),
            edition => edition,
        };
        edition.and_then(Value::as_str).unwrap_or("2015")
    }

    /// A table of dependencies as the enabled features leave it, with nothing optional or inherited.
    pub(super) fn active_dependencies(&self, declared: Option<&Value>) -> Table {
        let enabled: Vec<_> = (self.features.iter())
            .flat_map(|feature| self.manifest.strings(&["features", feature]))
            .collect();
        let active = entries(declared).filter_map(|(name, value)| {
            let mut dependency = self.inherited(name, value);
            let features_after = |separator| {
                (enabled.iter())
                    .filter_map(move |item| item.strip_prefix(name)?.strip_prefix(separator))
            };
            let is_implicit_feature =
                self.features.contains(name) && self.manifest.get(&["features", name]).is_none();
            let is_wanted = dependency.remove("optional") != Some(Value::Boolean(true))
                || is_implicit_feature
                || enabled.contains(&format!("dep:{name}").as_str())
                || features_after("/").next().is_some();
            add_features(
                &mut dependency,
                features_after("/").chain(features_after("?/")),
            );
            is_wanted.then(|| (name.clone(), dependency.into()))
        });
        active.collect()
    }

    fn inherited(&self, name: &str, value: &Value) -> Table {
        let mut own = self.manifest.dependency(value);
        let shared = self.workspace.get(&["workspace", "dependencies", name]);
        let (Some(_), Some(shared)) = (own.remove("workspace"), shared) else {
            return own;
        };
        let mut dependency = self.workspace.dependency(shared);
        add_features(&mut dependency, strings(own.remove("features").as_ref()));
        // A member can turn the default features on, but not off.
        own.retain(|key, value| !key.starts_with("default") || value.as_bool() == Some(true));
        dependency.extend(own);
        dependency
    }
}

fn add_features<'a>(dependency: &mut Table, features: impl Iterator<Item = &'a str>) {
    if let Value::Array(list) = dependency
        .entry("features")
        .or_insert(Value::Array(Vec::new()))
    {
        list.extend(features.map(Value::from));
    }
}
