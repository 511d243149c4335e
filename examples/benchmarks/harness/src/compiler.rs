//! Compiles a peer's source once, and keeps the result in `peers/` beside the running program.

use crate::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

/// The declarations that every peer library includes as `peer.h`.
const HEADER: &str = include_str!("peer.h");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// For [`Peer::load`](crate::Peer::load).
    Library,
    Program,
}

/// A peer's compiler, with the flags that its users would give it.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// It is looked for on `PATH`, unless the variable of its name in capitals holds a path.
    pub program: &'static str,
    /// That of a source file.
    pub extension: &'static str,
    pub flags: Vec<String>,
    /// The further flags for a shared library.
    pub library_flags: &'static [&'static str],
}

impl Compiler {
    /// DPC++, ahead of time for the CPU. `APTUS_CPU_ISA` limits its instructions as it does those of aptus.
    pub fn dpcpp() -> Self {
        let limit: &[_] = match std::env::var("APTUS_CPU_ISA").as_deref() {
            Ok("avx2") => &["-Xs", "-march=avx2"],
            // It has nothing older.
            Ok("sse2") => &["-Xs", "-march=sse4.2"],
            _ => &[],
        };
        let flags = ["-fsycl", "-O2", "-fsycl-targets=spir64_x86_64"];
        Self {
            program: "icpx",
            extension: "cpp",
            flags: flags.iter().chain(limit).map(ToString::to_string).collect(),
            library_flags: &["-shared", "-fPIC"],
        }
    }

    /// nvcc, for a compute capability such as 90.
    pub fn nvcc(capability: u16) -> Self {
        Self {
            program: "nvcc",
            extension: "cu",
            flags: vec!["-O3".to_owned(), format!("-arch=sm_{capability}")],
            library_flags: &["-shared", "-Xcompiler=-fPIC"],
        }
    }

    /// The C++ compiler, for a host program that uses the OpenCL device with this name.
    pub fn opencl_host(device: &str) -> Self {
        let flags = [
            "-O2",
            "-std=c++17",
            // Intel's driver cannot load beside an older C++ library than its own.
            "-static-libstdc++",
            "-Wl,--no-as-needed",
            "-lOpenCL",
            &format!("-DDEVICE={device:?}"),
        ];
        Self {
            program: "c++",
            extension: "cpp",
            flags: flags.map(String::from).into(),
            library_flags: &["-shared", "-fPIC"],
        }
    }

    fn locate(&self) -> Option<PathBuf> {
        std::env::var_os(self.program.to_uppercase())
            .map(PathBuf::from)
            .or_else(|| {
                let path = std::env::var_os("PATH")?;
                std::env::split_paths(&path)
                    .map(|folder| folder.join(self.program))
                    .find(|file| file.is_file())
            })
    }

    fn output(&self, source: &str, product: Product) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        (HEADER, source, &self.flags, product).hash(&mut hasher);
        let folder = std::env::current_exe()?.with_file_name("peers");
        Ok(folder.join(format!("{}-{:016x}", self.program, hasher.finish())))
    }

    /// Whether the compiler is installed, or has left the product of `source` behind.
    pub fn can_build(&self, source: &str, product: Product) -> Result<bool> {
        Ok(self.locate().is_some() || self.output(source, product)?.is_file())
    }

    /// The file that `source` compiles to, or `None` if that needs the compiler and it is not installed.
    pub fn build(&self, source: &str, product: Product) -> Result<Option<PathBuf>> {
        let output = self.output(source, product)?;
        if output.is_file() {
            return Ok(Some(output));
        }
        let Some(program) = self.locate() else {
            return Ok(None);
        };
        eprintln!("compiling a peer with {}", program.display());
        let (input, partial) = (
            output.with_extension(self.extension),
            output.with_extension("partial"),
        );
        std::fs::create_dir_all(output.with_file_name(""))?;
        std::fs::write(output.with_file_name("peer.h"), HEADER)?;
        std::fs::write(&input, source)?;

        let mut command = Command::new(&program);
        command
            .args(&self.flags)
            .arg(&input)
            .arg("-o")
            .arg(&partial);
        if product == Product::Library {
            command.args(self.library_flags);
        }
        // The peer's run-time libraries lie beside its compiler.
        let libraries = program.with_file_name("../lib");
        command
            .arg("-L")
            .arg(&libraries)
            .args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(&libraries);
        let run = command
            .output()
            .map_err(|error| format!("cannot start {}: {error}", program.display()))?;
        if !run.status.success() {
            return Err(format!(
                "{command:?} failed:\n{}",
                String::from_utf8_lossy(&run.stderr)
            )
            .into());
        }
        std::fs::rename(partial, &output)?;
        Ok(Some(output))
    }
}
