//! Where a work-group waits next, after each place at which one of its work-items can panic.

use super::proof::site_of;
use super::{BARRIERS, calls};
use crate::ir::blocks::reverse_postorder;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{BasicBlock, Function, Module, Opcode, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// An index in [`Stops::barriers`], or one past the last for the kernel's end.
pub(super) type Stop = usize;

/// An edge to a block that panics, or that block itself if the whole group comes to it.
///
/// It holds no instruction, because lowering erases the call to `aptus.panic`.
#[derive(Clone, Copy)]
pub(super) struct Failure<'c> {
    pub(super) from: BasicBlock<'c>,
    /// The block that panics.
    pub(super) to: BasicBlock<'c>,
    pub(super) site: u64,
    /// Whether the kernel's proof rules it out.
    pub(super) is_provable: bool,
}

pub(super) struct Stops<'c> {
    /// The blocks that start with a barrier.
    pub(super) barriers: Vec<BasicBlock<'c>>,
    pub(super) returns: Vec<BasicBlock<'c>>,
    pub(super) failures: Vec<Failure<'c>>,
    entry: BasicBlock<'c>,
    stop_at: HashMap<BasicBlock<'c>, Stop>,
    successors: HashMap<BasicBlock<'c>, Vec<BasicBlock<'c>>>,
    predecessors: HashMap<BasicBlock<'c>, Vec<BasicBlock<'c>>>,
    /// The headers of the loops that hold a barrier.
    headers: HashSet<BasicBlock<'c>>,
}

/// What lies ahead of some block, up to the next barriers.
#[derive(Default)]
struct Ahead {
    stops: BTreeSet<Stop>,
    /// Whether a way there starts a turn of a loop that holds a barrier.
    starts_a_turn: bool,
}

impl<'c> Stops<'c> {
    pub(super) fn new(module: &Module<'c>, function: Function<'c>) -> Self {
        let blocks = reverse_postorder(function);
        let barriers = Vec::from_iter(calls(module, &BARRIERS).into_iter().map(Value::block));
        let all = || function.blocks().into_iter();
        let mut stops = Self {
            returns: (blocks.iter().copied())
                .filter(|block| block.last_instruction().is(Opcode::Ret))
                .collect(),
            failures: Vec::new(),
            entry: blocks[0],
            stop_at: barriers.iter().copied().zip(0..).collect(),
            successors: all().map(|block| (block, block.successors())).collect(),
            predecessors: all().map(|block| (block, Vec::new())).collect(),
            headers: HashSet::new(),
            barriers,
        };
        let (mut passed, mut back_edges) = (HashSet::new(), Vec::new());
        for &block in &blocks {
            passed.insert(block);
            for &next in &stops.successors[&block] {
                stops.predecessors.entry(next).or_default().push(block);
                back_edges.extend(passed.contains(&next).then_some((block, next)));
            }
        }
        back_edges.retain(|&(latch, header)| stops.holds_barrier(header, latch));
        stops.headers = back_edges.into_iter().map(|edge| edge.1).collect();
        for panic in calls(module, &[Intrinsic::Panic]) {
            let (to, (site, is_provable)) = (panic.block(), site_of(panic));
            let sources = match stops.stop_at.contains_key(&to) {
                true => &[to][..],
                false => &stops.predecessors[&to],
            };
            stops.failures.extend(sources.iter().map(|&from| Failure {
                from,
                to,
                site,
                is_provable,
            }));
        }
        stops
    }

    /// The failures that lead to each stop, unless some have no one stop that they can skip ahead to.
    pub(super) fn failures_at_each(&self) -> Option<Vec<(Stop, Vec<Failure<'c>>)>> {
        let mut each = BTreeMap::<_, Vec<_>>::new();
        for &failure in &self.failures {
            let mut ahead = match self.barriers.is_empty() || failure.from == failure.to {
                true => Ahead::default(),
                false => self.ahead_of_others(failure.from),
            };
            let stop = ahead.stops.pop_first().unwrap_or(self.barriers.len());
            if ahead.starts_a_turn || !ahead.stops.is_empty() {
                return None;
            }
            each.entry(stop).or_default().push(failure);
        }
        Some(each.into_iter().collect())
    }

    pub(super) fn can_be_first(&self, stop: Stop) -> bool {
        self.ahead(self.entry).stops.contains(&stop)
    }

    /// Whether the group can come to a barrier twice with no other between.
    pub(super) fn can_repeat(&self, stop: Stop) -> bool {
        let ahead = self.ahead(self.barriers[stop]);
        ahead.stops.contains(&stop)
    }

    /// The barriers past which `variable`, which stands for a value or a phi, is still needed.
    pub(super) fn outlived_by(&self, variable: Value<'c>) -> BTreeSet<Stop> {
        let (stores, loads): (Vec<_>, _) =
            (variable.users().into_iter()).partition(|it| it.is(Opcode::Store));
        let stored: HashSet<_> = stores.iter().map(|store| store.block()).collect();
        let comes_first = |load: &&Value<'c>| {
            let mut earlier = std::iter::successors(Some(**load), |it| it.previous_instruction());
            !stored.contains(&load.block()) || !earlier.any(|it| stores.contains(&it))
        };
        let mut pending: Vec<_> = loads
            .iter()
            .filter(comes_first)
            .map(|it| it.block())
            .collect();
        let (mut seen, mut stops) = (HashSet::new(), BTreeSet::new());
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                stops.extend(self.stop_at.get(&block));
                let earlier = self.predecessors[&block].iter();
                pending.extend(earlier.filter(|earlier| !stored.contains(earlier)));
            }
        }
        stops
    }

    fn holds_barrier(&self, header: BasicBlock<'c>, latch: BasicBlock<'c>) -> bool {
        let (mut pending, mut body) = (vec![latch], HashSet::from([header]));
        while let Some(block) = pending.pop() {
            if body.insert(block) {
                pending.extend(&self.predecessors[&block]);
            }
        }
        body.iter().any(|block| self.stop_at.contains_key(block))
    }

    fn ahead(&self, block: BasicBlock<'c>) -> Ahead {
        let (mut pending, mut seen, mut ahead) = (vec![block], HashSet::new(), Ahead::default());
        while let Some(block) = pending.pop() {
            (ahead.stops).extend(self.returns.contains(&block).then_some(self.barriers.len()));
            let successors = self.successors[&block].iter();
            for &next in successors.filter(|&&next| seen.insert(next)) {
                ahead.starts_a_turn |= self.headers.contains(&next);
                match self.stop_at.get(&next) {
                    Some(&stop) => drop(ahead.stops.insert(stop)),
                    None => pending.push(next),
                }
            }
        }
        ahead
    }

    /// What lies ahead of the work-items that do not panic, while one fails in `block`.
    fn ahead_of_others(&self, block: BasicBlock<'c>) -> Ahead {
        let (mut pending, mut seen, mut ahead) = (vec![block], HashSet::new(), Ahead::default());
        while let Some(block) = pending.pop() {
            let own = self.ahead(block);
            // It was bound to panic, so the others parted from it earlier.
            if own.stops.is_empty() && !self.stop_at.contains_key(&block) {
                let earlier = self.predecessors[&block].iter();
                pending.extend(earlier.filter(|&&earlier| seen.insert(earlier)));
            }
            ahead.stops.extend(own.stops);
            ahead.starts_a_turn |= own.starts_a_turn;
        }
        ahead
    }
}
