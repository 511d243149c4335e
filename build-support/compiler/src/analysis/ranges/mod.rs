//! Range analysis: finds the checks that the runtime can rule out for a whole launch, from its sizes and arguments.
//!
//! Few bounds checks can be removed while building, since lengths and launch sizes are not known yet. So this analysis
//! is symbolic. It describes the range of each integer as a [term](aptus_core::proof::Term) over what a launch gives,
//! and joins the terms for the values that would fail a check into a [`Proof`]. Before a launch the runtime evaluates
//! that by interval arithmetic. If it *holds*, no work-item can fail any of those checks.
//!
//! It needs a portable kernel in canonical form, with its parameters and its queries for ids still in place. It knows
//! nothing of the target, and changes nothing. A back end that relies on a proof must
//!
//! - run no work-item whose global id is outside the launch, or keep such a one from acting on its checks;
//! - evaluate the proof with the work-group size that the kernel sees;
//! - keep code with all the checks, for the launches in which the proof does not hold.
//!
//! It follows arithmetic, minima and maxima, selects, the branches that lead to a check, and counted loops. It does not
//! follow what the kernel reads from a buffer, or relate one value to another: `i - i` is not known to be zero. There is
//! one proof for all of a kernel's checks, so a check that would fail even in a small launch is left out of it.
//!
//! ```text
//! %i = call i64 @aptus.global_id.0()
//! %j = add i64 %i, 1                         =>    provable: the proof holds if no member of
//! %ok = icmp ult i64 %j, %len                      [0, global size - 1] + 1 is at least %len
//! br i1 %ok, label %next, label %panic
//! ```

mod assumptions;
mod symbolic;
mod terms;
#[cfg(test)]
mod tests;

use crate::analysis::cfg::{BlockId, Cfg, Exit};
use crate::ir::{PortableKernel, kernel_function};
use aptus_core::proof::Proof;
use aptus_llvm::Module;
use symbolic::SymbolicRanges;

pub(crate) struct ProvableChecks {
    pub(crate) proof: Proof,
    /// The blocks whose [`Exit::Check`] cannot fail in a launch for which the proof holds.
    pub(crate) blocks: Vec<BlockId>,
}

pub(crate) fn provable_checks<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    kernel: &PortableKernel,
) -> ProvableChecks {
    assert_eq!(
        kernel_function(module).params().len(),
        2 * kernel.params.len(),
        "the kernel must still take a pointer and a length for each parameter"
    );
    let mut ranges = SymbolicRanges::new(module, cfg, kernel);
    let (mut failures, mut blocks) = (Vec::new(), Vec::new());
    for (id, block) in cfg.blocks.iter().enumerate() {
        if let Exit::Check {
            condition,
            expected,
            ..
        } = block.exit
        {
            let failure = ranges.witnesses(id, condition, !expected);
            if ranges.terms.is_empty_in_sample(failure) {
                failures.push(failure);
                blocks.push(id);
            }
        }
    }
    let proof = ranges.terms.into_proof(&failures);
    ProvableChecks { proof, blocks }
}
