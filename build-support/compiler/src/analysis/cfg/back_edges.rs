//! Gives each loop one back edge, so that the work-items which stay in it reconverge in every iteration.
//!
//! rustc gives a loop a back edge for each `continue`, and for each arm of an `if` that ends its body. LLVM's
//! `loop-simplify` would split such a loop into two nested ones. That suits one thread, but work-items would leave the inner
//! loop at different iterations, and so their counters would vary. This pass must therefore run before any of LLVM's loop passes.
//!
//! ```text
//! loop:  k = phi [0], [k + 1, body], [k + 1, then]          loop:   k = phi [0], [k + 1, latch]
//! body:  br d < least, then, loop                     =>    body:   br d < least, then, latch
//! then:  br loop                                            then:   br latch
//!                                                           latch:  br loop
//! ```
//!
//! Two loops of the source can also share a header, as in `loop { while .. {} .. }`. The rule that tells them apart is that a
//! back edge belongs to an inner loop only if it can be taken without passing a test for the end of the outer one.
//! [`coalesce_loops`] applies that rule to loops that have a header each, such as those of `for x in xs.iter().filter(..)`.
//!
//! A function with an irreducible loop is left as it is.

use super::{FlowGraph, Loop};
use crate::ir::blocks::{merge_edges, redirect, replace_incoming};
use crate::ir::intrinsics::may_be_collective;
use aptus_llvm::{BasicBlock, Builder, Function, Module, Opcode, Terminator, Value};
use std::collections::HashSet;

pub(crate) fn unify_back_edges(module: &Module) {
    for function in module.definitions() {
        if let Some(graph) = FlowGraph::of_reducible(function) {
            unify(module, &graph);
        }
    }
}

pub(super) fn unify<'c>(module: &Module<'c>, graph: &FlowGraph<'c>) {
    for looped in graph.loops() {
        if looped.latches.len() == 1 {
            continue;
        }
        let (outer, inner): (Vec<_>, Vec<_>) = (looped.latches.iter())
            .partition(|&&latch| passes_exit(graph, &looped, &looped, latch));
        let mut outer_header = looped.header;
        if !outer.is_empty() && !inner.is_empty() {
            let mut entries = graph.predecessors(looped.header);
            entries.retain(|block| !inner.contains(block));
            outer_header = merge_edges(module, &entries, looped.header);
        }
        for (latches, header) in [(inner, looped.header), (outer, outer_header)] {
            if latches.len() > 1 {
                merge_edges(module, &latches, header);
            }
        }
    }
}

/// Whether every way from the header of `inner` to `latch` has a test for the end of `outer`.
fn passes_exit<'c>(
    graph: &FlowGraph<'c>,
    outer: &Loop<'c>,
    inner: &Loop<'c>,
    latch: BasicBlock<'c>,
) -> bool {
    let mut above = graph.dominators(latch).take_while(|&it| inner.contains(it));
    above.any(|block| graph.is_exiting(block, outer))
}

/// Makes one loop of two, where the outer one does nothing before it resumes the inner one. Then unifies the back edges.
pub(crate) fn coalesce_loops(module: &Module) {
    for function in module.definitions() {
        coalesce_all(module, function);
    }
}

fn coalesce_all<'c>(module: &Module<'c>, function: Function<'c>) {
    while let Some(graph) = FlowGraph::of_reducible(function) {
        let (loops, mut changed) = (graph.loops(), HashSet::new());
        for pair in loops.windows(2) {
            let (outer, inner) = (&pair[0], &pair[1]);
            if !changed.contains(&outer.header) && resumes(&graph, outer, inner) {
                coalesce(module, outer.header, inner);
                changed.insert(inner.header);
            }
        }
        if changed.is_empty() {
            return unify(module, &graph);
        }
    }
}

fn resumes<'c>(graph: &FlowGraph<'c>, outer: &Loop<'c>, inner: &Loop<'c>) -> bool {
    // A value that starts afresh, such as a counter, shows a loop that is nested in earnest.
    let goes_on = |(value, from): (Value<'c>, _)| from != outer.header || outer.defines(value);
    let is_empty = |last: Value| {
        last.previous_instruction()
            .is_none_or(|it| it.is(Opcode::Phi))
    };
    matches!(outer.header.terminator(), Terminator::Jump(next) if next == inner.header)
        && is_empty(outer.header.last_instruction())
        && (inner.header.phis().into_iter()).all(|phi| phi.incoming().into_iter().all(goes_on))
        && (inner.latches.iter()).all(|&latch| passes_exit(graph, outer, inner, latch))
        // A collective after the inner loop relies on work-items to reconverge there.
        && !outer.instructions().any(may_be_collective)
}

/// Leads the back edges of `inner` to `header`, and moves its phis there.
fn coalesce<'c>(module: &Module<'c>, header: BasicBlock<'c>, inner: &Loop<'c>) {
    let own_phis = header.phis();
    for phi in inner.header.phis() {
        let mut incoming = Vec::new();
        for (value, from) in phi.incoming() {
            match from == header {
                true => incoming.extend(value.incoming()),
                false if inner.contains(from) => incoming.push((value, from)),
                false => {}
            }
        }
        Builder::before(module, header.last_instruction()).adopt(phi);
        replace_incoming(module, phi, &incoming);
    }
    for &latch in &inner.latches {
        (own_phis.iter()).for_each(|&phi| phi.add_incoming(phi, latch));
        redirect(latch, inner.header, header);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn the_arms_that_end_a_body_share_a_latch() {
        let ir = "define void @aptus.kernel(i64 %n, i1 %is_less) {
            entry:
              br label %loop
            loop:
              %k = phi i64 [ 0, %entry ], [ %next, %body ], [ %next, %then ]
              %best = phi i64 [ 0, %entry ], [ %best, %body ], [ %k, %then ]
              %more = icmp ult i64 %k, %n
              br i1 %more, label %body, label %exit
            body:
              %next = add i64 %k, 1
              br i1 %is_less, label %then, label %loop
            then:
              br label %loop
            exit:
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| unify_back_edges(ir)), @r"
        define void @aptus.kernel(i64 %n, i1 %is_less) {
        entry:
          br label %loop
        loop:
          %k = phi i64 [ 0, %entry ], [ %next, %0 ]
          %best = phi i64 [ 0, %entry ], [ %1, %0 ]
          %more = icmp ult i64 %k, %n
          br i1 %more, label %body, label %exit
        body:
          %next = add i64 %k, 1
          br i1 %is_less, label %then, label %0
        then:
          br label %0
        exit:
          ret void
        0:
          %1 = phi i64 [ %best, %body ], [ %k, %then ]
          br label %loop
        }
        ");
    }

    #[test]
    fn a_back_edge_that_passes_no_exit_closes_an_inner_loop() {
        let ir = "define void @aptus.kernel(i1 %spins, i1 %more) {
            entry:
              br label %loop
            loop:
              %k = phi i64 [ 0, %entry ], [ %k, %loop ], [ %next, %rest ]
              br i1 %spins, label %loop, label %rest
            rest:
              %next = add i64 %k, 1
              br i1 %more, label %loop, label %exit
            exit:
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| unify_back_edges(ir)), @r"
        define void @aptus.kernel(i1 %spins, i1 %more) {
        entry:
          br label %0
        loop:
          %k = phi i64 [ %k, %loop ], [ %1, %0 ]
          br i1 %spins, label %loop, label %rest
        rest:
          %next = add i64 %k, 1
          br i1 %more, label %0, label %exit
        exit:
          ret void
        0:
          %1 = phi i64 [ 0, %entry ], [ %next, %rest ]
          br label %loop
        }
        ");
    }

    #[test]
    fn an_inner_loop_may_hold_a_back_edge_of_the_outer_one() {
        let ir = "define void @aptus.kernel(i1 %a, i1 %b, i1 %c, i1 %d) {
            entry:
              br label %outer
            outer:
              br i1 %a, label %exit, label %inner
            inner:
              br i1 %b, label %outer, label %body
            body:
              br i1 %c, label %inner, label %rest
            rest:
              br i1 %d, label %inner, label %outer
            exit:
              ret void
            }";
        after(ir, |ir| {
            unify_back_edges(ir);
            let loops = FlowGraph::of_reducible(ir.definitions()[0])
                .unwrap()
                .loops();
            let latches = Vec::from_iter(loops.iter().map(|it| it.latches.len()));
            assert_eq!(latches, [1, 1]);
        });
    }

    /// The loops of a `filter`, if the search goes on `from` where it stopped.
    fn filter(from: &str, body: &str) -> String {
        format!(
            "define void @aptus.kernel(i64 %n, i1 %is_wanted) {{
            entry:
              br label %outer
            outer:
              %start = phi i64 [ 0, %entry ], [ %next, %body ]
              %count = phi i64 [ 0, %entry ], [ %counted, %body ]
              br label %inner
            inner:
              %k = phi i64 [ {from}, %outer ], [ %next, %test ]
              %more = icmp ult i64 %k, %n
              br i1 %more, label %test, label %exit
            test:
              %next = add i64 %k, 1
              br i1 %is_wanted, label %body, label %inner
            body:
              {body}
              %counted = add i64 %count, 1
              br label %outer
            exit:
              ret void
            }}"
        )
    }

    #[test]
    fn a_loop_that_only_resumes_another_joins_it() {
        insta::assert_snapshot!(after(&filter("%start", ""), |ir| coalesce_loops(ir)), @r"
        define void @aptus.kernel(i64 %n, i1 %is_wanted) {
        entry:
          br label %outer
        outer:
          %start = phi i64 [ 0, %entry ], [ %2, %1 ]
          %count = phi i64 [ 0, %entry ], [ %3, %1 ]
          %0 = phi i64 [ 0, %entry ], [ %next, %1 ]
          br label %inner
        inner:
          %more = icmp ult i64 %0, %n
          br i1 %more, label %test, label %exit
        test:
          %next = add i64 %0, 1
          br i1 %is_wanted, label %body, label %1
        body:
          %counted = add i64 %count, 1
          br label %1
        exit:
          ret void
        1:
          %2 = phi i64 [ %next, %body ], [ %start, %test ]
          %3 = phi i64 [ %counted, %body ], [ %count, %test ]
          br label %outer
        }
        ");
    }

    #[test]
    fn a_loop_that_starts_afresh_or_comes_before_a_collective_stays_nested() {
        for ir in [
            filter("0", ""),
            filter("%start", "call void @aptus.barrier()"),
        ] {
            assert_eq!(after(&ir, |ir| coalesce_loops(ir)), after(&ir, |_| ()));
        }
    }
}
