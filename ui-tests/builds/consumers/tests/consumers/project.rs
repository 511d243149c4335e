//! A user's project on disk.

use crate::run::Run;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, ThreadId};

pub const HOST: &str = if cfg!(target_arch = "aarch64") {
    "aarch64-unknown-linux-gnu"
} else {
    "x86_64-unknown-linux-gnu"
};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(3)
        .unwrap()
}

pub fn shared_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("consumers-target")
}

/// Items, a kernel `answer` that computes `value`, and a function `launch` that gives its result once it has
/// checked that the host's is the same.
pub fn kernel(items: &str, value: &str) -> String {
    format!(
        "use aptus::prelude::*;
{items}
fn value() -> u32 {{ {value} }}
#[kernel]
pub fn answer(_: Item, out: &mut u32) {{ *out = value(); }}
pub fn launch() -> u32 {{
    let queue = Queue::new(&Device::cpu()).unwrap();
    let mut out = queue.buffer(&[0u32]).unwrap();
    answer::launch(&queue, 1, &mut out).unwrap();
    assert_eq!(out.to_vec().unwrap(), [value()], \"the device and the host disagree\");
    value()
}}
"
    )
}

/// A [`kernel`], and a `main` that prints its result.
pub fn program(items: &str, value: &str) -> String {
    kernel(items, value) + "fn main() { println!(\"{}\", launch()); }\n"
}

/// A build.rs that makes these calls on a `Build`.
pub fn build_script(calls: &str) -> String {
    format!("fn main() {{ aptus_build::Build::new(){calls}.compile(); }}\n")
}

/// The manifest of a package that has no use for aptus. `rest` starts inside `[package]`.
pub fn plain_manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n{rest}\n")
}

/// The manifest of a package with kernels. `rest` starts inside `[dependencies]`.
pub fn manifest(name: &str, rest: &str) -> String {
    let [runtime, helper] =
        ["runtime-stub", "build-support"].map(|folder| repository().join(folder));
    let dependencies = format!(
        "[build-dependencies]\naptus-build = {{ path = {helper:?}, version = '*' }}\n\
         [dependencies]\naptus = {{ path = {runtime:?}, version = '*' }}\n{rest}"
    );
    plain_manifest(name, &dependencies)
}

pub struct Project {
    /// That of its package too. Each is unique, since Cargo tells the packages in a target directory apart by name.
    pub name: String,
    pub root: PathBuf,
}

impl Project {
    /// A folder that holds only aptus's lock file, so that nothing has to be downloaded.
    pub fn empty(name: &str, root: PathBuf) -> Self {
        // Tests run side by side, so two in one folder would fail only now and then.
        static OWNERS: Mutex<BTreeMap<PathBuf, ThreadId>> = Mutex::new(BTreeMap::new());
        let test = thread::current().id();
        let owner = *OWNERS.lock().unwrap().entry(root.clone()).or_insert(test);
        assert_eq!(owner, test, "another test has a project in {root:?}");
        let _ = fs::remove_dir_all(&root);
        let project = Self {
            name: name.to_owned(),
            root,
        };
        project.write(
            "Cargo.lock",
            fs::read(repository().join("Cargo.lock")).unwrap(),
        );
        project
    }

    /// A package with the default build.rs and no source yet. `rest` is as for [`manifest`].
    pub fn new(name: &str, rest: &str) -> Self {
        let project = Self::empty(
            name,
            Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join("consumers")
                .join(name),
        );
        project.manifest(rest).build("");
        project
    }

    pub fn manifest(&self, rest: &str) -> &Self {
        let workspace = if rest.contains("[workspace]") {
            ""
        } else {
            "[workspace]"
        };
        self.write("Cargo.toml", manifest(&self.name, rest) + workspace)
    }

    pub fn build(&self, calls: &str) -> &Self {
        self.write("build.rs", build_script(calls))
    }

    pub fn main(&self, items: &str, value: &str) -> &Self {
        self.write("src/main.rs", program(items, value))
    }

    /// Adds a library with no kernels in the folder `name`. `rest` is as for [`plain_manifest`].
    pub fn library(&self, name: &str, rest: &str, source: &str) -> &Self {
        self.write(&format!("{name}/Cargo.toml"), plain_manifest(name, rest))
            .write(&format!("{name}/src/lib.rs"), source)
    }

    /// Adds a library with kernels in the folder `name`. `rest` is as for [`manifest`].
    pub fn kernel_library(&self, name: &str, rest: &str, source: &str) -> &Self {
        self.write(&format!("{name}/Cargo.toml"), manifest(name, rest))
            .write(&format!("{name}/build.rs"), build_script(""))
            .write(&format!("{name}/src/lib.rs"), source)
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn edit(&self, file: &str, from: &str, to: &str) -> &Self {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(from), "`{from}` is not in {file}");
        self.write(file, text.replace(from, to))
    }

    pub fn shell_script(&self, file: &str, body: &str) -> PathBuf {
        self.write(file, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(file), fs::Permissions::from_mode(0o755)).unwrap();
        self.path(file)
    }

    pub fn run(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Run {
        Run::new(program, arguments, &self.root)
    }

    /// Cargo with the project's own target directory.
    pub fn cold_cargo(&self, arguments: &str) -> Run {
        self.run(env!("CARGO"), arguments)
    }

    pub fn cargo(&self, arguments: &str) -> Run {
        self.cold_cargo(arguments)
            .env("CARGO_TARGET_DIR", shared_target())
    }

    /// `cargo aptus`
    pub fn aptus(&self, arguments: &str) -> Run {
        self.run(
            env!("CARGO_BIN_EXE_aptus-consumers"),
            &format!("aptus {arguments}"),
        )
        .env("CARGO", env!("CARGO"))
        .env("CARGO_TARGET_DIR", shared_target())
    }

    /// The program of a debug build.
    pub fn executable(&self) -> PathBuf {
        shared_target().join("debug").join(&self.name)
    }

    /// The images that a program stores, by their file names.
    pub fn images(&self, executable: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
        let folder = tempfile::tempdir().unwrap();
        self.aptus("inspect --extract")
            .arg(folder.path())
            .arg(executable)
            .succeeds();
        let images = files_in(folder.path());
        assert!(!images.is_empty());
        images
    }
}

/// Every file under `folder`, but none in a target directory, by its relative path.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), PathBuf::from(entry.file_name()));
        if path.is_file() {
            files.insert(name, fs::read(path).unwrap());
        } else if !path.join("CACHEDIR.TAG").exists() {
            files.extend(
                files_in(&path)
                    .into_iter()
                    .map(|(inner, content)| (name.join(inner), content)),
            );
        }
    }
    files
}
