//! Every read of the environment.

use crate::error::{ErrorKind, Result};
use crate::inputs::{self, Input};
use aptus_core::{index, refresh};
use std::env;
use std::ffi::OsString;
use std::hash::Hash;
use std::path::PathBuf;

/// Set for the processes of the device pass, in which the build helper compiles nothing.
pub(crate) const IN_DEVICE_PASS: &str = "APTUS_IN_DEVICE_PASS";

/// A variable that users set, and whose change repeats the build. A blank one counts as unset.
pub(crate) fn setting(name: &str) -> Option<OsString> {
    inputs::note(Input::Variable(name.to_owned()));
    unwatched(name).filter(|value| !value.to_string_lossy().trim().is_empty())
}

pub(crate) fn text_setting(name: &str) -> Option<String> {
    setting(name).map(|value| value.to_string_lossy().trim().to_owned())
}

pub(crate) fn unwatched(name: &str) -> Option<OsString> {
    env::var_os(name)
}

/// The folders of `PATH`. Shells and editors differ in it, so a change repeats no build.
pub(crate) fn search_path() -> Vec<PathBuf> {
    env::split_paths(&unwatched("PATH").unwrap_or_default()).collect()
}

fn names_with(prefixes: &[&str]) -> impl Iterator<Item = String> {
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

/// The variables that describe this package to its build script, and would mislead those of others.
pub(crate) fn package_variables() -> impl Iterator<Item = String> {
    names_with(&[
        "CARGO_CFG_",
        "CARGO_FEATURE_",
        "CARGO_CRATE_NAME",
        "CARGO_MANIFEST_",
        "CARGO_PKG_",
        "CARGO_PRIMARY_PACKAGE",
        "DEP_",
        "OUT_DIR",
        index::VARIABLE,
        refresh::CRATE_VARIABLE,
        refresh::VARIABLE,
    ])
}

/// The variables that Cargo sets for a build script, and not for rustc.
pub(crate) fn script_variables() -> impl Iterator<Item = (String, String)> {
    let named = [
        "CARGO_ENCODED_RUSTFLAGS",
        "CARGO_MANIFEST_LINKS",
        "DEBUG",
        "HOST",
        "NUM_JOBS",
        "OPT_LEVEL",
        "PROFILE",
        "RUSTC",
        "RUSTC_LINKER",
        "RUSTDOC",
        "TARGET",
    ];
    let names =
        names_with(&["CARGO_CFG_", "CARGO_FEATURE_", "DEP_"]).chain(named.map(String::from));
    names.filter_map(|name| Some((name.clone(), env::var(name).ok()?)))
}

/// Who started the build script.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Run {
    Cargo,
    /// The device pass, which wants all but the kernels.
    DevicePass,
    /// A macro, which wants only the kernels of its crate.
    Replay(HostRustc),
}

/// The run of rustc in which a macro has started a replay.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct HostRustc {
    /// The name of its crate's index.
    pub(crate) key: String,
    /// As [`aptus_core::rustc::options`] spells them.
    pub(crate) options: Vec<String>,
}

/// What Cargo tells a build script.
#[derive(Debug)]
pub(crate) struct Script {
    pub(crate) run: Run,
    pub(crate) executable: PathBuf,
    pub(crate) package: String,
    pub(crate) version: String,
    pub(crate) manifest_dir: PathBuf,
    pub(crate) out_dir: PathBuf,
    pub(crate) features: Vec<String>,
    pub(crate) triple: String,
    pub(crate) rustflags: Vec<String>,
    pub(crate) cargo: PathBuf,
    pub(crate) rustc: PathBuf,
}

impl Script {
    pub(crate) fn read() -> Result<Self> {
        let list = |name, separator| -> Result<Vec<String>> {
            let text = from_cargo(name)?;
            Ok(text
                .split_terminator(separator)
                .map(str::to_owned)
                .collect())
        };
        let (run, out_dir) = match [IN_DEVICE_PASS, refresh::VARIABLE].map(unwatched) {
            [Some(_), _] => (Run::DevicePass, "OUT_DIR"),
            [None, None] => (Run::Cargo, "OUT_DIR"),
            [None, Some(_)] => {
                let host = HostRustc {
                    key: from_cargo(refresh::CRATE_VARIABLE)?,
                    options: env::args().skip(1).collect(),
                };
                (Run::Replay(host), refresh::VARIABLE)
            }
        };
        Ok(Self {
            run,
            out_dir: from_cargo(out_dir)?.into(),
            executable: env::current_exe().map_err(|error| ErrorKind::Io.with(error))?,
            package: from_cargo("CARGO_PKG_NAME")?,
            version: from_cargo("CARGO_PKG_VERSION")?,
            manifest_dir: from_cargo("CARGO_MANIFEST_DIR")?.into(),
            features: list("CARGO_CFG_FEATURE", ',')?,
            triple: from_cargo("TARGET")?,
            rustflags: list("CARGO_ENCODED_RUSTFLAGS", '\x1f')?,
            cargo: from_cargo("CARGO")?.into(),
            rustc: from_cargo("RUSTC")?.into(),
        })
    }

    /// There is one in a replay.
    pub(crate) fn host_rustc(&self) -> Option<&HostRustc> {
        match &self.run {
            Run::Replay(host) => Some(host),
            _ => None,
        }
    }

    /// What can change between two runs that have one `OUT_DIR`.
    pub(crate) fn key(&self) -> impl Hash {
        (
            &self.manifest_dir,
            &self.out_dir,
            &self.rustflags,
            &self.rustc,
        )
    }

    /// The folder for everything that the build helper makes for this package.
    pub(crate) fn work_dir(&self) -> PathBuf {
        self.out_dir.join("aptus")
    }

    /// The folder that [`index::VARIABLE`] names.
    pub(crate) fn index_root(&self) -> PathBuf {
        self.work_dir().join("index")
    }

    /// The folder for what this package's macros read.
    pub(crate) fn index_dir(&self) -> PathBuf {
        self.index_root().join(&self.package)
    }
}

pub(crate) fn from_cargo(name: &str) -> Result<String> {
    env::var(name).map_err(|error| {
        ErrorKind::Configuration.with(format_args!(
            "cannot read `{name}`, which Cargo sets for a build.rs: {error}"
        ))
    })
}

/// The most threads that Cargo wants a build script to use.
pub(crate) fn jobs() -> usize {
    (from_cargo("NUM_JOBS").ok())
        .and_then(|jobs| jobs.parse().ok())
        .unwrap_or(1)
}

pub(crate) fn jobserver() -> Option<jobserver::Client> {
    static CLIENT: std::sync::OnceLock<Option<jobserver::Client>> = std::sync::OnceLock::new();
    // SAFETY: Cargo keeps open the descriptors that it names for a build script, a replay is named none, and the
    // client duplicates them.
    CLIENT
        .get_or_init(|| unsafe { jobserver::Client::from_env() })
        .clone()
}

/// The linker that the user chose for programs of this machine, if Cargo shows it.
pub(crate) fn host_linker() -> Option<String> {
    from_cargo("RUSTC_LINKER").ok().filter(|_| is_native())
}

fn is_native() -> bool {
    unwatched("HOST") == unwatched("TARGET")
}

pub(crate) fn is_native_gnu_linux() -> bool {
    cfg!(all(target_os = "linux", target_env = "gnu")) && is_native()
}

/// Whether a switch is set to anything but a word for "no".
pub(crate) fn is_on(name: &str) -> bool {
    text_setting(name)
        .is_some_and(|value| !["0", "false", "no", "off"].contains(&value.to_lowercase().as_str()))
}
