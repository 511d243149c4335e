//! Inlines everything, cuts panics down to numbered sites, and folds constant branches.
//!
//! Aspects are judged on the result, so the passes are few and fixed. None of them merges or
//! speculates an instruction, so each keeps the debug location that tells its chain of calls.

mod inline;
mod message;
mod panics;

pub(super) use message::text as constant_text;
pub(super) use panics::is_panic;

use super::Failure;
use super::link::{self, Archives};
use crate::llvm::{LlvmError, Module};
use aptus_core::record::PanicSite;
use inline::Plan;

/// The most instructions that a kernel may have once everything is inlined.
pub(super) const SIZE_LIMIT: u64 = 1_000_000;

/// A function larger than this is left until a kernel is known to fit [`SIZE_LIMIT`].
const SHARED_SIZE_LIMIT: u64 = 50_000;

/// Calls through pointers can reveal further calls for ever. What is left is reported as recursion.
const ROUND_LIMIT: usize = 32;

const SIMPLIFY: &str = "sroa,instsimplify,simplifycfg<no-speculate-blocks>";

pub(super) enum Flattened {
    /// Holds the place of each number that `aptus.panic` is called with.
    Done(Vec<PanicSite>),
    TooLarge,
}

/// Does the bulk of the inlining for many kernels, and so once for the helpers that they share.
pub(super) fn begin(module: &Module) -> Result<(), LlvmError> {
    Plan::new(module).choose(SHARED_SIZE_LIMIT);
    inline_chosen(module)
}

/// Finishes the module of one function. Other functions remain only if they are recursive or
/// their address is taken.
pub(super) fn finish<'c>(
    module: &Module<'c>,
    archives: &'c Archives,
    root: &str,
) -> Result<Flattened, Failure> {
    let mut sites = Vec::new();
    let mut is_cut = false;
    for _ in 0..ROUND_LIMIT {
        let plan = Plan::new(module);
        if plan.size_of(module.function(root)) > SIZE_LIMIT {
            return Ok(Flattened::TooLarge);
        }
        if plan.choose(SIZE_LIMIT) {
            inline_chosen(module)?;
            is_cut = false;
        } else if is_cut {
            break;
        } else {
            panics::cut(module, &mut sites);
            fold(module)?;
            is_cut = !link::add_builtins(module, archives, root)?;
        }
    }
    Ok(Flattened::Done(sites))
}

/// Removes what constants have made dead.
pub(super) fn fold(module: &Module) -> Result<(), LlvmError> {
    module.run_passes(
        &format!("function(sroa,sccp,{SIMPLIFY},adce,{SIMPLIFY}),globaldce"),
        None,
    )
}

fn inline_chosen(module: &Module) -> Result<(), LlvmError> {
    module.run_passes(
        &format!("cgscc(inline<only-mandatory>,function({SIMPLIFY})),globaldce"),
        None,
    )
}

/// Inlines the calls that optimisation has made direct, or no longer recursive.
pub(super) fn inline_again(module: &Module) -> Result<(), LlvmError> {
    for _ in 0..ROUND_LIMIT {
        if !Plan::new(module).choose(SIZE_LIMIT) {
            break;
        }
        inline_chosen(module)?;
    }
    Ok(())
}
