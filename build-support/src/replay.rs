//! The build helper's side of [`aptus_core::refresh`].

use crate::environment::{self, Script};
use crate::error::Result;
use crate::files;
use aptus_core::refresh::{self, CargoProcess, Replay};
use std::fs::File;
use std::path::Path;

/// Leaves the macros a way to run this build script again. `folder` holds the package's index.
pub(crate) fn record(script: &Script, folder: &Path) -> Result<()> {
    let Some(cargo) = CargoProcess::find(&script.cargo) else {
        return Ok(());
    };
    // The rest of the user's script must not rewrite files that rustc is reading.
    let scratch = script.work_dir().join("replay-out");
    files::create_folder(&scratch)?;
    let folders = [("OUT_DIR", &scratch), (refresh::VARIABLE, &script.out_dir)];
    let folders = folders.map(|(name, folder)| (name.to_owned(), folder.display().to_string()));
    let replay = Replay {
        cargo: cargo.identity,
        program: script.executable.display().to_string(),
        variables: environment::script_variables().chain(folders).collect(),
    };
    files::write(&folder.join(refresh::FILE), replay.to_text())
}

/// Waits for the replays that the package's other crates have started. The lock lasts as long as the file is open.
pub(crate) fn take_turn(script: &Script) -> Result<File> {
    let path = script.work_dir().join("lock");
    let file = File::create(&path).map_err(files::failed("create", &path))?;
    // SAFETY: the descriptor is open.
    #[cfg(target_os = "linux")]
    if unsafe { libc::flock(std::os::fd::AsRawFd::as_raw_fd(&file), libc::LOCK_EX) } != 0 {
        return Err(files::failed("lock", &path)(std::io::Error::last_os_error()));
    }
    Ok(file)
}
