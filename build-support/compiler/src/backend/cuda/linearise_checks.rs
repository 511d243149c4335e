//! Turns each branch to a panic into a [check](super::predicate), so that it no longer ends a block.
//!
//! The pass needs a kernel in canonical form. It leaves the old branches with constant conditions for `simplifycfg` to
//! remove. It neither moves nor merges checks, so a work-item still panics at the first one that it fails.
//!
//! ```text
//! br i1 %inside, label %next, label %fail        call void @aptus.cuda.check(i1 %inside, i32 7)
//! fail:                                     =>   br i1 true, label %next, label %fail
//!   call void @aptus.panic(i32 7)
//! ```

use super::predicate::{CHECK, equals};
use crate::analysis::cfg::{Cfg, Exit};
use aptus_llvm::{Attribute, Builder, Module, Slot};

/// Returns whether it changed anything.
pub(super) fn linearise_checks(module: &mut Module) -> bool {
    let (context, mut changed) = (module.context(), false);
    for block in Cfg::of_kernel(module).blocks {
        if let Exit::Check {
            condition,
            expected,
            site,
            ..
        } = block.exit
        {
            let branch = block.basic_block.last_instruction();
            let builder = Builder::before(module, branch);
            let passed = equals(&builder, condition.value, expected);
            let operands = [passed, context.int(32).constant(site)];
            let call = builder.call_named(CHECK, context.void(), &operands);
            call.add_call_attribute(Slot::Function, Attribute::Flag("nomerge"));
            branch.set_condition(context.int(1).constant(expected));
            changed = true;
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, with_module};

    #[test]
    fn a_branch_to_a_panic_becomes_a_check_whichever_arm_panics() {
        let ir = "define void @aptus.kernel(i1 %inside, i1 %overflows) {
              br i1 %inside, label %next, label %outside
            next:
              br i1 %overflows, label %overflow, label %end
            end:
              ret void
            outside:
              call void @aptus.panic(i32 7)
              unreachable
            overflow:
              call void @aptus.panic(i32 8)
              unreachable
            }";
        let linearised = after(ir, |module| assert!(linearise_checks(module)));
        insta::assert_snapshot!(linearised, @r"
        define void @aptus.kernel(i1 %inside, i1 %overflows) {
          call void @aptus.cuda.check(i1 %inside, i32 7)
          br i1 true, label %next, label %outside
        next:
          %1 = xor i1 %overflows, true
          call void @aptus.cuda.check(i1 %1, i32 8)
          br i1 false, label %overflow, label %end
        end:
          ret void
        outside:
          call void @aptus.panic(i32 7)
          unreachable
        overflow:
          call void @aptus.panic(i32 8)
          unreachable
        }
        ");
    }

    #[test]
    fn a_branch_whose_arms_both_finish_stays() {
        let ir = "define void @aptus.kernel(i1 %c) {
              br i1 %c, label %then, label %end
            then:
              br label %end
            end:
              ret void
            }";
        assert!(!with_module(ir, linearise_checks));
    }
}
