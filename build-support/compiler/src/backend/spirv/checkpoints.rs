//! Adds *checkpoints*: barriers at which a work-group learns of a panic, before it chooses between other barriers.
//!
//! A work-item that has panicked lacks the values that decide a branch or a loop. So [`panics`](super::panics) can only
//! send it to a barrier that the others are sure to reach next, with no new iteration of a loop that holds one. Where
//! there is none, this pass adds one to the last block that the whole group passes, if it finds such a block. The
//! kernel must be in canonical form, and stays so.
//!
//! ```text
//!       br %ok, next, panic                  br %ok, next, panic
//! next: br %c, waits, exit     =>      next: call @aptus.barrier()
//!                                            br %c, waits, exit
//! ```

use crate::analysis::barriers::BarrierGraph;
use crate::analysis::cfg::{BlockId, Cfg, Exit};
use crate::analysis::uniformity::analyse_work_group;
use crate::ir::calls::call_barrier;
use aptus_core::abi::Param;
use aptus_llvm::{Builder, Module};
use std::collections::BTreeSet;

pub(super) fn insert_checkpoints(module: &Module, params: &[Param]) {
    let cfg = Cfg::of_kernel(module);
    let in_group = analyse_work_group(module, &cfg, params);
    let has_barrier = BarrierGraph::of_cfg(&cfg).barrier_loop_headers();
    let plain_loops = Vec::from_iter(cfg.loops().filter(|blocks| !has_barrier[*blocks.start()]));
    // The outermost loop around a block, of those that hold no barrier.
    let plain_loop = |block| plain_loops.iter().find(|blocks| blocks.contains(&block));
    // Sweeps forwards in the order of the blocks. Wherever the frontier is one block, every path passes through that.
    let checkpoint_after = |block: BlockId| {
        let first = plain_loop(block).map_or(block, |blocks| *blocks.start());
        let (mut frontier, mut checkpoint) = (BTreeSet::from([first]), None);
        while let Some(block) = frontier.pop_first() {
            let exit = cfg.blocks[block].exit;
            if matches!(exit, Exit::Barrier(_) | Exit::Finish) {
                return checkpoint.filter(|_| !frontier.is_empty());
            }
            if frontier.is_empty()
                && plain_loop(block).is_none()
                && in_group.divergence_at(&cfg, block).is_none()
            {
                checkpoint = Some(block);
            }
            if exit.successors().iter().any(|&next| has_barrier[next]) {
                break;
            }
            let goes_on = |&next: &BlockId| next > block && cfg.blocks[next].can_finish;
            frontier.extend(exit.successors().into_iter().filter(goes_on));
        }
        checkpoint
    };
    let can_panic = |&id: &BlockId| {
        let exit = cfg.blocks[id].exit;
        let is_doomed = |next: BlockId| !cfg.blocks[next].can_finish;
        !is_doomed(id)
            && (matches!(exit, Exit::Check { .. }) || exit.successors().into_iter().any(is_doomed))
    };
    let panicking = (0..cfg.blocks.len()).filter(can_panic);
    for block in BTreeSet::from_iter(panicking.filter_map(checkpoint_after)) {
        let end = cfg.blocks[block].basic_block.last_instruction();
        call_barrier(&Builder::before(module, end));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    /// A kernel in which `branch` follows a check.
    fn insert(branch: &str) -> String {
        let ir = format!(
            "define void @aptus.kernel(i1 %ok, i1 %c) {{
              br i1 %ok, label %next, label %panic
            panic:
              call void @aptus.panic(i32 0)
              unreachable
            next:
              {branch}
            waits:
              call void @aptus.barrier()
              br label %exit
            exit:
              ret void
            }}"
        );
        after(&ir, |module| insert_checkpoints(module, &[]))
    }

    #[test]
    fn a_branch_around_a_barrier_gets_a_checkpoint() {
        insta::assert_snapshot!(insert("br i1 %c, label %waits, label %exit"), @r"
        define void @aptus.kernel(i1 %ok, i1 %c) {
          br i1 %ok, label %next, label %panic
        panic:
          call void @aptus.panic(i32 0)
          unreachable
        next:
          call void @aptus.barrier()
          br i1 %c, label %waits, label %exit
        waits:
          call void @aptus.barrier()
          br label %exit
        exit:
          ret void
        }
        ");
    }

    #[test]
    fn a_barrier_that_is_sure_to_come_needs_none() {
        assert_eq!(
            insert("br label %waits").matches("@aptus.barrier").count(),
            1
        );
    }
}
