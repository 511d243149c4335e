//! Brings the device code up to date if Cargo did not. [`aptus_core::refresh`] says why.

use aptus_core::index;
use aptus_core::refresh::{self, CargoProcess, Replay};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{env, fs};

/// What rustc is given and a build script is not. The jobserver's descriptors do not outlive rustc's `exec`.
const NOT_FOR_SCRIPTS: &[&str] = &[
    index::VARIABLE,
    "CARGO_BIN_NAME",
    "CARGO_CRATE_NAME",
    "CARGO_MAKEFLAGS",
    "CARGO_PRIMARY_PACKAGE",
    "CARGO_TARGET_TMPDIR",
    "MAKEFLAGS",
    "MFLAGS",
];

/// What the build script said, if it had to run and failed. `folder` holds the package's index.
pub(crate) fn failure(folder: &Path) -> Option<&'static str> {
    static FAILURE: OnceLock<Option<String>> = OnceLock::new();
    FAILURE.get_or_init(|| replay(folder)).as_deref()
}

fn replay(folder: &Path) -> Option<String> {
    let replay = Replay::parse(&fs::read_to_string(folder.join(refresh::FILE)).ok()?)?;
    // An editor expands macros under no Cargo at all.
    let cargo = CargoProcess::find(env::var_os("CARGO")?.as_ref())?;
    // A target directory that was copied here still names its old place.
    let (_, out_dir) = replay
        .variables
        .iter()
        .find(|(name, _)| name == refresh::VARIABLE)?;
    if cargo.identity == replay.cargo || !folder.starts_with(out_dir) {
        return None;
    }
    let mut script = Command::new(&replay.program);
    for name in NOT_FOR_SCRIPTS {
        script.env_remove(name);
    }
    script
        .current_dir(env::var_os("CARGO_MANIFEST_DIR")?)
        .envs(replay.variables)
        .stdout(Stdio::null());
    match script.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Some(format!("cannot start `{}`: {error}", replay.program)),
    }
}
