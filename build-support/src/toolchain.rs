//! The parts of the user's Rust toolchain that the compiler needs.

use crate::environment::{self, Script};
use crate::error::{ErrorKind, Result};
use crate::llvm::Llvm;
use crate::process::Tool;
use crate::{files, inputs};
use std::path::{Path, PathBuf};

/// The smallest real LLVM library is far larger. The linker script beside it is a few bytes.
const LEAST_LIBRARY_SIZE: u64 = 4096;

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Toolchain {
    /// What `rustc -vV` prints.
    pub(crate) version: String,
    sysroot: PathBuf,
    /// The standard library for the Cargo target.
    pub(crate) libraries: PathBuf,
}

impl Toolchain {
    pub(crate) fn find(script: &Script) -> Result<Self> {
        let rustc = |arguments: &[&str]| Tool::new(&script.rustc).args(arguments).text();
        let text = rustc(&[
            "--print=sysroot",
            "--print=target-libdir",
            "--target",
            &script.triple,
        ])?;
        let mut lines = text.lines().map(PathBuf::from);
        let (sysroot, libraries) = (lines.next().zip(lines.next()))
            .ok_or_else(|| ErrorKind::Tool.with("rustc did not print its sysroot"))?;
        Ok(Self {
            version: rustc(&["-vV"])?,
            sysroot,
            libraries,
        })
    }

    pub(crate) fn load_llvm(&self) -> Result<Llvm> {
        let named = environment::setting("APTUS_LLVM").map(PathBuf::from);
        let folder = self.sysroot.join("lib");
        // The toolchain's own library is the one that wrote the bitcode.
        let oldest = named
            .as_ref()
            .and_then(|_| self.llvm_version())
            .unwrap_or(0);
        let problem = match named.or_else(|| llvm_in(&folder)) {
            None => format!(
                "this Rust toolchain has no LLVM library in `{}`",
                folder.display()
            ),
            Some(path) => match Llvm::load(&path) {
                Ok(llvm) if llvm.version() >= oldest => return Ok(llvm),
                Ok(llvm) => format!(
                    "`{}` is LLVM {}, which cannot read what this rustc writes with LLVM {oldest}",
                    path.display(),
                    llvm.version()
                ),
                Err(error) => format!("cannot load the LLVM library `{}`: {error}", path.display()),
            },
        };
        Err(ErrorKind::Tool.with(format_args!(
            "{problem}\n\
             help: use rustup's toolchain for x86_64-unknown-linux-gnu, which has one\n\
             help: or set `APTUS_LLVM` to a shared libLLVM of the version that `rustc -vV` prints\n\
             help: or run `cargo aptus archive` on a machine that has one, and give the archive to `Build::prebuilt`"
        )))
    }

    /// The major version of the LLVM in rustc.
    fn llvm_version(&self) -> Option<u32> {
        let about = Tool::new(self.sysroot.join("bin/rustc"))
            .arg("-vV")
            .text()
            .ok()?;
        let (_, version) = about.split_once("LLVM version: ")?;
        version.split('.').next()?.parse().ok()
    }
}

pub(crate) fn llvm_in(folder: &Path) -> Option<PathBuf> {
    let libraries = files::list(folder).into_iter().filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libLLVM")
            && (name.contains(".so") || name.ends_with(".dylib"))
            && inputs::Stamp::of(path).is_some_and(|stamp| stamp.size > LEAST_LIBRARY_SIZE)
    });
    // A prefix shared with other packages may hold another LLVM beside Rust's.
    libraries.max_by_key(|path| {
        path.file_name()
            .is_some_and(|name| name.to_string_lossy().contains("rust"))
    })
}
