//! Adds barriers at which a work-group learns of a panic, before it chooses between other barriers.
//!
//! A work-item that has panicked lacks the values that decide a branch or a loop. So it can only skip
//! ahead to a barrier that the others are sure to reach next, with no new turn of a loop around one.

use super::sub_groups::barrier;
use crate::analysis::cfg::{Exit, Flow, NodeId};
use crate::analysis::uniformity::Analysis;
use aptus_llvm::{Builder, Module};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub(super) fn add<'c>(module: &Module<'c>, flow: &Flow<'c>, analysis: &Analysis) {
    let is_barrier = |node: NodeId| matches!(flow.nodes[node].exit, Exit::Barrier(_));
    let (with_barriers, without): (Vec<_>, _) = flow
        .loops()
        .partition(|nodes| nodes.clone().any(is_barrier));
    let search = Search {
        analysis,
        headers: with_barriers.iter().map(|nodes| *nodes.start()).collect(),
        plain_loops: without,
        flow,
    };
    let can_fail = |&id: &NodeId| {
        let node = &flow.nodes[id];
        let is_doomed = |next: NodeId| !flow.nodes[next].can_finish;
        node.can_finish
            && (matches!(node.exit, Exit::Check { .. })
                || node.exit.successors().into_iter().any(is_doomed))
    };
    let failing = (0..flow.nodes.len()).filter(can_fail);
    let places: BTreeSet<_> = failing
        .filter_map(|node| search.place_after(node))
        .collect();
    for node in places {
        barrier(&Builder::before(
            module,
            flow.nodes[node].block.last_instruction(),
        ));
    }
}

struct Search<'f, 'c> {
    flow: &'f Flow<'c>,
    analysis: &'f Analysis,
    /// Of the loops that hold a barrier.
    headers: BTreeSet<NodeId>,
    /// The other loops, each before those within it.
    plain_loops: Vec<RangeInclusive<NodeId>>,
}

impl Search<'_, '_> {
    /// The last node that the whole group passes after a failure in `node`, if that needs a barrier.
    fn place_after(&self, node: NodeId) -> Option<NodeId> {
        let plain_loop = |node| self.plain_loops.iter().find(|nodes| nodes.contains(&node));
        let first = plain_loop(node).map_or(node, |nodes| *nodes.start());
        let (mut ahead, mut place) = (BTreeSet::from([first]), None);
        while let Some(node) = ahead.pop_first() {
            let exit = self.flow.nodes[node].exit;
            if matches!(exit, Exit::Barrier(_) | Exit::Finish) {
                return place.filter(|_| !ahead.is_empty());
            }
            if ahead.is_empty()
                && plain_loop(node).is_none()
                && self.analysis.absent(self.flow, node).is_none()
            {
                place = Some(node);
            }
            let successors = exit.successors();
            if successors.iter().any(|next| self.headers.contains(next)) {
                break;
            }
            let goes_on = |&next: &NodeId| next > node && self.flow.nodes[next].can_finish;
            ahead.extend(successors.into_iter().filter(goes_on));
        }
        place
    }
}
