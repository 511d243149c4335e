//! Adds barriers at which a work-group learns of a panic, before it chooses between other barriers.
//!
//! A work-item that has panicked lacks the values that decide a branch or a loop. So it can only skip
//! ahead to a barrier that the others are sure to reach next, with no new turn of a loop around one.

use super::sub_groups::barrier;
use crate::analysis::cfg::{BlockId, Cfg, Exit};
use crate::analysis::uniformity::Uniformity;
use aptus_llvm::{Builder, Module};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub(super) fn add<'c>(module: &Module<'c>, cfg: &Cfg<'c>, analysis: &Uniformity) {
    let is_barrier = |block: BlockId| matches!(cfg.blocks[block].exit, Exit::Barrier(_));
    let (with_barriers, without): (Vec<_>, _) = cfg
        .loops()
        .partition(|blocks| blocks.clone().any(is_barrier));
    let search = Search {
        analysis,
        headers: with_barriers.iter().map(|blocks| *blocks.start()).collect(),
        plain_loops: without,
        cfg,
    };
    let can_fail = |&id: &BlockId| {
        let block = &cfg.blocks[id];
        let is_doomed = |next: BlockId| !cfg.blocks[next].can_finish;
        block.can_finish
            && (matches!(block.exit, Exit::Check { .. })
                || block.exit.successors().into_iter().any(is_doomed))
    };
    let failing = (0..cfg.blocks.len()).filter(can_fail);
    let places: BTreeSet<_> = failing
        .filter_map(|block| search.place_after(block))
        .collect();
    for block in places {
        barrier(&Builder::before(
            module,
            cfg.blocks[block].basic_block.last_instruction(),
        ));
    }
}

struct Search<'f, 'c> {
    cfg: &'f Cfg<'c>,
    analysis: &'f Uniformity,
    /// Of the loops that hold a barrier.
    headers: BTreeSet<BlockId>,
    /// The other loops, each before those within it.
    plain_loops: Vec<RangeInclusive<BlockId>>,
}

impl Search<'_, '_> {
    /// The last block that the whole group passes after a failure in `block`, if that needs a barrier.
    fn place_after(&self, block: BlockId) -> Option<BlockId> {
        let plain_loop = |block| {
            self.plain_loops
                .iter()
                .find(|blocks| blocks.contains(&block))
        };
        let first = plain_loop(block).map_or(block, |blocks| *blocks.start());
        let (mut ahead, mut place) = (BTreeSet::from([first]), None);
        while let Some(block) = ahead.pop_first() {
            let exit = self.cfg.blocks[block].exit;
            if matches!(exit, Exit::Barrier(_) | Exit::Finish) {
                return place.filter(|_| !ahead.is_empty());
            }
            if ahead.is_empty()
                && plain_loop(block).is_none()
                && self.analysis.divergence_at(self.cfg, block).is_none()
            {
                place = Some(block);
            }
            let successors = exit.successors();
            if successors.iter().any(|next| self.headers.contains(next)) {
                break;
            }
            let goes_on = |&next: &BlockId| next > block && self.cfg.blocks[next].can_finish;
            ahead.extend(successors.into_iter().filter(goes_on));
        }
        place
    }
}
