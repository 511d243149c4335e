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
use aptus_core::record::PanicSite;
use aptus_llvm::{Attribute, Function, Linkage, LlvmError, Module, Slot};
use inline::Plan;

/// The most instructions that a kernel may have once everything is inlined.
pub(super) const SIZE_LIMIT: u64 = 1_000_000;

/// A function larger than this is left until a kernel is known to fit [`SIZE_LIMIT`].
const SHARED_SIZE_LIMIT: u64 = 50_000;

/// Recursion is not unrolled beyond this many instructions.
const PEELED_SIZE_LIMIT: usize = 10_000;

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

/// Inlines the calls that optimisation has made direct, or no longer recursive. Returns whether there were any.
pub(super) fn inline_again(module: &Module) -> Result<bool, LlvmError> {
    let mut rounds = 0;
    while rounds < ROUND_LIMIT && Plan::new(module).choose(SIZE_LIMIT) {
        inline_chosen(module)?;
        rounds += 1;
    }
    Ok(rounds > 0)
}

/// Inlines one level of recursion into `root`, where constant arguments may then end it.
/// Returns whether there was any, and room for it.
pub(super) fn peel_recursion<'c>(
    module: &Module<'c>,
    root: Function<'c>,
) -> Result<bool, LlvmError> {
    let recursive: Vec<_> = Plan::new(module)
        .recursive()
        .filter(|&function| function != root)
        .collect();
    let calls_from_root = |function: &Function<'c>| {
        let calls = function
            .calls()
            .into_iter()
            .filter(|call| call.block().function() == root);
        calls.count() * function.instructions().len()
    };
    let growth: usize = recursive.iter().map(calls_from_root).sum();
    if growth == 0 || root.instructions().len() + growth > PEELED_SIZE_LIMIT {
        return Ok(false);
    }
    // LLVM inlines no function that it can see calling itself, so a stand-in takes the inner calls.
    let mut pairs = Vec::new();
    for function in recursive {
        let stand_in = module.add_function("", function.signature());
        stand_in.add_attribute(Slot::Function, Attribute::Flag("convergent"));
        for call in function
            .calls()
            .into_iter()
            .filter(|call| call.block().function() != root)
        {
            call.set_operand(call.operands().len() - 1, stand_in.value());
        }
        function.set_linkage(Linkage::External);
        function.add_attribute(Slot::Function, Attribute::Flag("alwaysinline"));
        pairs.push((function, stand_in));
    }
    // This pass keeps external functions and declarations, so their handles stay good.
    module.run_passes("always-inline", None)?;
    for (function, stand_in) in pairs {
        stand_in.value().replace_uses(function.value());
        stand_in.erase();
        function.set_linkage(Linkage::Internal);
        function.remove_attribute(Slot::Function, "alwaysinline");
    }
    Ok(true)
}
