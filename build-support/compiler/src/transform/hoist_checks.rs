//! Moves a check out of an arm that does nothing else, so that the branch around it can become a `select`.
//!
//! `a.partial_cmp(&b).unwrap()` tests for NaN in only one of its arms, and so would leave a divergent branch in each
//! iteration of `min_by`.
//!
//! ```text
//!        br a > b, arm, join                        br a > b && unordered, panic, arm
//! arm:   br unordered, panic, join      =>   arm:   br a > b, empty, join
//! ```

use crate::ir::blocks::{merge_edges, redirect};
use crate::ir::intrinsics::is_speculatable;
use aptus_llvm::{BasicBlock, Builder, Module, Opcode, Terminator};

/// The most instructions that work-items which would not have gone through the arm are made to run.
const LONGEST_ARM: usize = 3;

pub(crate) fn hoist_checks(module: &Module) {
    for block in Vec::from_iter(module.definitions().into_iter().flat_map(|it| it.blocks())) {
        hoist(module, block);
    }
}

fn hoist<'c>(module: &Module<'c>, arm: BasicBlock<'c>) -> Option<()> {
    let Terminator::Branch {
        condition,
        then,
        otherwise,
    } = arm.terminator()
    else {
        return None;
    };
    let only_panics =
        |it: BasicBlock| matches!(it.terminator(), Terminator::Unreachable) && it.phis().is_empty();
    let (panic, join) = if only_panics(then) {
        (then, otherwise)
    } else {
        (otherwise, then)
    };
    let &[branch] = &arm.value().users()[..] else {
        return None;
    };
    let test = branch.block();
    let Terminator::Branch {
        condition: enters,
        then: first,
        otherwise: second,
    } = test.terminator()
    else {
        return None;
    };
    let mut body = arm.instructions();
    let check = body.pop()?;
    (only_panics(panic)
        && panic != join
        && [first, second].contains(&join)
        && body.len() <= LONGEST_ARM
        && body
            .iter()
            .all(|&it| !it.is(Opcode::Phi) && is_speculatable(it)))
    .then_some(())?;

    let b = Builder::before(module, branch);
    body.into_iter().for_each(|it| b.adopt(it));
    let in_arm = if first == arm { enters } else { b.not(enters) };
    let fails = if then == panic {
        condition
    } else {
        b.not(condition)
    };
    let fails = b.select(in_arm, fails, fails.ty().zero());

    // The new block takes the place of `test` in the phis of `join`, and then its branch.
    let rest = merge_edges(module, &[test], join);
    redirect(test, rest, join);
    rest.last_instruction().erase();
    Builder::at_end(module, rest).adopt(branch);
    Builder::at_end(module, test).branch(fails, panic, rest);
    check.erase();
    Builder::at_end(module, arm).jump(join);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn hoisted(work: &str) -> String {
        let ir = format!(
            "define float @aptus.kernel(float %a, float %b, ptr %p) {{
            entry:
              %may_win = fcmp ugt float %a, %b
              br i1 %may_win, label %arm, label %join
            arm:
              {work}
              %is_nan = fcmp ult float %a, %b
              br i1 %is_nan, label %panic, label %join
            panic:
              call void @aptus.panic(i32 0)
              unreachable
            join:
              %least = phi float [ %a, %entry ], [ %b, %arm ]
              ret float %least
            }}"
        );
        after(&ir, |ir| hoist_checks(ir))
    }

    #[test]
    fn the_check_comes_before_the_branch() {
        insta::assert_snapshot!(hoisted(""), @r"
        define float @aptus.kernel(float %a, float %b, ptr %p) {
        entry:
          %may_win = fcmp ugt float %a, %b
          %0 = fcmp ult float %a, %b
          %1 = select i1 %may_win, i1 %0, i1 false
          br i1 %1, label %panic, label %2
        arm:
          br label %join
        panic:
          call void @aptus.panic(i32 0)
          unreachable
        join:
          %least = phi float [ %b, %arm ], [ %a, %2 ]
          ret float %least
        2:
          br i1 %may_win, label %arm, label %join
        }
        ");
    }

    #[test]
    fn an_arm_that_loads_keeps_its_check() {
        assert!(hoisted("%c = load float, ptr %p").contains("br i1 %is_nan"));
    }
}
