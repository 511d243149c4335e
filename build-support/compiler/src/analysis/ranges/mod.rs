//! Finds the checks that the runtime can prove for a whole launch, from its sizes and values.

mod facts;
mod terms;
mod values;

use crate::analysis::cfg::{BlockId, Cfg, Exit};
use crate::ir::PortableKernel;
use aptus_core::proof::Proof;
use aptus_llvm::Module;
use values::Values;

/// The proof, and the blocks whose checks cannot fail in a launch for which it holds.
pub(crate) fn prove<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    kernel: &PortableKernel,
) -> (Proof, Vec<BlockId>) {
    let mut values = Values::new(module, cfg, kernel);
    let (mut failures, mut checks) = (Vec::new(), Vec::new());
    for (id, block) in cfg.blocks.iter().enumerate() {
        let Exit::Check {
            condition,
            expected,
            ..
        } = block.exit
        else {
            continue;
        };
        let failure = values.witnesses(id, condition, !expected);
        if values.terms.is_empty_in_a_sample(failure) {
            failures.push(failure);
            checks.push(id);
        }
    }
    (values.terms.into_proof(&failures), checks)
}
