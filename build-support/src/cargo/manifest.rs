//! Cargo manifests.
//!
//! They are read directly because `cargo metadata` refuses a package that is vendored inside another workspace.

use crate::environment;
use aptus_system::{ErrorKind, Result, Tool, files};
use cargo_platform::{Cfg, Platform};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use toml::{Table, Value};

const FILE: &str = "Cargo.toml";

/// The keys of `[package]` that Cargo gives rustc as they are, in variables such as `CARGO_PKG_LICENSE_FILE`.
const DESCRIPTIVE_KEYS: &str =
    "name authors description homepage license license-file readme repository rust-version";

#[derive(Clone)]
pub(crate) struct Manifest {
    pub(crate) folder: PathBuf,
    pub(super) table: Table,
    /// The workspace's `[workspace.package]`, once a key has been inherited from it.
    inherited: OnceLock<Option<Value>>,
}

impl Manifest {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            table: read_table(&folder.join(FILE))?,
            inherited: OnceLock::new(),
        })
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    fn all_above(start: &Path) -> impl Iterator<Item = Self> {
        start
            .ancestors()
            .filter_map(|folder| Self::read(folder).ok())
    }

    pub(super) fn nearest(start: &Path) -> Option<Self> {
        Self::all_above(start).next()
    }

    /// Those of packages, and none from a target directory.
    pub(super) fn all_below(folder: &Path) -> Vec<Self> {
        let mut inner = files::list(folder);
        inner.retain(|path| {
            path.is_dir()
                && !path.is_symlink()
                && !path.join("CACHEDIR.TAG").exists()
                && !path.ends_with(".git")
        });
        let own = Self::read(folder).ok().filter(|own| !own.name().is_empty());
        own.into_iter()
            .chain(inner.iter().flat_map(|path| Self::all_below(path)))
            .collect()
    }

    /// That of the package `name`, whose library starts at the file `root`.
    pub(crate) fn of_library(name: &str, root: &Path) -> Result<Self> {
        let is_wanted = |found: &Self| {
            let path = found.get(&["lib", "path"]).and_then(Value::as_str);
            found.name() == name
                && files::normalise(&found.folder.join(path.unwrap_or("src/lib.rs"))) == root
        };
        // Several packages of a repository may share one folder of sources, which then lies outside them all.
        let around = || {
            let tops = Self::all_above(root).map(|top| top.folder);
            let mut tops = tops.chain(root.ancestors().nth(2).map(Path::to_owned));
            tops.find_map(|top| Self::all_below(&top).into_iter().find(is_wanted))
        };
        let above = Self::all_above(root).find(|found| found.name() == name);
        above.or_else(around).ok_or_else(|| {
            ErrorKind::Configuration.with(format_args!(
                "cannot find the manifest of `{name}`, whose library is `{}`",
                root.display()
            ))
        })
    }

    pub(super) fn get(&self, keys: &[&str]) -> Option<&Value> {
        get(&self.table, keys)
    }

    pub(crate) fn name(&self) -> &str {
        (self.get(&["package", "name"]).and_then(Value::as_str)).unwrap_or_default()
    }

    pub(crate) fn version(&self) -> Result<String> {
        Ok(self.field("version")?.unwrap_or("0.0.0".to_owned()))
    }

    pub(crate) fn edition(&self) -> Result<String> {
        let own = self.get(&["lib", "edition"]).and_then(Value::as_str);
        Ok((own.map(str::to_owned).or(self.field("edition")?)).unwrap_or("2015".to_owned()))
    }

    /// A key of `[package]`, which may be inherited. The items of a list are joined by colons.
    pub(crate) fn field(&self, key: &str) -> Result<Option<String>> {
        let value = match self.get(&["package", key]) {
            Some(Value::Table(_)) => self.inherited()?.and_then(|package| package.get(key)),
            own => own,
        };
        Ok(value.map(|value| match value {
            Value::String(text) => text.clone(),
            list => Vec::from_iter(strings(Some(list))).join(":"),
        }))
    }

    fn inherited(&self) -> Result<Option<&Value>> {
        if self.inherited.get().is_none() {
            let workspace = self.clone().workspace()?;
            (self.inherited).get_or_init(|| workspace.get(&["workspace", "package"]).cloned());
        }
        Ok(self.inherited.get().and_then(Option::as_ref))
    }

    pub(crate) fn is_procedural_macro(&self) -> bool {
        let is_on = |key| self.get(&["lib", key]) == Some(&Value::Boolean(true));
        let mut types = ["crate-type", "crate_type"]
            .into_iter()
            .flat_map(|key| strings(self.get(&["lib", key])));
        is_on("proc-macro") || is_on("proc_macro") || types.any(|kind| kind == "proc-macro")
    }

    /// The variables by which Cargo describes the package to rustc.
    pub(crate) fn variables(&self) -> Result<Vec<(String, String)>> {
        let version = self.version()?;
        let bare = version.split('+').next().unwrap_or_default();
        let (numbers, pre) = bare.split_once('-').unwrap_or((bare, ""));
        let parts = ["MAJOR", "MINOR", "PATCH", "PRE"]
            .into_iter()
            .zip(numbers.split('.').chain([pre]));
        let mut variables = Vec::from_iter(
            parts.map(|(name, part)| (format!("CARGO_PKG_VERSION_{name}"), part.to_owned())),
        );
        for key in DESCRIPTIVE_KEYS.split(' ') {
            let name = format!("CARGO_PKG_{}", key.to_uppercase().replace('-', "_"));
            variables.push((name, self.field(key)?.unwrap_or_default()));
        }
        variables.push(("CARGO_PKG_VERSION".to_owned(), version));
        Ok(variables)
    }

    /// The root of the workspace, which may be this very manifest.
    pub(super) fn workspace(self) -> Result<Self> {
        // Cargo leaves the original beside the manifest of a packaged crate, which is in no workspace.
        if self.table.contains_key("workspace")
            || is_vendored(&self.folder)
            || self.folder.join("Cargo.toml.orig").exists()
        {
            return Ok(self);
        }
        if let Some(root) = self.get(&["package", "workspace"]).and_then(Value::as_str) {
            return Self::read(&files::normalise(&self.folder.join(root)));
        }
        let root = self.folder.parent().and_then(|parent| {
            Self::all_above(parent).find(|root| {
                let lists = |key| {
                    strings(root.get(&["workspace", key]))
                        .any(|path| self.folder.starts_with(root.folder.join(path)))
                };
                root.table.contains_key("workspace") && (!lists("exclude") || lists("members"))
            })
        });
        Ok(root.unwrap_or(self))
    }

    /// The folders of the members, given the root of a workspace. Its lists, and their path dependencies, decide.
    pub(super) fn members(&self) -> Result<Vec<PathBuf>> {
        if !self.table.contains_key("workspace") {
            return Ok(vec![self.folder.clone()]);
        }
        let printed = Tool::new(environment::from_cargo("CARGO")?)
            .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
            .current_dir(&self.folder)
            .output()?;
        let metadata: serde_json::Value =
            serde_json::from_slice(&printed).map_err(|error| ErrorKind::Tool.with(error))?;
        let packages = metadata["packages"].as_array().into_iter().flatten();
        let folder = |package: &serde_json::Value| {
            Some(
                Path::new(package["manifest_path"].as_str()?)
                    .parent()?
                    .to_owned(),
            )
        };
        Ok(packages.filter_map(folder).collect())
    }

    /// The keys of the dependencies that are declared only for platforms other than this one.
    pub(crate) fn dependencies_not_for(&self, triple: &str, cfgs: &[Cfg]) -> Vec<String> {
        let platforms = entries(self.get(&["target"])).filter_map(|(platform, table)| {
            let applies = (platform.parse::<Platform>().ok())
                .is_none_or(|platform| platform.matches(triple, cfgs));
            Some((table.as_table()?, applies))
        });
        let mut is_wanted = HashMap::new();
        for (table, applies) in platforms.chain([(&self.table, true)]) {
            for kind in ["dependencies", "dev-dependencies", "dev_dependencies"] {
                for (name, _) in entries(table.get(kind)) {
                    *is_wanted.entry(name.clone()).or_default() |= applies;
                }
            }
        }
        (is_wanted
            .into_iter()
            .filter(|&(_, is_wanted): &(_, bool)| !is_wanted)
            .map(|(name, _)| name))
        .collect()
    }
}

/// Whether the package in a folder comes from a registry, from git or from `cargo vendor`, and so is not the user's to edit.
pub(crate) fn is_downloaded(folder: &Path) -> bool {
    let is_unpacked = |folder: &Path| {
        let store = folder.ancestors().nth(2).unwrap_or(folder);
        (store.ends_with("registry/src") || store.ends_with("git/checkouts"))
            && folder.join(".cargo-ok").exists()
    };
    is_vendored(folder) || folder.ancestors().any(is_unpacked)
}

fn is_vendored(folder: &Path) -> bool {
    folder.join(".cargo-checksum.json").exists()
}

pub(super) fn read_table(path: &Path) -> Result<Table> {
    files::read_text(path)?.parse().map_err(|error| {
        ErrorKind::Configuration.with(format_args!("in `{}`: {error}", path.display()))
    })
}

pub(super) fn get<'a>(table: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(table.get(*first)?, |value, key| value.get(key))
}

pub(super) fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    (value.and_then(Value::as_array).into_iter().flatten()).filter_map(Value::as_str)
}

pub(super) fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}
