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
