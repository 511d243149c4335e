//! The other processes of the build, on a system that shows them in `/proc`.

use aptus_system::files;
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A process, as its folder in `/proc`.
struct Process(PathBuf);

impl Process {
    fn all() -> impl Iterator<Item = Self> {
        files::list(Path::new("/proc")).into_iter().map(Self)
    }

    fn parent(&self) -> Option<Self> {
        let status = fs::read_to_string(self.0.join("status")).ok()?;
        let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Some(Self(self.0.with_file_name(id.trim())))
    }

    fn strings(&self, file: &str) -> Vec<String> {
        let bytes = fs::read(self.0.join(file)).unwrap_or_default();
        Vec::from_iter(
            String::from_utf8_lossy(&bytes)
                .split_terminator('\0')
                .map(str::to_owned),
        )
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = |entry: &String| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        self.strings("environ").iter().find_map(value)
    }

    fn link(&self, name: &str) -> Option<PathBuf> {
        self.0.join(name).read_link().ok()
    }
}

/// The arguments and the folder of the program `cargo` that is building the package with this `out_dir`.
pub(super) fn cargo_of(cargo: &Path, out_dir: &Path) -> Option<(Vec<String>, PathBuf)> {
    let cargo = cargo.canonicalize().ok()?;
    // A wrapper such as sccache starts rustc from a server. Its client stays under Cargo, with the same variables.
    let clients = std::iter::once_with(Process::all).flatten();
    let clients = clients.filter(|client| {
        (client.variable("OUT_DIR")).is_some_and(|folder| out_dir == Path::new(&folder))
    });
    let found = (std::iter::once(Process("/proc/self".into())).chain(clients))
        .flat_map(|start| std::iter::successors(Some(start), Process::parent))
        .find(|process| process.link("exe").as_ref() == Some(&cargo))?;
    Some((
        found.strings("cmdline").into_iter().skip(1).collect(),
        found.link("cwd")?,
    ))
}

/// The names of the packages for which some Cargo is running a program just now, if that can be seen.
pub(super) fn packages_being_built() -> Option<HashSet<String>> {
    let names =
        HashSet::from_iter(Process::all().filter_map(|process| process.variable("CARGO_PKG_NAME")));
    // This process is one of them.
    (!names.is_empty()).then_some(names)
}
