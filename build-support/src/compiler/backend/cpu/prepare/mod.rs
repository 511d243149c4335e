//! Brings a portable kernel into the small language that the vectoriser reads.

mod coordinates;
mod private;

pub(super) use coordinates::Tiling;
pub(super) use private::{LANE, LANES};

use crate::compiler::backend::block_moves::expand_block_moves;
use crate::compiler::backend::expand::{Hardware, expand};
use crate::compiler::backend::{BackendError, PortableKernel, scalars};
use crate::compiler::library::Library;
use crate::compiler::uniformity::CANONICAL_FORM;
use crate::llvm::{Context, Module};

const OPTIMISE_LINKED: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    simplifycfg,loop-mssa(licm),early-cse,adce)";

pub(super) struct Prepared<'c> {
    pub(super) module: Module<'c>,
    pub(super) tiling: Tiling,
    /// The size of a sub-group, if the kernel can tell.
    pub(super) sub_group_size: Option<u32>,
    /// The bytes of each work-item's arrays.
    pub(super) private_bytes: u64,
}

pub(super) fn prepare<'c>(
    context: &'c Context,
    kernel: &PortableKernel,
    library: &Library,
    hardware: Hardware,
) -> Result<Prepared<'c>, BackendError> {
    let (module, function) = kernel.load(context)?;
    if expand(&module, library, hardware)? {
        module.run_passes(OPTIMISE_LINKED, None)?;
    }
    expand_block_moves(&module)?;
    let (tiling, sub_group_size) = coordinates::lower(&module, kernel);
    scalars::split_composites(&module, function)?;
    module.run_passes(&format!("function({CANONICAL_FORM})"), None)?;
    let private_bytes = private::place(&module, function)?;
    Ok(Prepared {
        module,
        tiling,
        sub_group_size,
        private_bytes,
    })
}
