//! Unrolls innermost loops that load, so that the loads of several iterations are in flight at once.
//!
//! The pass needs a kernel in canonical form. It runs after if-conversion, since only then do loops have a single exit.
//!
//! A loop of one block that has checks is unrolled here, under [predicates](super::predicate): each copy of the body acts
//! only if the loop has not ended before it. Unlike LLVM's unrolling, that leaves no remainder to run one iteration at a
//! time. It matters for indirect loads, whose loops are often short and differ in length between neighbouring work-items.
//! Any other loop only gets a count for LLVM's `loop-unroll`. Loops with a barrier, a shuffle or `#[unroll]` are left alone.
//!
//! ```text
//! loop:                             loop:
//!   x = load p[i]                     x = load p[i]
//!   more = i + 1 < n           =>     more = i + 1 < n
//!   br more, loop, exit               y = load guard(more, p[i + 1])
//!                                     br more && i + 2 < n, loop, exit
//! ```

use super::hoist::LOADS_IN_BATCH;
use super::if_convert::edge_index;
use super::predicate::{calls_collective, can_predicate, equals, is_check, predicate};
use crate::analysis::cfg::{BlockId, Cfg, Exit, Inst};
use crate::ir::loop_hints::LoopHint;
use aptus_llvm::{Builder, Module, Opcode, Value};
use std::collections::HashMap;

/// The most instructions and loads of a loop's body, once it is unrolled.
const MOST_INSTRUCTIONS: usize = 384;
const MOST_LOADS: usize = LOADS_IN_BATCH + LOADS_IN_BATCH / 2;

/// Returns whether the kernel has loops, on which LLVM's `loop-unroll` should then run.
pub(super) fn unroll(module: &mut Module) -> bool {
    let cfg = Cfg::of_kernel(module);
    for (header, latch) in cfg.loops().map(|blocks| blocks.into_inner()) {
        let insts = &cfg.insts[cfg.blocks[header].insts.start..cfg.blocks[latch].insts.end];
        let is_innermost = (header..=latch).all(|id| cfg.blocks[id].loop_header == Some(header));
        let has_hint = LoopHint::of(cfg.blocks[latch].basic_block).is_some();
        let Some(mut factor) = unroll_factor(insts).filter(|_| is_innermost && !has_hint) else {
            continue;
        };
        let is_predicable = |inst: &Inst| inst.opcode == Opcode::Phi || can_predicate(inst);
        if header == latch && insts.iter().all(is_predicable) && insts.iter().any(is_check) {
            unroll_predicated(module, &cfg, latch, factor);
            factor = 1;
        }
        // LLVM's own limit leaves most loops with one load in flight. A count of 1 forbids it to unroll.
        LoopHint::Count(factor as u64).attach(module, cfg.blocks[latch].basic_block);
    }
    cfg.has_loops()
}

fn unroll_factor(body: &[Inst]) -> Option<usize> {
    let loads = body.iter().filter(|it| it.opcode == Opcode::Load).count();
    if loads == 0 || body.iter().any(calls_collective) {
        return None;
    }
    let fits = |n: &usize| n * body.len() <= MOST_INSTRUCTIONS && n * loads <= MOST_LOADS;
    [8, 4, 2].into_iter().find(fits)
}

/// Appends predicated copies of its body to the loop that is the one block `id`.
fn unroll_predicated<'c>(module: &Module<'c>, cfg: &Cfg<'c>, id: BlockId, factor: usize) {
    let block = &cfg.blocks[id];
    let Exit::Branch {
        condition,
        then,
        otherwise,
    } = block.exit
    else {
        return;
    };
    let branch = block.basic_block.last_instruction();
    let builder = Builder::before(module, branch);
    let stays = |condition| equals(&builder, condition, then == id);
    let exit = if then == id { otherwise } else { then };
    let (carried, results) = (Edge::all(cfg, id, id), Edge::all(cfg, id, exit));
    let body = &cfg.insts[block.insts.clone()][carried.len()..];

    let mut is_running = stays(condition.value);
    for _ in 1..factor {
        let mut copies: HashMap<_, _> = carried
            .iter()
            .map(|edge| (edge.phi, edge.value()))
            .collect();
        for inst in body {
            let copy = builder.copy(inst.value, |value| *copies.get(&value).unwrap_or(&value));
            predicate(&Builder::before(module, copy), inst, copy, is_running);
            copies.insert(inst.value, copy);
        }
        let latest = |value| *copies.get(&value).unwrap_or(&value);
        for edge in &carried {
            edge.set(latest(edge.original));
        }
        for edge in &results {
            edge.set(builder.select(is_running, latest(edge.original), edge.value()));
        }
        is_running = builder.select(
            is_running,
            stays(latest(condition.value)),
            is_running.ty().zero(),
        );
    }
    branch.set_condition(stays(is_running));
}

/// The operand that a phi gets along one edge.
struct Edge<'c> {
    phi: Value<'c>,
    index: usize,
    /// Its value before the loop was unrolled.
    original: Value<'c>,
}

impl<'c> Edge<'c> {
    fn all(cfg: &Cfg<'c>, from: BlockId, to: BlockId) -> Vec<Self> {
        let edge = |phi: Value<'c>| {
            let index = edge_index(phi, cfg, from);
            Self {
                phi,
                index,
                original: phi.operand(index),
            }
        };
        cfg.phis(to).map(|id| edge(cfg.insts[id].value)).collect()
    }

    fn value(&self) -> Value<'c> {
        self.phi.operand(self.index)
    }

    fn set(&self, value: Value<'c>) {
        self.phi.set_operand(self.index, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{printed, with_module};

    fn counting_loop(body: &str) -> String {
        format!(
            "define i64 @aptus.kernel(ptr %p, i64 %n, i1 %inside) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [ 0, %entry ], [ %next, %loop ]
              {body}
              %more = icmp ult i64 %next, %n
              br i1 %more, label %loop, label %exit
            exit:
              %result = phi i64 [ %next, %loop ]
              ret i64 %result
            }}"
        )
    }

    const LOAD: &str = "%step = load i64, ptr %p
        %next = add i64 %i, %step";
    const CHECK: &str = "call void @aptus.cuda.check(i1 %inside, i32 7)";

    #[test]
    fn a_copy_of_the_body_acts_only_while_the_loop_runs() {
        let unrolled = with_module(&counting_loop(&format!("{CHECK} {LOAD}")), |module| {
            unroll_predicated(module, &Cfg::of_kernel(module), 1, 2);
            printed(module)
        });
        insta::assert_snapshot!(unrolled, @r"
        define i64 @aptus.kernel(ptr %p, i64 %n, i1 %inside) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %3, %loop ]
          call void @aptus.cuda.check(i1 %inside, i32 7)
          %step = load i64, ptr %p, align 8
          %next = add i64 %i, %step
          %more = icmp ult i64 %next, %n
          %0 = select i1 %more, i1 %inside, i1 true
          call void @aptus.cuda.check(i1 %0, i32 7)
          %1 = call ptr @aptus.guard(i1 %more, ptr %p)
          %2 = load i64, ptr %1, align 8
          %3 = add i64 %next, %2
          %4 = icmp ult i64 %3, %n
          %5 = select i1 %more, i64 %3, i64 %next
          %6 = select i1 %more, i1 %4, i1 false
          br i1 %6, label %loop, label %exit
        exit:
          %result = phi i64 [ %5, %loop ]
          ret i64 %result
        }
        ");
    }

    /// The loads in the loop after the pass, and the count that it gives LLVM.
    fn loads_and_count(body: &str) -> (usize, Option<u32>) {
        with_module(&counting_loop(body), |module| {
            assert!(unroll(module));
            let text = module.to_string();
            let count = text.split_once("unroll.count\", i32 ");
            let loads = printed(module).matches("= load").count();
            (loads, count.map(|(_, rest)| rest[..1].parse().unwrap()))
        })
    }

    #[test]
    fn a_loop_with_a_check_is_unrolled_here_and_one_without_by_llvm() {
        assert_eq!(loads_and_count(&format!("{CHECK} {LOAD}")), (8, Some(1)));
        assert_eq!(loads_and_count(LOAD), (1, Some(8)));
    }

    #[test]
    fn a_loop_with_many_loads_is_unrolled_less() {
        let loads = "load i32, ptr %p\n".repeat(MOST_LOADS / 4);
        assert_eq!(loads_and_count(&(loads + LOAD)).1, Some(2));
    }

    #[test]
    fn a_loop_without_loads_or_with_a_barrier_stays() {
        assert_eq!(loads_and_count("%next = add i64 %i, 1"), (0, None));
        let barrier = format!("call void @aptus.barrier() {LOAD}");
        assert_eq!(loads_and_count(&barrier), (1, None));
    }
}
