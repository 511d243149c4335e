//! Finds the checks that the runtime can prove for a whole launch, from its sizes and values.

mod facts;
mod terms;
mod values;

use crate::analysis::cfg::{Exit, Flow, NodeId};
use crate::ir::PortableKernel;
use aptus_core::proof::Proof;
use aptus_llvm::Module;
use values::Values;

/// The proof, and the nodes whose checks cannot fail in a launch for which it holds.
pub(crate) fn prove<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    kernel: &PortableKernel,
) -> (Proof, Vec<NodeId>) {
    let mut values = Values::new(module, flow, kernel);
    let (mut failures, mut checks) = (Vec::new(), Vec::new());
    for (id, node) in flow.nodes.iter().enumerate() {
        let Exit::Check {
            condition,
            expected,
            ..
        } = node.exit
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
