//! Inlines everything, cuts panics down to numbered sites, and folds constant branches.
//!
//! Aspects are judged on the result, so the passes are few and fixed. None of them merges or
//! speculates an instruction, so each keeps the debug location that tells its chain of calls.

mod message;
mod panics;

pub(super) use message::text as constant_text;

use super::link::{self, Archives};
use crate::error::Error;
use crate::transform::inline::{CallGraph, ROUND_LIMIT, SIMPLIFY, SIZE_LIMIT, inline_chosen};
use aptus_core::record::PanicSite;
use aptus_llvm::{LlvmError, Module};

/// A function larger than this is left until a kernel is known to fit [`SIZE_LIMIT`].
const SHARED_SIZE_LIMIT: u64 = 50_000;

pub(crate) enum Flattened {
    /// Holds the place of each number that `aptus.panic` is called with.
    Done(Vec<PanicSite>),
    TooLarge,
}

/// Does the bulk of the inlining for many kernels, and so once for the helpers that they share.
pub(crate) fn begin(module: &mut Module) -> Result<(), LlvmError> {
    CallGraph::new(module).choose(SHARED_SIZE_LIMIT);
    inline_chosen(module)
}

/// Finishes the module of one function. Other functions remain only if they are recursive or
/// their address is taken.
pub(crate) fn finish<'c>(
    module: &mut Module<'c>,
    archives: &'c Archives,
    root: &str,
) -> Result<Flattened, Error> {
    let mut sites = Vec::new();
    let mut is_cut = false;
    for _ in 0..ROUND_LIMIT {
        let graph = CallGraph::new(module);
        if graph.size_of(module.function(root)) > SIZE_LIMIT {
            return Ok(Flattened::TooLarge);
        }
        if graph.choose(SIZE_LIMIT) {
            inline_chosen(module)?;
            is_cut = false;
        } else if is_cut {
            break;
        } else {
            // Constants reach the messages through pairs, which only this pass sees into.
            module.run_passes("function(sccp)", None)?;
            panics::cut(module, &mut sites);
            fold(module)?;
            is_cut = !link::add_builtins(module, archives, root)?;
        }
    }
    Ok(Flattened::Done(sites))
}

/// Removes what constants have made dead.
pub(super) fn fold(module: &mut Module) -> Result<(), LlvmError> {
    module.run_passes(
        &format!("function(sroa,sccp,{SIMPLIFY},adce,{SIMPLIFY}),globaldce"),
        None,
    )
}
