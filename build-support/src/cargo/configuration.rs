//! Cargo's configuration, as "Configuration" in the Cargo Book describes it.

use super::manifest::{self, read_table};
use crate::environment;
use aptus_system::{ErrorKind, Result};
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// Cargo refuses a cycle of includes, so this only bounds a misreading.
const DEEPEST_INCLUDE: usize = 16;

/// In each list, the table that wins comes first.
#[derive(Default)]
pub(super) struct Configuration {
    /// Those from `--config`, which beat the environment.
    given: Vec<Table>,
    /// Each with the folder that its relative paths start at.
    found: Vec<(Table, PathBuf)>,
}

impl Configuration {
    /// `settings` are the values of `--config` for a Cargo that ran in `folder`. It searched for files from `start`.
    pub(super) fn read(settings: &[&str], folder: &Path, start: Option<&Path>) -> Result<Self> {
        let mut configuration = Self::default();
        for setting in settings.iter().rev() {
            match folder.join(setting) {
                file if file.is_file() => configuration.given.extend(with_includes(&file, 0)?),
                _ => configuration.given.push(setting.parse().map_err(|error| {
                    ErrorKind::Configuration.with(format_args!("in `--config {setting}`: {error}"))
                })?),
            }
        }
        let folders = start.into_iter().flat_map(Path::ancestors);
        for folder in folders.map(|folder| folder.join(".cargo")).chain(home()) {
            let files = ["config", "config.toml"].map(|name| folder.join(name));
            if let Some(file) = files.iter().find(|file| file.is_file()) {
                let tables = with_includes(file, 0)?.into_iter();
                configuration
                    .found
                    .extend(tables.map(|table| (table, folder.join(".."))));
            }
        }
        Ok(configuration)
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> {
        self.given
            .iter()
            .chain(self.found.iter().map(|(table, _)| table))
    }

    /// A value from the environment is always a string.
    pub(super) fn get(&self, keys: &[&str]) -> Option<Value> {
        let name = format!("CARGO_{}", keys.join("_").to_uppercase().replace('-', "_"));
        let from_environment = || Some(environment::of_rustc(&name)?.into());
        let mut found = self.found.iter().map(|(table, _)| table);
        (self
            .given
            .iter()
            .find_map(|table| manifest::get(table, keys))
            .cloned())
        .or_else(from_environment)
        .or_else(|| found.find_map(|table| manifest::get(table, keys)).cloned())
    }

    /// The folders of vendored packages.
    pub(super) fn directory_sources(&self) -> impl Iterator<Item = PathBuf> {
        let given = self.given.iter().map(|table| (table, Path::new("")));
        let all = given.chain(
            self.found
                .iter()
                .map(|(table, base)| (table, base.as_path())),
        );
        all.flat_map(|(table, base)| {
            manifest::entries(table.get("source"))
                .filter_map(|(_, source)| Some(base.join(source.get("directory")?.as_str()?)))
        })
    }
}

pub(super) fn home() -> Option<PathBuf> {
    let named = environment::of_rustc("CARGO_HOME").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}

fn with_includes(file: &Path, depth: usize) -> Result<Vec<Table>> {
    let mut tables = vec![read_table(file)?];
    let includes = tables[0].get("include").and_then(Value::as_array).cloned();
    for include in includes
        .iter()
        .flatten()
        .rev()
        .filter(|_| depth < DEEPEST_INCLUDE)
    {
        let path = include.get("path").unwrap_or(include).as_str();
        let included = file.with_file_name(path.unwrap_or_default());
        if included.is_file() {
            tables.extend(with_includes(&included, depth + 1)?);
        }
    }
    Ok(tables)
}
