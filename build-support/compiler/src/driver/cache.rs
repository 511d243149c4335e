//! Compiled code, kept between builds under a digest of all that it was made from.
//!
//! An entry is one file: a checksum, a value, the lengths of the blobs, and the blobs.
//! An entry that is missing or damaged is made again.

use crate::error::Error;
use aptus_core::stored::Stored;
use aptus_system::{Digest, files};
use std::collections::BTreeSet;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const EXTENSION: &str = "code";
/// That of the list of the entries that one user of the cache needs.
const LIST_EXTENSION: &str = "used";

pub(super) struct Cache {
    folder: PathBuf,
    /// Stands for the compiler, its tools and the math library.
    toolkit: Digest,
    used: Mutex<BTreeSet<String>>,
    /// Whether every entry counts as missing, so that all passes run.
    pub(super) is_write_only: bool,
}

impl Cache {
    /// Entries outlive no change to `settings`, or to one of the files `tools`.
    pub(super) fn open<'a>(
        folder: &Path,
        settings: impl Hash,
        tools: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, Error> {
        files::create_folder(folder)?;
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
            is_write_only: false,
        })
    }

    /// A cache in the folder `name` of this one, whose entries depend on more settings and files.
    pub(super) fn inner<'a>(
        &self,
        name: &str,
        settings: impl Hash,
        files: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, Error> {
        Ok(Self {
            is_write_only: self.is_write_only,
            ..Self::open(&self.folder.join(name), (self.toolkit, settings), files)?
        })
    }

    /// The file of an entry, which this build is thereby using.
    fn path(&self, key: &impl Hash) -> PathBuf {
        let name = format!("{}.{EXTENSION}", Digest::of(&(self.toolkit, key)));
        let path = self.folder.join(&name);
        self.used
            .lock()
            .expect("no holder of the lock panics")
            .insert(name);
        path
    }

    pub(super) fn get<T: Stored>(&self, key: &impl Hash) -> Option<(T, Vec<Vec<u8>>)> {
        let file = files::read_checked(&self.path(key)).filter(|_| !self.is_write_only)?;
        let mut rest = &file[..];
        let (value, lengths) = <(T, Vec<usize>)>::read(&mut rest)?;
        let blobs = lengths
            .into_iter()
            .map(|len| rest.split_off(..len).map(<[u8]>::to_vec));
        Some((value, blobs.collect::<Option<_>>()?)).filter(|_| rest.is_empty())
    }

    pub(super) fn put(
        &self,
        key: &impl Hash,
        value: &impl Stored,
        blobs: &[&[u8]],
    ) -> Result<(), Error> {
        let lengths: Vec<_> = blobs.iter().map(|blob| blob.len()).collect();
        let mut file = value.to_bytes();
        lengths.write(&mut file);
        blobs.iter().for_each(|blob| file.extend_from_slice(blob));
        Ok(files::write_checked(&self.path(key), &file)?)
    }

    /// Removes the entries that neither this build of `user` nor the last build of any other has used.
    pub(super) fn prune(self, user: &str) -> Result<(), Error> {
        let used = self
            .used
            .into_inner()
            .expect("no holder of the lock panics");
        files::save(&self.folder.join(format!("{user}.{LIST_EXTENSION}")), &used)?;
        let all = files::list(&self.folder);
        let with = |extension: &'static str| {
            all.iter()
                .filter(move |file| file.extension() == Some(extension.as_ref()))
        };
        let lists = with(LIST_EXTENSION).filter_map(|list| files::load::<Vec<String>>(list));
        let kept: BTreeSet<_> = lists.flatten().map(|name| self.folder.join(name)).collect();
        (with(EXTENSION).filter(|&entry| !kept.contains(entry)))
            .try_for_each(|entry| Ok(files::remove(entry)?))
    }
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
        assert!(cache.put(&"key", &7u8, &[b"ab\n", b"", b"c"]).is_ok());
        assert_eq!(
            cache.get(&"key"),
            Some((7u8, vec![b"ab\n".to_vec(), Vec::new(), b"c".to_vec()]))
        );
        assert_eq!(open(2).get::<u8>(&"key"), None);

        let (path, whole) = (cache.path(&"key"), fs::read(cache.path(&"key")).unwrap());
        for len in 0..whole.len() {
            fs::write(&path, &whole[..len]).unwrap();
            assert_eq!(cache.get::<u8>(&"key"), None);
            let mut changed = whole.clone();
            changed[len] ^= 1;
            fs::write(&path, changed).unwrap();
            assert_eq!(cache.get::<u8>(&"key"), None);
        }
        assert!(cache.prune("library").is_ok() && open(1).prune("tests").is_ok() && path.exists());
        assert!(open(1).prune("library").is_ok() && !path.exists());
        fs::remove_dir_all(folder).unwrap();
    }
}
