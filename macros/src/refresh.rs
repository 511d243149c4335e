//! Runs the build script again if the device code may not fit this rustc. [`aptus_core::refresh`] says why.

use crate::invocation::OPTIONS;
use aptus_core::refresh::{self, Replay};
use aptus_core::{index, rustc};
use std::path::{Path, PathBuf};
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

/// What the build script said, if it had to run and failed. `index` is the crate's file, or would be.
pub(crate) fn failure(index: impl FnOnce() -> Option<PathBuf>) -> Option<&'static str> {
    static FAILURE: OnceLock<Option<String>> = OnceLock::new();
    FAILURE.get_or_init(|| replay(&index()?)).as_deref()
}

fn replay(index: &Path) -> Option<String> {
    // An editor expands macros in no rustc at all.
    rustc::values(&OPTIONS, "--crate-name").next()?;
    let replay = Replay::parse(&fs::read_to_string(index.with_file_name(refresh::FILE)).ok()?)?;
    let occasion = refresh::occasion(env::var_os("CARGO")?.as_ref(), &rustc::cfgs(&OPTIONS));
    // A target directory that was copied here still names its old place.
    let (_, out_dir) = replay
        .variables
        .iter()
        .find(|(name, _)| name == refresh::VARIABLE)?;
    if occasion == Some(replay.occasion) || !index.starts_with(out_dir) {
        return None;
    }
    let mut script = Command::new(&replay.program);
    for name in NOT_FOR_SCRIPTS {
        script.env_remove(name);
    }
    script
        .current_dir(env::var_os("CARGO_MANIFEST_DIR")?)
        .args(&*OPTIONS)
        .envs(replay.variables)
        .env(refresh::CRATE_VARIABLE, index.file_name()?)
        .stdout(Stdio::null());
    match script.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Some(format!("cannot start `{}`: {error}", replay.program)),
    }
}
