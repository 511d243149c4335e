//! Compares the device pass with what the host's rustc has really been given.

use super::dependencies::Dependencies;
use super::{Crate, DevicePass, Flavour, outer};
use crate::error::{ErrorKind, Result};
use crate::files;
use aptus_core::rustc;
use std::collections::BTreeSet;

impl DevicePass<'_> {
    /// The [`rustc::cfgs`] of the package's crates, if it is certain that the dependencies are the host's.
    pub(crate) fn cfgs_if_certain(&self) -> Option<BTreeSet<String>> {
        let dependencies = self.dependencies.values().flatten().next()?;
        (self.outer.is_repeatable && !outer::host_side_mark(self.script).exists())
            .then(|| self.cfgs(dependencies))
    }

    pub(super) fn cfgs(&self, dependencies: &Dependencies) -> BTreeSet<String> {
        let options = self.cfg_options().chain(self.users_options(&["--cfg="]));
        rustc::cfgs(&Vec::from_iter(
            options.chain(dependencies.rustc_arguments.clone()),
        ))
    }

    /// Fails if the host's rustc, which has these `options`, may give the crate another meaning.
    pub(super) fn compare_with_host(
        &self,
        options: &[String],
        krate: &Crate,
        flavour: Flavour,
        dependencies: &Dependencies,
    ) -> Result<()> {
        let (host, device) = (rustc::cfgs(options), self.cfgs(dependencies));
        for cfg in host.symmetric_difference(&device) {
            let name = cfg.split('=').next().unwrap_or(cfg).trim();
            let is_check = rustc::CHECKS.contains(&name);
            // Tools such as those for coverage set a `cfg` that most crates ignore.
            if is_check || self.is_mentioned(name, krate, flavour, dependencies)? {
                let (set, unset) = match host.contains(cfg) {
                    true => ("the host's rustc", "the device pass"),
                    false => ("the device pass", "the host's rustc"),
                };
                let mend = match is_check {
                    true => "choose it in a profile of the workspace's Cargo.toml, or in rustflags",
                    false => "put `--cfg` in rustflags, or have every run of build.rs print it",
                };
                return Err(ErrorKind::Configuration.with(format_args!(
                    "`{cfg}` is set for {set} and not for {unset}\nhelp: {mend}"
                )));
            }
        }
        self.compare_dependencies(dependencies)
    }

    /// A macro of any dependency can bring a `cfg` into the crate.
    fn is_mentioned(
        &self,
        name: &str,
        krate: &Crate,
        flavour: Flavour,
        dependencies: &Dependencies,
    ) -> Result<bool> {
        let own = self.library_for(krate).into_iter().chain([krate]);
        let infos = (own.map(|krate| self.dep_info_of(krate, flavour)))
            .chain(dependencies.libraries.iter().map(|other| other.dep_info()));
        for info in infos {
            for file in info?.files.iter().filter(|file| file.is_file()) {
                if tests_cfg(&String::from_utf8_lossy(&files::read(file)?), name) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn compare_dependencies(&self, dependencies: &Dependencies) -> Result<()> {
        for library in &dependencies.libraries {
            let mut units = self.outer.units_of(&library.package).peekable();
            if let Some(&first) = units.peek()
                && !units.any(|unit| library.root.ends_with(&unit.root))
            {
                return Err(ErrorKind::Configuration.with(format_args!(
                    "the host's build compiles `{}` from `{}`, and the device pass from `{}`\n\
                     help: build in the workspace that makes this choice, with its own target directory and no `--config`",
                    library.package,
                    first.root.display(),
                    library.root.display()
                )));
            }
        }
        Ok(())
    }
}

/// Whether `name` stands alone in the brackets after a word such as `cfg`, `cfg_attr` or `cfg_select`.
fn tests_cfg(source: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_name_at = |text: &str, at: usize| {
        let after = &text[at + name.len()..];
        !text[..at].ends_with(is_in_word) && !after.starts_with(|c| is_in_word(c) || c == '(')
    };
    source.contains(name)
        && source.match_indices("cfg").any(|(at, _)| {
            let line = source[..at].rsplit('\n').next().unwrap_or_default();
            let after = source[at..].trim_start_matches(|c| is_in_word(c) || c == '!');
            let inside = bracketed(after.trim_start());
            !line.trim_start().starts_with("//")
                && (inside.match_indices(name)).any(|(at, _)| is_name_at(inside, at))
        })
}

/// The start of `text`, up to the bracket that closes its first character.
fn bracketed(text: &str) -> &str {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        depth <= 0
    });
    &text[..end.unwrap_or(text.len())]
}

#[test]
fn only_a_condition_tests_a_cfg() {
    for (source, tests) in [
        ("#[cfg(coverage)]", true),
        ("cfg! ( any(unix,\r\n not(coverage = \"on\")))", true),
        ("cfg_select! { unix => {} coverage => {} }", true),
        ("#[cfg(unix)] let coverage = f(coverage);", false),
        ("#[cfg_attr(coverage_nightly, coverage(off))]", false),
        ("    // #[cfg(coverage)]", false),
    ] {
        assert_eq!(tests_cfg(source, "coverage"), tests, "{source}");
    }
}
