//! Lends the host's build of `aptus-macros` to the device pass, which then builds neither it nor `syn`.
//!
//! The build helper depends on the macros, so they are complete before any build script runs.

use super::features::Tree;
use super::{DevicePass, outer};
use crate::digest::Digest;
use crate::error::Result;
use crate::{files, inputs};

const FILE_NAME: &str = aptus_macros::library_file_name!();

/// Starts the option that only `aptus` needs.
pub(super) const EXTERN_OPTION: &str = "--extern=aptus_macros=";

impl DevicePass<'_> {
    /// The flags that put the macros in place of `aptus`'s dependency on them. With none, Cargo builds them again.
    pub(super) fn lend_macros(&self, tree: &Tree) -> Result<Vec<String>> {
        let ours = |package: &String| {
            package.split(' ').nth(1) == Some(concat!("v", env!("CARGO_PKG_VERSION")))
        };
        let fits = tree
            .keys()
            .filter(|package| package.starts_with("aptus "))
            .all(ours);
        let built = outer::build_dir(&self.script.executable)
            .map(|build| build.with_file_name("deps").join(FILE_NAME));
        let Some((stat, built)) = built
            .filter(|_| fits)
            .and_then(|file| Some((inputs::stat(&file)?, file)))
        else {
            return Ok(Vec::new());
        };
        // Cargo knows nothing of the file, but builds anew for other flags.
        let folder = self
            .nested_dir()
            .join(format!("macros-{}", Digest::of(&(FILE_NAME, stat))));
        let lent = folder.join(FILE_NAME);
        if !lent.exists() {
            files::write(&lent, files::read(&built)?)?;
        }
        Ok(vec![
            "--cfg=aptus_has_macros".to_owned(),
            format!("{EXTERN_OPTION}{}", lent.display()),
            format!("-Ldependency={}", folder.display()),
        ])
    }
}
