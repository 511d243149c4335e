//! The build helper's side of [`aptus_core::refresh`].

use crate::environment::{self, Script};
use crate::error::Result;
use crate::files;
use aptus_core::refresh::{self, Replay};
use std::collections::BTreeSet;
use std::fs::File;

/// Leaves the macros a way to run this build script again.
///
/// They have no need to in this run of Cargo, if their rustc has the `cfgs`.
pub(crate) fn record(script: &Script, cfgs: Option<BTreeSet<String>>) -> Result<()> {
    let occasion = cfgs.and_then(|cfgs| refresh::occasion(&script.cargo, &cfgs));
    // The rest of the user's script must not rewrite files that rustc is reading.
    let scratch = script.work_dir().join("replay-out");
    files::create_folder(&scratch)?;
    let folders = [("OUT_DIR", &scratch), (refresh::VARIABLE, &script.out_dir)];
    let folders = folders.map(|(name, folder)| (name.to_owned(), folder.display().to_string()));
    let replay = Replay {
        occasion: occasion.unwrap_or_default(),
        program: script.executable.display().to_string(),
        variables: environment::script_variables().chain(folders).collect(),
    };
    files::write(&script.index_dir().join(refresh::FILE), replay.to_text())
}

/// Waits for the replays that the package's other crates have started. The lock lasts as long as the file is open.
pub(crate) fn take_turn(script: &Script) -> Result<File> {
    let path = script.work_dir().join("lock");
    let file = File::create(&path).map_err(files::failed("create", &path))?;
    // SAFETY: the descriptor is open.
    #[cfg(unix)]
    if unsafe { libc::flock(std::os::fd::AsRawFd::as_raw_fd(&file), libc::LOCK_EX) } != 0 {
        return Err(files::failed("lock", &path)(std::io::Error::last_os_error()));
    }
    Ok(file)
}
