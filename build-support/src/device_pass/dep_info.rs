//! The `.d` files in which rustc lists what it read.

use crate::environment;
use crate::error::Result;
use crate::files;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct DepInfo {
    pub(super) files: Vec<PathBuf>,
    /// Each variable that `env!` or `option_env!` read, with its value.
    pub(super) variables: Vec<(String, Option<String>)>,
}

impl DepInfo {
    /// `base` is the folder that rustc ran in.
    pub(super) fn read(path: &Path, base: &Path) -> Result<Self> {
        let mut info = Self::default();
        for line in files::read_text(path)?.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                info.variables.push(match variable.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                    None => (variable.to_owned(), None),
                });
            } else if let Some(file) = line.strip_suffix(':') {
                info.files
                    .push(files::normalise(&base.join(file.replace("\\ ", " "))));
            }
        }
        Ok(info)
    }

    /// The one for a library that rustc has written.
    pub(super) fn beside(library: &Path) -> PathBuf {
        let stem = library.file_stem().unwrap_or_default().to_string_lossy();
        library.with_file_name(format!("{}.d", stem.strip_prefix("lib").unwrap_or(&stem)))
    }

    pub(super) fn watch_variables(&self) {
        for (name, _) in &self.variables {
            environment::setting(name);
        }
    }
}
