//! Joins the PTX of kernels into one image, and assembles it.

use super::narrow_stores::narrow_before_storing;
use crate::backend::{Piece, needed};
use crate::error::Error;
use crate::options::Options;
use aptus_system::Tool;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

/// The oldest PTX that takes 32 KiB of parameters, and LLVM's name for it. Drivers from 530 read it.
const PTX_VERSION: &str = "8.1";
pub(super) const PTX_FEATURE: &str = "+ptx81";

/// What follows the directives that open LLVM's output.
pub(super) fn body(ptx: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(ptx);
    let (_, body) = (text.split_once(".address_size 64\n")).expect("PTX states its address size");
    let lines = body.split_inclusive('\n');
    let lines =
        lines.map(|line| narrow_before_storing(line).map_or(Cow::Borrowed(line), Cow::Owned));
    lines.collect::<String>().into_bytes()
}

pub(super) fn join(capability: u16, pieces: &[&Piece]) -> Vec<u8> {
    let header = format!(".version {PTX_VERSION}\n.target sm_{capability}\n.address_size 64\n");
    let bodies = pieces.iter().flat_map(|piece| piece.bytes.iter().copied());
    header.bytes().chain(bodies).collect()
}

/// NVIDIA's assembler, set up for one compute capability.
pub(super) struct Ptxas {
    program: PathBuf,
    capability: u16,
    scratch: PathBuf,
}

impl Ptxas {
    pub(super) fn new(options: &Options, capability: u16) -> Result<Self, Error> {
        Ok(Self {
            program: needed(&options.tools.ptxas, "ptxas")?.path,
            capability,
            scratch: options.cache.clone(),
        })
    }

    /// Makes a cubin. `name` keeps its files apart from those of other images.
    pub(super) fn assemble(&self, ptx: &[u8], name: &str) -> Result<Vec<u8>, Error> {
        let file = |extension| {
            self.scratch
                .join(format!("{name}.sm_{}.{extension}", self.capability))
        };
        let (input, output) = (file("ptx"), file("cubin"));
        let failed = |path: &Path, error| Error::Failed(format!("{}: {error}", path.display()));
        std::fs::write(&input, ptx).map_err(|error| failed(&input, error))?;
        Tool::new(&self.program)
            .arg(format!("--gpu-name=sm_{}", self.capability))
            .arg("--output-file")
            .arg(&output)
            .arg(&input)
            .output()
            .map_err(|error| Error::Failed(error.to_string()))?;
        let cubin = std::fs::read(&output).map_err(|error| failed(&output, error))?;
        for path in [input, output] {
            std::fs::remove_file(&path).map_err(|error| failed(&path, error))?;
        }
        Ok(cubin)
    }
}
