//! Turns the calls that `#[unroll]` leaves into requests to LLVM's `loop-unroll`.
//!
//! The attribute puts one call before its loop, and passes the result to another in the body. The loop that is meant is the
//! outermost one that holds the second call and not the first. That stays true however the loop has been reshaped, and names
//! no other loop if this one has gone.
//!
//! ```text
//!         %token = call @aptus.unroll.begin()
//! loop:   call @aptus.unroll.body(%token, 0)        =>    loop:   br .., !llvm.loop !{"llvm.loop.unroll.enable"}
//! ```
//!
//! [`read_unroll_requests`] runs before any loop is unrolled. A request for a number of copies waits for
//! [`release_unroll_counts`], since only then is the size of the body known. Each loop must have one back edge.

use crate::analysis::cfg::FlowGraph;
use crate::ir::loop_hints::LoopHint;
use aptus_core::symbols::{UNROLL_BEGIN, UNROLL_BODY};
use aptus_llvm::{Module, Value};
use std::collections::HashMap;

/// The most instructions that a request makes of one loop. LLVM has the same limit for unrolling in full.
const LONGEST_BODY: u64 = 16 * 1024;

pub(crate) fn read_unroll_requests(module: &Module) {
    let calls = module.calls_to(UNROLL_BODY);
    let functions = module
        .definitions()
        .into_iter()
        .filter(|_| !calls.is_empty());
    for graph in functions.filter_map(FlowGraph::of_reducible) {
        let loops = graph.loops();
        for call in &calls {
            let mut around = loops.iter().filter(|it| it.contains(call.block()));
            let hint = match call.operand(1).as_u64() {
                Some(0) | None => LoopHint::Unroll,
                Some(count) => LoopHint::Deferred(count),
            };
            if let Some(looped) = around.find(|it| !it.defines(call.operand(0))) {
                hint.attach(module, looped.latches[0]);
            }
        }
    }
    erase_unroll_requests(module);
}

pub(crate) fn erase_unroll_requests(module: &Module) {
    module
        .calls_to(UNROLL_BODY)
        .into_iter()
        .for_each(Value::erase);
    for begin in module.calls_to(UNROLL_BEGIN) {
        begin.replace(begin.ty().zero());
    }
}

/// Returns whether there are any, so that `loop-unroll` must run again.
pub(crate) fn release_unroll_counts(module: &Module) -> bool {
    let mut has_any = false;
    for graph in module
        .definitions()
        .into_iter()
        .filter_map(FlowGraph::of_reducible)
    {
        let mut copies = HashMap::new();
        for looped in graph.loops().iter().rev() {
            let Some(LoopHint::Deferred(count)) = LoopHint::of(looped.latches[0]) else {
                continue;
            };
            let sizes = (looped.blocks.iter())
                .map(|block| copies.get(block).unwrap_or(&1) * block.instructions().len() as u64);
            let count = count.min(LONGEST_BODY / sizes.sum::<u64>()).max(1);
            (looped.blocks.iter()).for_each(|&block| *copies.entry(block).or_insert(1) *= count);
            let hint = if count == 1 {
                LoopHint::Keep
            } else {
                LoopHint::Count(count)
            };
            hint.attach(module, looped.latches[0]);
            has_any |= count > 1;
        }
    }
    has_any
}

#[cfg(test)]
mod tests {
    use crate::ir::Params;
    use crate::testing::{after, pipeline};
    use crate::transform::optimise::optimise_functions;

    /// The stores that are left of a loop within another, if it has `count` in its attribute and runs up to `end`.
    fn stores(count: u32, end: &str) -> usize {
        let ir = format!(
            "define void @aptus.kernel(ptr %p, i64 %n, i1 %again) {{
            entry:
              br label %outer
            outer:
              %token = call i64 @aptus.unroll.begin()
              br label %inner
            inner:
              %i = phi i64 [ 0, %outer ], [ %next, %inner ]
              call void @aptus.unroll.body(i64 %token, i64 {count})
              store volatile i64 %i, ptr %p
              %next = add nuw i64 %i, 1
              %more = icmp ult i64 %next, {end}
              br i1 %more, label %inner, label %rest
            rest:
              br i1 %again, label %outer, label %exit
            exit:
              ret void
            }}"
        );
        let optimised = after(&ir, |ir| {
            optimise_functions(&pipeline(), ir, Params::NONE).unwrap()
        });
        assert!(!optimised.contains("aptus.unroll"), "{optimised}");
        optimised.matches("store").count()
    }

    #[test]
    fn a_loop_of_constant_length_is_unrolled_in_full() {
        assert_eq!(stores(0, "500"), 500);
    }

    #[test]
    fn a_count_gives_that_many_copies_and_a_loop_for_the_rest() {
        assert_eq!(stores(4, "500"), 4);
        assert_eq!(stores(4, "%n"), 5);
    }

    #[test]
    fn a_count_of_one_keeps_even_a_short_loop() {
        assert_eq!(stores(1, "3"), 1);
    }

    #[test]
    fn no_request_makes_more_than_a_bounded_number_of_copies() {
        assert!(stores(0, "1000000") < 10_000);
        assert!(stores(1 << 20, "%n") < 10_000);
    }
}
