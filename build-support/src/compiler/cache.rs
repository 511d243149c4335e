//! Compiled code, kept between builds under a digest of all that it was made from.
//!
//! An entry is one file: a line of JSON, then the blobs whose lengths that line gives.
//! An entry that is missing or damaged is made again.

use super::Failure;
use crate::digest::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const EXTENSION: &str = "code";

pub(super) struct Cache {
    folder: PathBuf,
    /// Stands for the compiler, its tools and the math library.
    toolkit: Digest,
    used: Mutex<HashSet<OsString>>,
}

impl Cache {
    /// Entries outlive no change to `settings`, or to one of the files `tools`.
    pub(super) fn open<'a>(
        folder: &Path,
        settings: impl Hash,
        tools: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, Failure> {
        fs::create_dir_all(folder).map_err(|error| unwritable(folder, error))?;
        let stamp = |tool| {
            fs::metadata(tool)
                .ok()
                .map(|file| (file.len(), file.modified().ok()))
        };
        let toolkit = Digest::of(&(settings, tools.map(stamp).collect::<Vec<_>>()));
        Ok(Self {
            folder: folder.to_owned(),
            toolkit,
            used: Mutex::default(),
        })
    }

    /// The file of an entry, which this build is thereby using.
    fn path(&self, key: &impl Hash) -> PathBuf {
        let name = format!("{}.{EXTENSION}", Digest::of(&(self.toolkit, key)));
        let path = self.folder.join(&name);
        self.used
            .lock()
            .expect("no holder of the lock panics")
            .insert(name.into());
        path
    }

    pub(super) fn get<T: DeserializeOwned>(&self, key: &impl Hash) -> Option<(T, Vec<Vec<u8>>)> {
        let file = fs::read(self.path(key)).ok()?;
        let (line, mut rest) = file.split_at(file.iter().position(|&byte| byte == b'\n')? + 1);
        let (value, lengths): (T, Vec<usize>) = serde_json::from_slice(line).ok()?;
        let blobs = lengths
            .into_iter()
            .map(|len| rest.split_off(..len).map(<[u8]>::to_vec));
        Some((value, blobs.collect::<Option<_>>()?)).filter(|_| rest.is_empty())
    }

    pub(super) fn put(
        &self,
        key: &impl Hash,
        value: &impl Serialize,
        blobs: &[&[u8]],
    ) -> Result<(), Failure> {
        let lengths: Vec<_> = blobs.iter().map(|blob| blob.len()).collect();
        let mut file = serde_json::to_vec(&(value, lengths)).expect("records are plain data");
        file.push(b'\n');
        blobs.iter().for_each(|blob| file.extend_from_slice(blob));
        let path = self.path(key);
        fs::write(&path, file).map_err(|error| unwritable(&path, error))
    }

    /// Removes the entries that this build did not use.
    pub(super) fn prune(self) {
        let used = self
            .used
            .into_inner()
            .expect("no holder of the lock panics");
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if path
                .extension()
                .is_some_and(|extension| extension == EXTENSION)
                && !used.contains(&entry.file_name())
            {
                // One that stays costs only space.
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn unwritable(path: &Path, error: std::io::Error) -> Failure {
    Failure::Failed(format!("cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_whole_or_absent() {
        let folder = std::env::temp_dir().join(format!("aptus-cache-{}", std::process::id()));
        let open = |settings| {
            Cache::open(&folder, settings, std::iter::empty())
                .ok()
                .unwrap()
        };
        let cache = open(1);
        assert!(cache.put(&"key", &7, &[b"ab\n", b"", b"c"]).is_ok());
        assert_eq!(
            cache.get(&"key"),
            Some((7, vec![b"ab\n".to_vec(), Vec::new(), b"c".to_vec()]))
        );
        assert_eq!(open(2).get::<u8>(&"key"), None);

        let (path, whole) = (cache.path(&"key"), fs::read(cache.path(&"key")).unwrap());
        for len in 0..whole.len() {
            fs::write(&path, &whole[..len]).unwrap();
            assert_eq!(cache.get::<u8>(&"key"), None);
        }
        open(1).prune();
        assert!(!path.exists());
        fs::remove_dir(folder).unwrap();
    }
}
