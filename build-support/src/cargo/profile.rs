//! Which checks a profile gives each package, as "Profiles" in the Cargo Book describes it.
//!
//! Cargo records only a digest of a dependency's profile. But the options of the crate that is being compiled are known,
//! and a dependency has the same unless a `[profile.*.package]` table tells the two apart.

use super::Invocation;
use super::manifest::{self, Manifest};
use crate::rustc_options::{self, Checks};
use aptus_system::{ErrorKind, Result};
use std::cell::OnceCell;
use std::path::PathBuf;
use toml::Value;

/// Cargo refuses a cycle of profiles, so this only bounds a misreading.
const LONGEST_INHERITANCE: usize = 16;

pub(crate) struct Profile<'a>(Vec<Definition<'a>>);

/// The profile as one of the [`Invocation::workspaces`] defines it.
struct Definition<'a> {
    invocation: &'a Invocation,
    /// The package that is being compiled, and the options that the profile has given it.
    known: (&'a Manifest, &'a [String]),
    workspace: &'a Manifest,
    /// Its name, and then those that it inherits from.
    names: Vec<String>,
    members: OnceCell<Result<Vec<PathBuf>>>,
}

impl<'a> Profile<'a> {
    pub(crate) fn new(
        invocation: &'a Invocation,
        package: &'a Manifest,
        options: &'a [String],
    ) -> Self {
        let define = |workspace| Definition::new(invocation, (package, options), workspace);
        Self(invocation.workspaces.iter().map(define).collect())
    }

    /// The checks of a package that is compiled with these `rustflags`.
    pub(crate) fn checks(&self, package: &Manifest, rustflags: &[String]) -> Result<Checks> {
        let mut found = Vec::new();
        for definition in &self.0 {
            let options = definition.options(package)?;
            found.push((
                Checks::of(&[&options, rustflags].concat()),
                definition.workspace.folder.display(),
            ));
        }
        match found.iter().find(|other| other.0 != found[0].0) {
            None => Ok(found[0].0),
            Some(other) => Err(ErrorKind::Configuration.with(format_args!(
                "the profiles of `{}` and `{}` give `{}` different checks, and either may be what Cargo is building\n\
                 help: install one package at a time, as `NAME@VERSION`, or with `--path`",
                found[0].1,
                other.1,
                package.name()
            ))),
        }
    }
}

impl<'a> Definition<'a> {
    fn new(
        invocation: &'a Invocation,
        known: (&'a Manifest, &'a [String]),
        workspace: &'a Manifest,
    ) -> Self {
        let mut definition = Self {
            invocation,
            known,
            workspace,
            names: Vec::new(),
            members: OnceCell::new(),
        };
        let parent = |name: &String| match name.as_str() {
            "test" => Some("dev".to_owned()),
            "bench" => Some("release".to_owned()),
            _ => definition.own_setting(name, &["inherits"]),
        };
        let names = std::iter::successors(Some(invocation.profile.clone()), parent);
        definition.names = names.take(LONGEST_INHERITANCE).collect();
        definition
    }

    /// Like Cargo, this leaves out what the level implies, which matters if rustflags change the level.
    fn options(&self, package: &Manifest) -> Result<Vec<String>> {
        let known = self.known.1;
        let (level, checks) = (
            rustc_options::last(known, "-Copt-level="),
            Checks::of(known),
        );
        let is_dev = self.names.last().is_some_and(|root| root == "dev");
        let level = self.value(
            package,
            "opt-level",
            level.unwrap_or("0"),
            if is_dev { "0" } else { "3" },
        )?;
        let switch = |key, known: bool| {
            Ok(self.value(package, key, &known.to_string(), &is_dev.to_string())? == "true")
        };
        let assertions = switch("debug-assertions", checks.debug_assertions)?;
        let overflow = switch("overflow-checks", checks.overflow_checks)?;
        let options = [
            Some(format!("-Copt-level={level}")),
            (assertions != (level == "0")).then(|| format!("-Cdebug-assertions={assertions}")),
            (overflow != assertions).then(|| format!("-Coverflow-checks={overflow}")),
        ];
        Ok(options.into_iter().flatten().collect())
    }

    /// What `package` has for `key`, given what the `known` package has, and Cargo's `default`.
    fn value(&self, package: &Manifest, key: &str, known: &str, default: &str) -> Result<String> {
        if let Some(value) = self.package_setting(package, key)? {
            return Ok(value);
        }
        if self.package_setting(self.known.0, key)?.is_none() {
            return Ok(known.to_owned());
        }
        let setting = |keys: &[&str]| {
            self.names
                .iter()
                .find_map(|name| self.own_setting(name, keys))
        };
        let value = setting(&[key]).unwrap_or(default.to_owned());
        match setting(&["build-override", key]) {
            Some(other) if other != value && key != "opt-level" => Err(ErrorKind::Configuration.with(format_args!(
                "cannot tell whether `{}` has the `{key}` of the profile or of its `build-override`\n\
                 help: set `{key}` in `[profile.{}.package.{0}]`",
                package.name(),
                self.names[0]
            ))),
            _ => Ok(value),
        }
    }

    /// What the profile `name` itself says. The configuration beats the manifest.
    fn own_setting(&self, name: &str, keys: &[&str]) -> Option<String> {
        let keys = [&["profile", name], keys].concat();
        let configured = self.invocation.configuration.get(&keys);
        configured.as_ref().or(self.workspace.get(&keys)).map(text)
    }

    fn is_member(&self, package: &Manifest) -> Result<bool> {
        let members = self.members.get_or_init(|| self.workspace.members());
        Ok(members
            .as_ref()
            .map_err(Clone::clone)?
            .contains(&package.folder))
    }

    fn package_setting(&self, package: &Manifest, key: &str) -> Result<Option<String>> {
        let mut settings = Vec::new();
        for name in &self.names {
            for table in self
                .invocation
                .configuration
                .tables()
                .chain([&self.workspace.table])
            {
                let overrides =
                    manifest::entries(manifest::get(table, &["profile", name, "package"]));
                settings.extend(
                    overrides.filter_map(|(spec, table)| Some((spec, text(table.get(key)?)))),
                );
            }
        }
        // The sort is stable, and a package's own name beats the wildcard.
        settings.sort_by_key(|(spec, _)| *spec == "*");
        for (spec, value) in settings {
            let applies = match spec.as_str() {
                "*" => !self.is_member(package)?,
                _ => names_package(spec, package.name(), &package.version()?),
            };
            if applies {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Integer(number) => number.to_string(),
        other => (other.as_bool() == Some(true)).to_string(),
    }
}

/// Whether a package ID specification, such as `rand@0.8`, takes in a package.
fn names_package(spec: &str, name: &str, version: &str) -> bool {
    let (url, fragment) = match spec.split_once('#') {
        Some(parts) => parts,
        None if spec.contains("://") => (spec, ""),
        None => ("", spec),
    };
    let (named, wanted) = match fragment.split_once(['@', ':']) {
        Some(parts) => parts,
        None if fragment.starts_with(|c: char| c.is_alphabetic() || c == '_') => (fragment, ""),
        None => (url.rsplit('/').next().unwrap_or_default(), fragment),
    };
    let rest = version.strip_prefix(wanted);
    named == name
        && (wanted.is_empty()
            || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+'])))
}

#[test]
fn each_form_of_a_specification_names_its_package() {
    for (spec, expected) in [
        ("rand", true),
        ("rand@0.8", true),
        ("rand:0.8.15", true),
        ("rand@0.8.1", false),
        ("rand_core", false),
        ("registry+https://example.com/index#rand@0", true),
        ("path+file:///crates/rand#0.8.15", true),
        ("file:///crates/rand", true),
        ("file:///crates/rand#other", false),
    ] {
        assert_eq!(names_package(spec, "rand", "0.8.15"), expected, "{spec}");
    }
}
