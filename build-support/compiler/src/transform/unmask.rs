//! Resolves [`IF_OBSERVABLE`], so that a collective masks its `op` only where that can be seen.
//!
//! In each round of a reduction, most lanes hold values that nobody needs again. An `op` that can
//! panic, loop or touch memory must not run in those lanes, because their operands are out of order.
//! One that only computes, such as a sum, is cheaper to run in every lane than to mask:
//!
//! ```text
//! if if_observable(is_needed) { value = value + other }    becomes    value = value + other
//! ```
//!
//! The pass reads the kernel before it is optimised, while each hint is still the condition of a
//! branch. Where it cannot tell, it keeps the mask, which is always right.

use crate::ir::intrinsics::is_speculatable;
use aptus_core::symbols::IF_OBSERVABLE;
use aptus_llvm::{BasicBlock, Module, Terminator, Value};
use std::collections::HashSet;

pub(crate) fn unmask(module: &Module) {
    for hint in module.calls_to(IF_OBSERVABLE) {
        let guards_pure_code = |user: Value| {
            user == user.block().last_instruction()
                && matches!(
                    user.block().terminator(),
                    Terminator::Branch { then, otherwise, .. } if only_computes(then, otherwise)
                )
        };
        hint.replace(match hint.users().into_iter().all(guards_pure_code) {
            true => hint.ty().constant(true),
            false => hint.operand(0),
        });
    }
}

/// Whether every way from `start` comes to `end`, with no loop and only speculatable instructions.
fn only_computes<'c>(start: BasicBlock<'c>, end: BasicBlock<'c>) -> bool {
    /// A block that is `seen` and not yet `finished` is on the way here, so meeting it again is a loop.
    fn visit<'c>(
        block: BasicBlock<'c>,
        seen: &mut HashSet<BasicBlock<'c>>,
        finished: &mut HashSet<BasicBlock<'c>>,
    ) -> bool {
        if finished.contains(&block) {
            return true;
        }
        let successors = block.successors();
        seen.insert(block)
            && !successors.is_empty()
            && (block.instructions().into_iter().rev().skip(1)).all(is_speculatable)
            && successors
                .into_iter()
                .all(|next| visit(next, seen, finished))
            && finished.insert(block)
    }
    visit(start, &mut HashSet::new(), &mut HashSet::from([end]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn masked(operation: &str) -> String {
        let ir = format!(
            "define void @aptus.kernel(i1 %is_needed, i32 %a, i32 %b) {{
              %mask = call i1 @aptus.if_observable(i1 %is_needed)
              br i1 %mask, label %combine, label %end
            combine:
              %result = {operation} i32 %a, %b
              br label %end
            end:
              ret void
            }}"
        );
        after(&ir, |ir| unmask(ir))
    }

    #[test]
    fn a_sum_runs_in_every_lane() {
        insta::assert_snapshot!(masked("add"), @r"
        define void @aptus.kernel(i1 %is_needed, i32 %a, i32 %b) {
          br i1 true, label %combine, label %end
        combine:
          %result = add i32 %a, %b
          br label %end
        end:
          ret void
        }
        ");
    }

    #[test]
    fn a_division_can_trap_and_keeps_its_mask() {
        assert!(masked("udiv").contains("br i1 %is_needed"));
    }
}
