//! The static libraries that the build helper hands to Cargo.

use crate::bundle::{self, Bundle};
use crate::digest::Digest;
use crate::environment::{self, Script};
use crate::error::{ErrorKind, Result};
use crate::objects::{self, Contents};
use crate::process::Tool;
use crate::{files, inputs};
use aptus_core::host;
use aptus_core::index::Index;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

const UNSEEN_KERNEL: &str = "the device pass did not see it. If it is under `#[cfg(test)]` or `#[test]`, call \
    `.tests(true)` on `aptus_build::Build` in build.rs; otherwise remove the `cfg` that hides it when `aptus_device` is set";

pub(crate) struct Library {
    pub(crate) folder: PathBuf,
    pub(crate) name: String,
}

impl Library {
    pub(crate) fn path(&self) -> PathBuf {
        self.folder.join(format!("lib{}.a", self.name))
    }

    /// Its name stays when a replay changes its content, because Cargo has already been told.
    pub(crate) fn of_crate(script: &Script, key: &str) -> Self {
        let folder = script.work_dir().join(key).join("link");
        // The folder of a run of the script, which tells even two copies of a package apart.
        let run = script.out_dir.parent().and_then(Path::file_name);
        Self::new(&folder, Digest::of(&(run, key)))
    }

    /// Stands in with an empty library for code that only a replay may make.
    pub(crate) fn reserve(&self) -> Result<()> {
        match self.path().exists() {
            true => Ok(()),
            false => files::write(&self.path(), object::archive::MAGIC),
        }
    }

    /// The name must be unique, since Cargo shows rustc the folders of all packages at once.
    fn new(folder: &Path, digest: Digest) -> Self {
        Self {
            folder: folder.to_owned(),
            name: format!("aptus_{digest}"),
        }
    }

    /// `ar` writes in place, so it works in a folder of its own.
    fn create(&self, objects: &[Cow<[u8]>]) -> Result<()> {
        let members = self.folder.join("objects");
        files::remove(&members)?;
        files::create_folder(&members)?;
        let mut ar = Tool::archiver()?;
        ar.current_dir(&members).arg("cqs");
        // GNU ar would load each LTO plugin of the system, a whole LLVM among them. That takes ten times its own work.
        ar.args(environment::is_native_gnu_linux().then_some("--plugin=/dev/null"))
            .arg("draft.a");
        for (index, object) in objects.iter().enumerate() {
            let name = format!("aptus{index}.o");
            std::fs::write(members.join(&name), object)
                .map_err(files::failed("write in", &members))?;
            ar.arg(name);
        }
        ar.output()?;
        let draft = members.join("draft.a");
        std::fs::rename(draft, self.path()).map_err(files::failed("write", &self.path()))?;
        files::remove(&members)
    }
}

/// Puts a bundle in `library`, and returns its index.
pub(crate) fn link_bundle(bundle: &Bundle, library: &Library) -> Result<Index> {
    let layouts = (bundle.kernels.iter()).map(|kernel| {
        (
            kernel.id.as_str(),
            host::layout(kernel.rank, &kernel.params),
        )
    });
    if bundle.kernels.is_empty() {
        files::remove(&library.path())?;
        return Ok(Index::linked("", UNSEEN_KERNEL, layouts));
    }
    let (stamp, objects) = bundle::objects(bundle)?;
    inputs::remember(&library.folder.join("state.json"), &stamp, || {
        inputs::product(library.path());
        library.create(&objects)
    })?;
    Ok(Index::linked(&stamp, UNSEEN_KERNEL, layouts))
}

/// Checks the user's prebuilt files, and makes a library of each.
pub(crate) fn link_objects(
    paths: &[PathBuf],
    targets: &[String],
    folder: &Path,
) -> Result<Vec<Library>> {
    files::remove(folder)?;
    let mut contents = Contents::default();
    let mut libraries = Vec::new();
    for path in paths {
        inputs::source(path);
        let bytes = files::read(path)?;
        let library = Library::new(folder, Digest::of_bytes(&bytes));
        contents.add(path)?;
        if objects::is_library(&bytes) {
            files::write(&library.path(), bytes)?;
        } else if objects::is_object(&bytes) {
            library.create(&[bytes.into()])?;
        } else {
            let path = path.display();
            return Err(ErrorKind::Format.with(format_args!(
                "`{path}` is not an object file, a static library or an rlib"
            )));
        }
        libraries.push(library);
    }

    let problems: Vec<_> = contents
        .unaccompanied(targets)
        .iter()
        .map(ToString::to_string)
        .collect();
    if !problems.is_empty() {
        return Err(ErrorKind::Unaccompanied.with(problems.join("\nerror: ")));
    }
    Ok(libraries)
}
