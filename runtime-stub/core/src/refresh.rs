//! How a macro makes sure that the device code fits the rustc that it runs in.
//!
//! Cargo recompiles a crate for reasons that it does not run build scripts for, above all other features in a
//! dependency, and a build script cannot see all that rustc will be given. So the build helper leaves a [`Replay`],
//! which the macros run, with rustc's [`options`](crate::rustc::options), unless they find the [`occasion`] that it names.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// In a replay, this variable holds the package's real `OUT_DIR`.
pub const VARIABLE: &str = "APTUS_REPLAY_FOR";

/// In a replay, this variable holds the [`file_name`](crate::index::file_name) of the crate that asks.
pub const CRATE_VARIABLE: &str = "APTUS_REPLAY_CRATE";

/// The name of the file, beside those of the [index](crate::index).
pub const FILE: &str = "replay";

/// The Cargo process that this one runs under, on a system that shows it.
#[derive(Debug)]
pub struct CargoProcess {
    /// Its folder in `/proc`.
    pub folder: PathBuf,
    /// Its id and the time that it started.
    identity: String,
}

impl CargoProcess {
    /// The nearest ancestor that runs the program `cargo`.
    pub fn find(cargo: &Path) -> Option<Self> {
        let cargo = cargo.canonicalize().ok()?;
        let mut id = "self".to_owned();
        loop {
            let folder = Path::new("/proc").join(&id);
            let stat = fs::read_to_string(folder.join("stat")).ok()?;
            // The fields after the program's name, which may hold anything.
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let (parent, start) = (fields.get(1)?, fields.get(19)?);
            if folder
                .join("exe")
                .read_link()
                .is_ok_and(|program| program == cargo)
            {
                return Some(Self {
                    folder,
                    identity: format!("{id} {start}"),
                });
            }
            id = (*parent).to_owned();
        }
    }
}

/// Tells one run of the program `cargo`, with one set of [`cfgs`](crate::rustc::cfgs), from all others.
pub fn occasion(cargo: &Path, cfgs: &BTreeSet<String>) -> Option<String> {
    Some(format!("{} {cfgs:?}", CargoProcess::find(cargo)?.identity))
}

/// A way to run a build script as Cargo did.
#[derive(Debug, PartialEq, Eq)]
pub struct Replay {
    /// The [`occasion`] on which the device code is known to fit. Empty if there is none.
    pub occasion: String,
    /// The build script.
    pub program: String,
    /// The variables that Cargo gives a build script and not rustc, and [`VARIABLE`].
    pub variables: Vec<(String, String)>,
}

impl Replay {
    /// The content of [`FILE`].
    pub fn to_text(&self) -> String {
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| format!("\0{name}={value}"));
        format!(
            "{}\0{}{}",
            self.occasion,
            self.program,
            variables.collect::<String>()
        )
    }

    /// The inverse of [`to_text`](Self::to_text).
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('\0');
        let (occasion, program) = (fields.next()?.to_owned(), fields.next()?.to_owned());
        let variables = fields.filter_map(|field| field.split_once('='));
        let variables = variables
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        Some(Self {
            occasion,
            program,
            variables,
        })
    }
}
