//! Walks of a control-flow graph between its barriers.
//!
//! A *barrier block* holds one barrier. Whether that ends the block, as in a [`Cfg`], or starts it, is up to the
//! caller. The graph is a copy, so a pass may go on asking about the original while it moves edges.

use super::cfg::{BlockId, Cfg, Exit};

pub(crate) struct BarrierGraph {
    pub(crate) successors: Vec<Vec<BlockId>>,
    pub(crate) predecessors: Vec<Vec<BlockId>>,
    pub(crate) is_barrier: Vec<bool>,
}

impl BarrierGraph {
    /// The blocks must be numbered so that only the edges which close loops go back.
    pub(crate) fn new(successors: Vec<Vec<BlockId>>, is_barrier: Vec<bool>) -> Self {
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (block, successors) in successors.iter().enumerate() {
            for &next in successors {
                predecessors[next].push(block);
            }
        }
        Self {
            successors,
            predecessors,
            is_barrier,
        }
    }

    pub(crate) fn of_cfg(cfg: &Cfg) -> Self {
        let exits = cfg.blocks.iter().map(|block| block.exit);
        let is_barrier = exits.clone().map(|exit| matches!(exit, Exit::Barrier(_)));
        Self::new(exits.map(Exit::successors).collect(), is_barrier.collect())
    }

    /// The blocks from `starts` up to and including the next barrier blocks.
    pub(crate) fn up_to_barriers(&self, starts: &[BlockId]) -> Vec<BlockId> {
        walk(&self.successors, starts, &|from, _| !self.is_barrier[from])
    }

    /// The blocks from `starts` back to and including those that satisfy `is_last`.
    pub(crate) fn back_to(
        &self,
        starts: &[BlockId],
        is_last: &dyn Fn(BlockId) -> bool,
    ) -> Vec<BlockId> {
        walk(&self.predecessors, starts, &|from, _| !is_last(from))
    }

    /// The blocks at whose start a variable is live, if the blocks `uses` read it before they write it.
    pub(crate) fn live_in(
        &self,
        uses: &[BlockId],
        writes: &dyn Fn(BlockId) -> bool,
    ) -> Vec<BlockId> {
        walk(&self.predecessors, uses, &|_, earlier| !writes(earlier))
    }

    /// For each block, whether it is the header of a loop that holds a barrier.
    pub(crate) fn barrier_loop_headers(&self) -> Vec<bool> {
        let holds_barrier = |header: BlockId| {
            let mut latches = self.predecessors[header].clone();
            latches.retain(|&from| from >= header);
            let body = self.back_to(&latches, &|block| block == header);
            body.into_iter().any(|block| self.is_barrier[block])
        };
        (0..self.successors.len()).map(holds_barrier).collect()
    }
}

/// A depth-first search along the edges that `follows` accepts.
fn walk(
    edges: &[Vec<BlockId>],
    starts: &[BlockId],
    follows: &dyn Fn(BlockId, BlockId) -> bool,
) -> Vec<BlockId> {
    // Most values are used only in their own block, and their walks should cost nothing.
    let mut seen = vec![false; if starts.is_empty() { 0 } else { edges.len() }];
    let (mut pending, mut visited) = (starts.to_vec(), Vec::new());
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            visited.push(block);
            pending.extend(edges[block].iter().filter(|&&next| follows(block, next)));
        }
    }
    visited
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The loop 1 to 3 has a barrier in block 2, and the loop of block 4 has none.
    fn two_loops() -> BarrierGraph {
        let successors = vec![vec![1], vec![2], vec![3], vec![1, 4], vec![4, 5], vec![]];
        BarrierGraph::new(successors, (0..6).map(|block| block == 2).collect())
    }

    fn sorted(mut blocks: Vec<BlockId>) -> Vec<BlockId> {
        blocks.sort();
        blocks
    }

    #[test]
    fn a_walk_goes_round_a_loop_but_not_past_a_barrier() {
        assert_eq!(two_loops().up_to_barriers(&[0]), [0, 1, 2]);
        assert_eq!(sorted(two_loops().up_to_barriers(&[3])), [1, 2, 3, 4, 5]);
    }

    #[test]
    fn a_variable_is_live_back_to_where_it_is_written() {
        let live = |write| sorted(two_loops().live_in(&[4], &|block| block == write));
        assert_eq!(live(3), [4]);
        assert_eq!(live(1), [2, 3, 4]);
    }

    #[test]
    fn only_the_loop_with_a_barrier_counts() {
        let headers = two_loops().barrier_loop_headers();
        assert_eq!(headers, [false, true, false, false, false, false]);
    }
}
