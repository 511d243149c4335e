//! Finds the loops that may wait for another work-item, and so would hang if that one had panicked.
//!
//! This is a taint analysis. A value is tainted if it may come from another work-item, through memory that others can
//! write or through a sub-group operation. Taint spreads through values and branches just as divergence does, so the
//! uniformity analysis does the work, with "varying" standing for "tainted".

use super::facts::KernelFacts;
use super::predicate::is_check;
use crate::analysis::cfg::{Block, BlockId, Callee, Exit, Inst};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use aptus_core::abi::ParamKind;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Module, Opcode};

/// The blocks that decide by a tainted value whether to leave a loop. A kernel that cannot panic has none.
pub(super) fn spin_loop_exits<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
) -> Vec<BlockId> {
    let (cfg, taint) = (&kernel.cfg, Taint(kernel));
    let panics = |block: &Block| matches!(block.exit, Exit::Check { .. } | Exit::Panic(_));
    let can_panic = cfg.blocks.iter().any(panics) || cfg.insts.iter().any(is_check);
    if !can_panic || !cfg.has_loops() || !cfg.insts.iter().any(|inst| taint.is_source(inst)) {
        return Vec::new();
    }
    let tainted = Uniformity::new(module, cfg, &taint);
    let is_exit = |&id: &BlockId| {
        let block = &cfg.blocks[id];
        let leaves = |next: BlockId| cfg.blocks[next].loop_header != block.loop_header;
        block.loop_header.is_some()
            && tainted.is_divergent(block.exit)
            && block.exit.successors().into_iter().any(leaves)
    };
    (0..cfg.blocks.len()).filter(is_exit).collect()
}

struct Taint<'a, 'c>(&'a KernelFacts<'a, 'c>);

impl Taint<'_, '_> {
    /// Whether the instruction may get its result straight from another work-item.
    fn is_source(&self, inst: &Inst) -> bool {
        match inst.callee {
            Callee::Aptus(Intrinsic::Shuffle | Intrinsic::Ballot) => true,
            _ if inst.opcode == Opcode::Store || inst.address_index().is_none() => false,
            _ if self.0.is_read_only(inst) || self.is_private(inst) => false,
            _ => self.0.param_kind(inst) != Some(ParamKind::Element),
        }
    }

    fn is_private(&self, access: &Inst) -> bool {
        matches!(self.0.provenance(access), Provenance::Private(_))
    }
}

impl Scope for Taint<'_, '_> {
    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        // A tainted value may have been stored in private memory.
        let reloads = inst.opcode == Opcode::Load && self.is_private(inst);
        (reloads || self.is_source(inst)).then_some(Shape::Varying)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_facts;
    use super::*;
    use crate::testing::kernel;

    const CHECK: &str = "call void @aptus.cuda.check(i1 true, i32 0)";

    /// Whether a loop spins that ends when `body` makes `%x` zero.
    fn spins(before: &str, body: &str, kind: ParamKind) -> bool {
        let ir = format!(
            "define void @aptus.kernel(ptr %p, i64 %len) {{
              {before}
              br label %loop
            loop:
              {body}
              %done = icmp eq i32 %x, 0
              br i1 %done, label %exit, label %loop
            exit:
              ret void
            }}"
        );
        let exits = with_facts(&ir, &kernel(&[kind]), spin_loop_exits);
        assert!(exits.is_empty() || exits == [1], "{exits:?}");
        !exits.is_empty()
    }

    #[test]
    fn a_loop_spins_if_another_work_item_can_end_it() {
        let load = "%x = load i32, ptr %p";
        for kind in [ParamKind::Atomics, ParamKind::Scatter, ParamKind::Local] {
            assert!(spins(CHECK, load, kind), "{kind:?}");
        }
        for kind in [ParamKind::Slice, ParamKind::Element, ParamKind::Value] {
            assert!(!spins(CHECK, load, kind), "{kind:?}");
        }
        let shuffle = "%x = call i32 @aptus.sub_group.shuffle(i32 1, i32 0)";
        assert!(spins(CHECK, shuffle, ParamKind::Slice));
    }

    #[test]
    fn taint_passes_through_private_memory() {
        let body = "%seen = load i32, ptr %p
            store i32 %seen, ptr %own
            %x = load i32, ptr %own";
        let before = format!("%own = alloca i32 {CHECK}");
        assert!(spins(&before, body, ParamKind::Atomics));
    }

    #[test]
    fn a_kernel_that_cannot_panic_needs_no_polls() {
        assert!(!spins("", "%x = load i32, ptr %p", ParamKind::Atomics));
    }
}
