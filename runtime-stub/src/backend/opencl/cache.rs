//! Keeps what a driver compiled on disk, for later processes.
//!
//! A file holds a checksum of its key and its binary, and then the binary. It appears whole, by a
//! rename, so processes need no lock. Whatever fails here only costs a compilation.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Beyond this many bytes, the oldest files are removed.
const CAPACITY: u64 = 512 << 20;

const EXTENSIONS: [&str; 2] = ["clbin", "cldraft"];

/// The place of one binary.
pub(super) struct Entry {
    path: PathBuf,
    key: String,
}

/// Another release of Rust may hash differently, and then only misses the cache.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Entry {
    /// `key` is all that the binary depends on.
    pub(super) fn new(folder: &Path, key: String) -> Self {
        let path = folder.join(format!("{:016x}.{}", hash(&key), EXTENSIONS[0]));
        Self { path, key }
    }

    fn checksum(&self, binary: &[u8]) -> [u8; 8] {
        hash((&self.key, binary)).to_le_bytes()
    }

    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let content = fs::read(&self.path).ok()?;
        let (checksum, binary) = content.split_first_chunk()?;
        (*checksum == self.checksum(binary)).then(|| binary.to_vec())
    }

    pub(super) fn write(&self, binary: &[u8]) {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let folder = self.path.parent().expect("the file is in a folder");
        let (process, number) = (std::process::id(), DRAFTS.fetch_add(1, Relaxed));
        let draft = self
            .path
            .with_extension(format!("{process}.{number}.{}", EXTENSIONS[1]));
        let written = fs::create_dir_all(folder)
            .and_then(|()| fs::write(&draft, [&self.checksum(binary), binary].concat()))
            .and_then(|()| fs::rename(&draft, &self.path));
        if written.is_err() {
            let _ = fs::remove_file(draft);
        }
        // Listing a full folder takes milliseconds, so a process does it only now and then.
        if number % 64 == 0 {
            trim(folder, CAPACITY);
        }
    }
}

fn trim(folder: &Path, capacity: u64) {
    let describe = |entry: fs::DirEntry| {
        let (path, metadata) = (entry.path(), entry.metadata().ok()?);
        let is_ours = EXTENSIONS.contains(&path.extension()?.to_str()?);
        is_ours.then_some((metadata.modified().ok()?, metadata.len(), path))
    };
    let mut files: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(describe)
        .collect();
    files.sort();
    let mut kept = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        kept += bytes;
        if kept > capacity {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, SystemTime};

    #[test]
    fn only_a_whole_file_for_the_same_key_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let [entry, other] =
            ["one", "other"].map(|key| Entry::new(&folder.path().join("new"), key.to_owned()));
        assert_eq!(entry.read(), None);
        entry.write(b"binary");
        assert_eq!(entry.read().unwrap(), b"binary");

        let whole = fs::read(&entry.path).unwrap();
        fs::write(&other.path, &whole).unwrap();
        assert_eq!(other.read(), None);
        for len in 0..whole.len() {
            fs::write(&entry.path, &whole[..len]).unwrap();
            assert_eq!(entry.read(), None);
        }
    }

    #[test]
    fn trimming_keeps_the_newest_and_the_files_of_others() {
        let folder = tempfile::tempdir().unwrap();
        let names = ["notes.txt", "old.clbin", "left.cldraft", "new.clbin"];
        for (name, second) in names.into_iter().zip(1..) {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
                .unwrap();
        }
        trim(folder.path(), 15);
        assert_eq!(
            names.map(|name| folder.path().join(name).exists()),
            [true, false, false, true]
        );
    }
}
