//! The dominators and natural loops of a function in any form, for the passes that run before [`canonicalise()`](super::canonicalise()).

use super::order::{Dominators, dominators};
use aptus_llvm::{BasicBlock, Function, Terminator, Value};
use std::collections::{HashMap, HashSet};

/// A snapshot of the edges between a function's blocks.
pub(crate) struct FlowGraph<'c> {
    blocks: Vec<BasicBlock<'c>>,
    numbers: HashMap<BasicBlock<'c>, usize>,
    successors: Vec<Vec<usize>>,
    tree: Dominators,
    can_finish: Vec<bool>,
}

pub(crate) struct Loop<'c> {
    pub(crate) header: BasicBlock<'c>,
    /// One for each edge back to the header.
    pub(crate) latches: Vec<BasicBlock<'c>>,
    /// Each comes after those that dominate it.
    pub(crate) blocks: Vec<BasicBlock<'c>>,
    members: HashSet<BasicBlock<'c>>,
}

impl<'c> FlowGraph<'c> {
    /// `None` if a loop has several ways in.
    pub(crate) fn of_reducible(function: Function<'c>) -> Option<Self> {
        let blocks = function.blocks();
        let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors =
            |block: &BasicBlock<'c>| block.successors().iter().map(|it| numbers[it]).collect();
        let successors = Vec::from_iter(blocks.iter().map(successors));
        let tree = dominators(&successors);
        let mut can_finish = vec![false; blocks.len()];
        let returns = |&id: &usize| matches!(blocks[id].terminator(), Terminator::Return);
        let mut work = Vec::from_iter((0..blocks.len()).filter(returns));
        while let Some(id) = work.pop() {
            if !std::mem::replace(&mut can_finish[id], true) {
                work.extend(&tree.predecessors[id]);
            }
        }
        tree.is_reducible().then_some(Self {
            blocks,
            numbers,
            successors,
            tree,
            can_finish,
        })
    }

    /// Each loop comes before those inside it.
    pub(crate) fn loops(&self) -> Vec<Loop<'c>> {
        let natural_loop = |&header: &usize| {
            let latches = Some(self.tree.latches(header)).filter(|it| !it.is_empty())?;
            let (mut members, mut work) = (HashSet::from([header]), latches.clone());
            while let Some(id) = work.pop() {
                if members.insert(id) {
                    work.extend(&self.tree.predecessors[id]);
                }
            }
            let mut members = Vec::from_iter(members);
            members.sort_by_key(|&id| self.tree.rank[id]);
            let blocks = self.blocks_of(&members);
            Some(Loop {
                header: self.blocks[header],
                latches: self.blocks_of(&latches),
                members: blocks.iter().copied().collect(),
                blocks,
            })
        };
        let headers = self.tree.topological.iter();
        headers.filter_map(natural_loop).collect()
    }

    fn blocks_of(&self, ids: &[usize]) -> Vec<BasicBlock<'c>> {
        ids.iter().map(|&id| self.blocks[id]).collect()
    }

    /// Those that can be reached, each after those that dominate it.
    pub(crate) fn blocks(&self) -> Vec<BasicBlock<'c>> {
        self.blocks_of(&self.tree.topological)
    }

    /// Whether every way to `lower`, which can be reached, passes through `upper`.
    pub(crate) fn dominates(&self, upper: BasicBlock<'c>, lower: BasicBlock<'c>) -> bool {
        (self.tree).dominates(self.numbers[&upper], self.numbers[&lower])
    }

    /// The predecessors of the header, if there are just two.
    pub(crate) fn entry_and_latch(
        &self,
        looped: &Loop<'c>,
    ) -> Option<(BasicBlock<'c>, BasicBlock<'c>)> {
        // Phis name the blocks that cannot be reached too, so those are counted.
        let is_plain = looped.header.value().users().len() == 2;
        match self.predecessors(looped.header)[..] {
            [entry, latch] if is_plain => Some((entry, latch)),
            _ => None,
        }
    }

    /// One for each edge from a block that can be reached.
    pub(crate) fn predecessors(&self, block: BasicBlock<'c>) -> Vec<BasicBlock<'c>> {
        self.blocks_of(&self.tree.predecessors[self.numbers[&block]])
    }

    /// `block`, which can be reached, and then those that dominate it, the nearest first.
    pub(crate) fn dominators(&self, block: BasicBlock<'c>) -> impl Iterator<Item = BasicBlock<'c>> {
        let above = |&id: &usize| (id != 0).then(|| self.tree.dominator[id]);
        std::iter::successors(Some(self.numbers[&block]), above).map(|id| self.blocks[id])
    }

    /// Whether work-items can leave the loop at `block` without being bound to panic.
    pub(crate) fn is_exiting(&self, block: BasicBlock<'c>, looped: &Loop<'c>) -> bool {
        let leaves = |&next: &usize| !looped.contains(self.blocks[next]) && self.can_finish[next];
        self.successors[self.numbers[&block]].iter().any(leaves)
    }
}

impl<'c> Loop<'c> {
    pub(crate) fn contains(&self, block: BasicBlock<'c>) -> bool {
        self.members.contains(&block)
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = Value<'c>> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    pub(crate) fn defines(&self, value: Value<'c>) -> bool {
        value.opcode().is_some() && self.contains(value.block())
    }
}
