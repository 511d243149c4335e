//! The optimisation that all targets share.
//!
//! Everything is inlined by now, so one run of function passes does the work of `default<O2>` in a fraction of its
//! time. If calls remain, optimisation may have made them direct or ended their recursion, so inlining is tried again.
//!
//! Nothing here vectorises, or unrolls a loop whose count is unknown: those depend on the target. The result has
//! no `llvm.assume`, no alias scopes, and no atomic access to a work-item's own variables.

use super::equal_phis::merge_equal_phis;
use super::inline::{inline_again, peel_recursion};
use super::loops::{hide_step_counts, introduce_counters, peel_heads, replace_step_counts};
use super::null_tests::flag_null_tests;
use super::private_atomics::lower_private_atomics;
use crate::analysis::cfg::{coalesce_loops, unify_back_edges};
use crate::error::Result;
use crate::pipeline::Pipeline;
use aptus_llvm::{Function, LlvmError, Module, Value};

const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// Propagates constants into the functions that remain, and turns tail recursion into loops.
const ACROSS_CALLS: &str = "ipsccp<no-func-spec>,cgscc(function-attrs,function(sroa,tailcallelim))";

/// Calls that survive this many rounds are reported.
const ROUND_LIMIT: usize = 16;

/// The passes that work within a function.
pub(crate) fn optimise_functions(pipeline: &Pipeline, ir: &mut Module) -> Result<()> {
    let llvm = |name, ir: &mut Module, passes: &str| {
        let passes = format!("function({})", passes.replace("instcombine", COMBINE));
        pipeline.llvm(name, ir, &passes, None)
    };
    let unify = |ir: &mut Module| pipeline.run("unify-back-edges", ir, |ir| unify_back_edges(ir));
    pipeline.run("hide-step-counts", ir, |ir| hide_step_counts(ir))?;
    pipeline.run("flag-null-tests", ir, |ir| flag_null_tests(ir))?;
    unify(ir)?;
    llvm("thread-jumps", ir, THREAD_JUMPS)?;
    pipeline.run("coalesce-loops", ir, |ir| coalesce_loops(ir))?;
    if pipeline.run("peel-heads", ir, |ir| peel_heads(ir))? {
        llvm("thread-jumps", ir, THREAD_JUMPS)?;
    }
    llvm("form-selects", ir, FORM_SELECTS)?;
    unify(ir)?;
    pipeline.run("replace-step-counts", ir, |ir| replace_step_counts(ir))?;
    llvm("optimise-loops", ir, OPTIMISE_LOOPS)?;
    unify(ir)?;
    llvm("unroll", ir, UNROLL)?;
    unify(ir)?;
    llvm("delete-loops", ir, "loop(loop-deletion),instsimplify")?;
    pipeline.run("merge-equal-phis", ir, |ir| merge_equal_phis(ir))?;
    pipeline.run("introduce-counters", ir, |ir| introduce_counters(ir))?;
    llvm("tidy", ir, TIDY)?;
    pipeline.llvm("remove-unused", ir, "globaldce", None)
}

/// Sees through the `Option`s that iterators return. That needs branches, so none becomes a `select` yet.
const THREAD_JUMPS: &str = "sroa,early-cse<memssa>,lower-constant-intrinsics,instcombine,jump-threading,\
    simplifycfg<no-speculate-blocks>,instcombine,jump-threading,correlated-propagation,simplifycfg<no-speculate-blocks>";

const FORM_SELECTS: &str =
    "simplifycfg,correlated-propagation,instcombine,reassociate,constraint-elimination";

const OPTIMISE_LOOPS: &str = "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,\
    simple-loop-unswitch),simplifycfg,instcombine";

const UNROLL: &str = "loop(indvars,loop-deletion,loop-unroll-full),\
    loop-unroll<O3;no-partial;no-peeling;no-profile-peeling;no-runtime;upperbound>,\
    sroa,gvn,sccp,bdce,instcombine,jump-threading,correlated-propagation,constraint-elimination,memcpyopt,sroa,dse";

const TIDY: &str = "early-cse,loop-mssa(licm,simple-loop-unswitch),adce,simplifycfg,instcombine";

/// What becomes of recursion that does not turn into a loop.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recursion {
    /// It is inlined for as long as constants may yet end it.
    Unroll,
    /// It stays as the user wrote it, for an error to point at.
    Keep,
}

pub(crate) fn optimise(pipeline: &Pipeline, ir: &mut Module, recursion: Recursion) -> Result<()> {
    optimise_functions(pipeline, ir)?;
    for round in 0..ROUND_LIMIT {
        let goes_on = ir.definitions().len() > 1
            && (pipeline.try_run("inline-again", ir, inline_again)?
                || round == 0
                || recursion == Recursion::Unroll
                    && pipeline.try_run("peel-recursion", ir, peel_recursion)?);
        if !goes_on {
            break;
        }
        pipeline.llvm("optimise-across-calls", ir, ACROSS_CALLS, None)?;
        optimise_functions(pipeline, ir)?;
    }
    pipeline.try_run("lower-private-atomics", ir, lower_private_atomics)?;
    pipeline.try_run("drop-hints", ir, drop_hints)
}

/// Hints have done their work by now, and would count as side effects in a back end.
fn drop_hints(module: &mut Module) -> Result<(), LlvmError> {
    let hints = ["llvm.assume", "llvm.experimental.noalias.scope.decl"];
    let hints = Vec::from_iter(hints.iter().filter_map(|name| module.function(name)));
    if hints.is_empty() {
        return Ok(());
    }
    let calls = hints.into_iter().flat_map(Function::calls);
    calls.for_each(Value::erase);
    // Without their declarations, alias scopes would turn false when a loop is unrolled.
    for instruction in module.instructions() {
        instruction.remove_metadata("noalias");
        instruction.remove_metadata("alias.scope");
    }
    module.run_passes("function(adce),globaldce", None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, pipeline};

    const FIBONACCI: &str = "define internal i32 @fib(i32 %n) {
          %is_small = icmp ult i32 %n, 2
          br i1 %is_small, label %small, label %large
        small:
          ret i32 %n
        large:
          %n1 = sub i32 %n, 1
          %n2 = sub i32 %n, 2
          %a = call i32 @fib(i32 %n1)
          %b = call i32 @fib(i32 %n2)
          %sum = add i32 %a, %b
          ret i32 %sum
        }
        define i32 @aptus.kernel() {
          %result = call i32 @fib(i32 4)
          ret i32 %result
        }";

    #[test]
    fn recursion_that_constants_end_is_unrolled_only_on_request() {
        let optimised = |recursion| {
            after(FIBONACCI, |ir| {
                optimise(&pipeline(), ir, recursion).unwrap()
            })
        };
        let unrolled = optimised(Recursion::Unroll);
        assert!(
            unrolled.contains("ret i32 3") && !unrolled.contains("@fib"),
            "{unrolled}"
        );
        assert!(optimised(Recursion::Keep).contains("@fib"));
    }

    #[test]
    fn hints_are_dropped_with_what_only_they_use() {
        let ir = "define void @aptus.kernel(i32 %x) {
              %is_small = icmp ult i32 %x, 8
              call void @llvm.assume(i1 %is_small)
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| drop_hints(ir).unwrap()), @r"
        define void @aptus.kernel(i32 %x) {
          ret void
        }
        ");
    }
}
