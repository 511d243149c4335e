//! Bounds-check elimination: removes the checks that a launch can rule out from its sizes and arguments.
//!
//! The pass needs a portable kernel in canonical form. It leaves the branches with constant conditions, for
//! `simplifycfg` to remove. What remains may run only in the launches for which the [proof](crate::analysis::ranges)
//! holds, so a back end runs the pass on a copy of the kernel, and keeps the original for the others.
//!
//! ```text
//! %ok = icmp ult i64 %id, %len              =>    br i1 true, label %next, label %panic
//! br i1 %ok, label %next, label %panic            ; if the launch has at most %len work-items
//! ```

use crate::analysis::cfg::{BlockId, Cfg, Exit};
use crate::analysis::ranges::Ranges;
use crate::ir::PortableKernel;
use aptus_core::proof::Proof;
use aptus_llvm::Module;

/// Returns the proof, or `None` if it changed nothing.
pub(crate) fn remove_provable_checks(
    module: &mut Module,
    kernel: &PortableKernel,
) -> Option<Proof> {
    let cfg = Cfg::of_kernel(module);
    let mut ranges = Ranges::new(module, &cfg, kernel);
    let (checks, proof) = (ranges.provable_checks(), ranges.into_proof());
    remove_checks(&cfg, &checks);
    (!checks.is_empty()).then_some(proof)
}

/// Makes the check that ends each of `blocks` always pass.
pub(crate) fn remove_checks(cfg: &Cfg, blocks: &[BlockId]) {
    for block in blocks.iter().map(|&id| &cfg.blocks[id]) {
        if let Exit::Check {
            condition,
            expected,
            ..
        } = block.exit
        {
            let branch = block.basic_block.last_instruction();
            branch.set_condition(condition.value.ty().constant(expected));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, kernel};
    use aptus_core::abi::ParamKind;

    #[test]
    fn a_check_of_an_id_goes_but_not_one_of_a_loaded_index() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %len) {
              %id = call i64 @aptus.global_id.0()
              %is_beyond = icmp uge i64 %id, %len
              br i1 %is_beyond, label %panic, label %read
            read:
              %index = load i64, ptr %p
              %index_fits = icmp ult i64 %index, %len
              br i1 %index_fits, label %exit, label %panic
            exit:
              ret void
            panic:
              call void @aptus.panic(i32 3)
              unreachable
            }";
        let remove = |module: &mut Module| {
            remove_provable_checks(module, &kernel(&[ParamKind::Slice])).unwrap();
        };
        insta::assert_snapshot!(after(ir, remove), @r"
        define void @aptus.kernel(ptr %p, i64 %len) {
          %id = call i64 @aptus.global_id.0()
          %is_beyond = icmp uge i64 %id, %len
          br i1 false, label %panic, label %read
        read:
          %index = load i64, ptr %p, align 8
          %index_fits = icmp ult i64 %index, %len
          br i1 %index_fits, label %exit, label %panic
        exit:
          ret void
        panic:
          call void @aptus.panic(i32 3)
          unreachable
        }
        ");
    }
}
