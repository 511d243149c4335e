//! Joins the PTX of kernels into one image, and assembles it.

use crate::backend::{Piece, needed};
use crate::error::Error;
use crate::options::Options;
use aptus_llvm::Module;
use aptus_system::{Tool, files};
use std::path::PathBuf;

/// The oldest PTX that takes 32 KiB of parameters, and LLVM's name for it. Drivers from 530 read it.
const PTX_VERSION: &str = "8.1";
pub(super) const PTX_FEATURE: &str = "+ptx81";

/// Keeps the globals of one kernel apart from those of the others in its image.
pub(super) fn name_globals(module: &Module, symbol: &str) {
    for (index, global) in module.globals().into_iter().enumerate() {
        global.value().set_name(&format!("{symbol}_data{index}"));
    }
}

/// What follows the directives that open LLVM's output. An image has those only once.
pub(super) fn without_directives(ptx: &str) -> &str {
    let parts = ptx.split_once(".address_size 64\n");
    parts.expect("PTX states its address size").1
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
        let file = |extension| format!("{name}.sm_{}.{extension}", self.capability);
        let [input, output] = ["ptx", "cubin"].map(|it| self.scratch.join(file(it)));
        files::write(&input, ptx)?;
        Tool::new(&self.program)
            .arg(format!("--gpu-name=sm_{}", self.capability))
            .arg("--output-file")
            .arg(&output)
            .arg(&input)
            .output()?;
        let cubin = files::read(&output)?;
        files::remove(&input)?;
        files::remove(&output)?;
        Ok(cubin)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{group_kernel, ptx};
    use aptus_core::abi::ParamKind;

    #[test]
    fn an_image_has_its_directives_once_and_names_globals_after_their_kernel() {
        let ir = "@table = internal constant [2 x i32] [i32 3, i32 5]
            define void @aptus.kernel(ptr %p, i64 %len) {
              %element = getelementptr i32, ptr @table, i64 %len
              %x = load i32, ptr %element
              store i32 %x, ptr %p
              ret void
            }";
        let ptx = ptx(ir, &group_kernel(&[ParamKind::Scatter], None), 80).unwrap();
        assert!(ptx.starts_with(".version 8.1\n.target sm_80\n.address_size 64\n"));
        assert_eq!(ptx.matches(".version").count(), 1);
        assert!(ptx.contains("k_data0") && !ptx.contains("table"), "{ptx}");
    }
}
