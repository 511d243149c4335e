//! The optimisation that all targets share.
//!
//! Everything is inlined by now, so one run of function passes does the work of `default<O2>` in a
//! fraction of its time. Nothing here vectorises, or unrolls a loop whose count is unknown.

use super::inline;
use crate::ir::kernel_function;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Function, LlvmError, Module, Value};

const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// Calls that survive this many rounds are reported.
const ROUND_LIMIT: usize = 16;

pub(crate) fn function_passes() -> String {
    let unroll = "loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;upperbound>";
    format!(
        "function(sroa,early-cse<memssa>,lower-constant-intrinsics,jump-threading,simplifycfg,{COMBINE},\
         jump-threading,correlated-propagation,simplifycfg,reassociate,constraint-elimination,\
         loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch),\
         simplifycfg,{COMBINE},loop(indvars,loop-deletion,loop-unroll-full),{unroll},\
         sroa,gvn,sccp,bdce,{COMBINE},jump-threading,correlated-propagation,constraint-elimination,\
         memcpyopt,sroa,dse,loop-mssa(licm),adce,simplifycfg,{COMBINE}),globaldce"
    )
}

/// What becomes of recursion that does not turn into a loop.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recursion {
    /// It is inlined for as long as constants may yet end it.
    Unroll,
    /// It stays as the user wrote it, for an error to point at.
    Keep,
}

pub(crate) fn optimise(module: &mut Module, recursion: Recursion) -> Result<(), LlvmError> {
    module.run_passes(&function_passes(), None)?;
    // Recursion may become a loop, and a call through a pointer a direct one.
    for round in 0..ROUND_LIMIT {
        let defined = module
            .functions()
            .into_iter()
            .filter(|function| !function.is_declaration());
        if defined.count() == 1 {
            break;
        }
        let goes_on = inline::inline_again(module)?
            || round == 0
            || recursion == Recursion::Unroll
                && inline::peel_recursion(module, kernel_function(module))?;
        if !goes_on {
            break;
        }
        let between = "ipsccp<no-func-spec>,cgscc(function-attrs,function(sroa,tailcallelim))";
        module.run_passes(&format!("{between},{}", function_passes()), None)?;
    }
    super::private_atomics::make_plain(module)?;
    drop_hints(module)
}

/// Hints have done their work by now, and would count as side effects in a back end.
fn drop_hints(module: &mut Module) -> Result<(), LlvmError> {
    let hints: Vec<_> = ["llvm.assume", "llvm.experimental.noalias.scope.decl"]
        .into_iter()
        .filter_map(|name| module.function(name))
        .collect();
    if hints.is_empty() {
        return Ok(());
    }
    hints
        .into_iter()
        .flat_map(Function::calls)
        .for_each(Value::erase);
    // Without their declarations, alias scopes would turn false when a loop is unrolled.
    for instruction in module
        .functions()
        .into_iter()
        .flat_map(Function::instructions)
    {
        instruction.remove_metadata("noalias");
        instruction.remove_metadata("alias.scope");
    }
    module.run_passes("function(adce),globaldce", None)
}

/// Tidies a routine of the math library once, to spare each kernel and target that work.
pub(crate) fn optimise_routine(module: &mut Module) -> Result<(), LlvmError> {
    module.run_passes(
        &format!("function(sroa,early-cse,simplifycfg,{COMBINE},simplifycfg,adce),globaldce"),
        None,
    )
}

/// Numbers the panics that remain from 0, and returns the number that each had before.
pub(crate) fn number_panics(module: &Module, kernel: Function) -> Vec<u32> {
    let (panic, mut kept) = (module.function(&Intrinsic::Panic.symbol()), Vec::new());
    let mut numbers = std::collections::HashMap::new();
    for call in kernel
        .blocks()
        .into_iter()
        .filter_map(|block| block.last_instruction().previous_instruction())
    {
        if panic.is_some()
            && call.callee() == panic
            && let Some(site) = call.operand(0).as_u64()
        {
            let number = *numbers.entry(site).or_insert_with(|| {
                kept.push(site as u32);
                kept.len() as u32 - 1
            });
            call.set_operand(0, call.operand(0).ty().constant(number));
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn the_panics_that_remain_are_numbered_from_zero() {
        let ir = "define void @aptus.kernel(i1 %c) {
              br i1 %c, label %first, label %second
            first:
              call void @aptus.panic(i32 7)
              unreachable
            second:
              call void @aptus.panic(i32 3)
              unreachable
            }";
        let number = |module: &mut Module| {
            assert_eq!(number_panics(module, kernel_function(module)), [7, 3])
        };
        insta::assert_snapshot!(after(ir, number), @r"
        define void @aptus.kernel(i1 %c) {
          br i1 %c, label %first, label %second
        first:
          call void @aptus.panic(i32 0)
          unreachable
        second:
          call void @aptus.panic(i32 1)
          unreachable
        }
        ");
    }
}
