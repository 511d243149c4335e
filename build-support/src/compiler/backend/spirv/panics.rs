//! Reports panics, and makes a work-group leave together.
//!
//! OpenCL requires all of a group to reach the same barrier, so a work-item that panics cannot just
//! return. It raises a flag in local memory and goes to the barrier that the others will reach next,
//! after which all see the flag and leave. If that could be one of several, those are merged into
//! one *meeting*, from which each work-item goes on as it would have. The kernel's end can be among them.

use super::blocks::{in_order, redirect, separate_entry, split_before, variable};
use super::entry::{local_memory, panic_arguments};
use super::recompute::recompute_indices;
use super::sub_groups::{SubGroups, barrier};
use super::{BARRIERS, calls, kernel_of};
use crate::compiler::backend::BackendError;
use crate::compiler::uniformity::canonicalise;
use crate::llvm::{Block, Builder, Function, IntPredicate, Module, Opcode, TypeKind, Value};
use aptus_core::symbols::Intrinsic;
use std::collections::{BTreeSet, HashMap, HashSet};

pub(super) fn lower(module: &Module, sub_groups: SubGroups) -> Result<(), BackendError> {
    let (panics, barriers) = (calls(module, &[Intrinsic::Panic]), calls(module, &BARRIERS));
    let is_emulated = sub_groups == SubGroups::Emulated;
    if panics.is_empty() && !is_emulated {
        return Ok(());
    }
    // The uniformity check is what shows that the others go where a panicking work-item would have.
    let merge_all = is_emulated || !calls(module, &[Intrinsic::VouchedBarrier]).is_empty();
    let has_barriers = !barriers.is_empty();
    if has_barriers {
        recompute_indices(module, kernel_of(module));
        separate_entry(module);
        for barrier in barriers {
            split_before(module, barrier).jump(barrier.block());
        }
        module.run_passes("function(adce,reg2mem)", None)?;
    }

    let function = kernel_of(module);
    let graph = Graph::new(module, function);
    let demoted = (function.entry_block().instructions().into_iter()).filter(|it| {
        it.is(Opcode::Alloca) && !matches!(it.allocated_type().kind(), TypeKind::Array(..))
    });
    let rewiring = Rewiring::new(module, function, demoted.collect());
    let (mut needs_start, first) = (false, graph.next_stops([function.entry_block()]));
    for meeting in graph.meetings(merge_all) {
        if meeting.stops.iter().all(|&stop| stop == graph.end()) {
            rewiring.divert(&meeting.failures, rewiring.report);
        } else if meeting.stops.len() > 1 || !meeting.failures.is_empty() {
            needs_start |= !meeting.failures.is_empty() && !meeting.stops.is_disjoint(&first);
            rewiring.meet(&graph, &meeting);
        }
    }
    // No flag may be raised before all have cleared it.
    if needs_start {
        barrier(&Builder::before(
            module,
            function.entry_block().last_instruction(),
        ));
    }
    let is_abandoned = |block: &Block| !block.value().is_used() && block.successors().is_empty();
    function
        .blocks()
        .into_iter()
        .skip(1)
        .filter(is_abandoned)
        .for_each(Block::erase);
    // A meeting can be a second way into a loop, which drivers may refuse. There are no phis now
    // to trouble `fix-irreducible`, and PoCL 7.1 crashes on the loops that `canonicalise` makes here.
    if has_barriers {
        module.run_passes(
            "function(unreachableblockelim,lower-switch,fix-irreducible)",
            None,
        )?;
    } else {
        canonicalise(module)?;
    }
    Ok(module.run_passes("function(mem2reg,instsimplify,adce)", None)?)
}

/// A place where work-items wait: an index in [`Graph::barriers`], or [`Graph::end`].
type Stop = usize;

/// An edge to a block that panics.
struct Failure<'c> {
    from: Block<'c>,
    panic: Value<'c>,
}

#[derive(Default)]
struct Meeting<'c> {
    stops: BTreeSet<Stop>,
    failures: Vec<Failure<'c>>,
    /// Whether the group can come to it twice with no other barrier between.
    repeats: bool,
}

struct Graph<'c> {
    /// Each starts its block.
    barriers: Vec<Value<'c>>,
    returns: Vec<Block<'c>>,
    panics: Vec<Value<'c>>,
    stop_at: HashMap<Block<'c>, Stop>,
    successors: HashMap<Block<'c>, Vec<Block<'c>>>,
    predecessors: HashMap<Block<'c>, Vec<Block<'c>>>,
}

impl<'c> Graph<'c> {
    fn new(module: &Module<'c>, function: Function<'c>) -> Self {
        let (blocks, barriers) = (in_order(function), calls(module, &BARRIERS));
        let mut predecessors: HashMap<_, _> = (function.blocks().into_iter())
            .map(|block| (block, Vec::new()))
            .collect();
        for &block in &blocks {
            for next in block.successors() {
                predecessors.entry(next).or_default().push(block);
            }
        }
        Self {
            returns: (blocks.iter().copied())
                .filter(|block| block.last_instruction().is(Opcode::Ret))
                .collect(),
            panics: calls(module, &[Intrinsic::Panic]),
            stop_at: barriers
                .iter()
                .map(|barrier| barrier.block())
                .zip(0..)
                .collect(),
            successors: (function.blocks().into_iter())
                .map(|block| (block, block.successors()))
                .collect(),
            predecessors,
            barriers,
        }
    }

    fn end(&self) -> Stop {
        self.barriers.len()
    }

    /// Where a work-item that leaves one of `blocks` can wait next.
    fn next_stops(&self, blocks: impl IntoIterator<Item = Block<'c>>) -> BTreeSet<Stop> {
        let (mut pending, mut seen, mut stops) =
            (Vec::from_iter(blocks), HashSet::new(), BTreeSet::new());
        while let Some(block) = pending.pop() {
            stops.extend(self.returns.contains(&block).then_some(self.end()));
            for &next in self.successors[&block]
                .iter()
                .filter(|&&next| seen.insert(next))
            {
                match self.stop_at.get(&next) {
                    Some(&stop) => drop(stops.insert(stop)),
                    None => pending.push(next),
                }
            }
        }
        stops
    }

    /// Where the work-items that do not panic can wait next, while one fails in `block`.
    fn stops_of_others(&self, block: Block<'c>) -> BTreeSet<Stop> {
        let (mut pending, mut seen, mut stops) = (vec![block], HashSet::new(), BTreeSet::new());
        while let Some(block) = pending.pop() {
            let own = self.next_stops([block]);
            if own.is_empty() && !self.stop_at.contains_key(&block) {
                pending.extend(
                    self.predecessors[&block]
                        .iter()
                        .filter(|&&earlier| seen.insert(earlier)),
                );
            }
            stops.extend(own);
        }
        stops
    }

    /// Every stop and every failure is in one meeting.
    fn meetings(&self, merge_all: bool) -> Vec<Meeting<'c>> {
        let alone = |stop| Meeting {
            stops: BTreeSet::from([stop]),
            ..Meeting::default()
        };
        let mut meetings: Vec<_> = (0..=self.end()).map(alone).collect();
        if merge_all {
            merge(&mut meetings, &(0..=self.end()).collect());
        }
        for &panic in &self.panics {
            // The whole group comes to a block that starts with a barrier, as it does to the first.
            let block = panic.block();
            let is_for_all =
                self.stop_at.contains_key(&block) || self.predecessors[&block].is_empty();
            let sources = if is_for_all {
                &[block][..]
            } else {
                &self.predecessors[&block]
            };
            for &from in sources {
                let stops = match self.barriers.is_empty() || is_for_all {
                    true => BTreeSet::new(),
                    false => self.stops_of_others(from),
                };
                let stops = if stops.is_empty() {
                    BTreeSet::from([self.end()])
                } else {
                    stops
                };
                merge(&mut meetings, &stops)
                    .failures
                    .push(Failure { from, panic });
            }
        }
        for meeting in &mut meetings {
            let barriers = meeting
                .stops
                .iter()
                .filter_map(|&stop| self.barriers.get(stop));
            let next = self.next_stops(barriers.map(|barrier| barrier.block()));
            // A block that starts with a barrier may go straight to a panic, and so to the kernel's end.
            meeting.repeats =
                !next.is_disjoint(&meeting.stops) || meeting.stops.contains(&self.end());
        }
        meetings
    }
}

/// Makes one meeting of all that have one of `stops`.
fn merge<'a, 'c>(
    meetings: &'a mut Vec<Meeting<'c>>,
    stops: &BTreeSet<Stop>,
) -> &'a mut Meeting<'c> {
    let mut merged = Meeting::default();
    for meeting in meetings.extract_if(.., |meeting| !meeting.stops.is_disjoint(stops)) {
        merged.stops.extend(meeting.stops);
        merged.failures.extend(meeting.failures);
    }
    meetings.push(merged);
    meetings.last_mut().expect("it has just been added")
}

struct Rewiring<'m, 'c> {
    module: &'m Module<'c>,
    function: Function<'c>,
    /// The variables that stand for values which cross from block to block.
    demoted: Vec<Value<'c>>,
    /// A variable: one more than the site of the panic.
    code: Value<'c>,
    /// Reports that, and returns.
    report: Block<'c>,
}

impl<'m, 'c> Rewiring<'m, 'c> {
    fn new(module: &'m Module<'c>, function: Function<'c>, demoted: Vec<Value<'c>>) -> Self {
        let word = module.context().int(32);
        let code = variable(module, function, word.poison());
        let [report, write, exit] = [(); 3].map(|()| function.append_block());
        let [slot, tag] = panic_arguments(function);
        // Of work-items that race for the slot, any may win.
        let builder = Builder::at_end(module, report);
        builder.branch(
            builder.icmp(IntPredicate::Eq, builder.load(word, slot), word.zero()),
            write,
            exit,
        );
        builder.move_to_end(write);
        builder.store(
            builder.add(builder.resize(tag, word), builder.load(word, code)),
            slot,
        );
        builder.jump(exit);
        builder.move_to_end(exit);
        builder.ret(None);
        Self {
            module,
            function,
            demoted,
            code,
            report,
        }
    }

    fn new_block(&self) -> Builder<'m, 'c> {
        Builder::at_end(self.module, self.function.append_block())
    }

    /// Makes each failure set its code and go to `next`.
    fn divert(&self, failures: &[Failure<'c>], next: Block<'c>) {
        for &Failure { from, panic } in failures {
            let (builder, site) = (self.new_block(), panic.operand(0));
            builder.store(builder.add(site, site.ty().constant(1)), self.code);
            builder.jump(next);
            if from == panic.block() {
                from.last_instruction().erase();
                panic.erase();
                Builder::at_end(self.module, from).jump(builder.block());
            } else {
                redirect(from, panic.block(), builder.block());
            }
        }
    }

    fn meet(&self, graph: &Graph<'c>, meeting: &Meeting<'c>) {
        let word = self.module.context().int(32);
        let (gather, origin) = (
            self.new_block(),
            variable(self.module, self.function, word.poison()),
        );
        let (gathering, mut onward) = (gather.block(), Vec::new());
        for &stop in &meeting.stops {
            let arrive = self.new_block();
            arrive.store(word.constant(onward.len() as u64), origin);
            arrive.jump(gathering);
            let block = match graph.barriers.get(stop) {
                Some(barrier) => {
                    let block = barrier.block();
                    barrier.erase();
                    for branch in block.value().users() {
                        redirect(branch.block(), block, arrive.block());
                    }
                    block
                }
                None => {
                    for &block in &graph.returns {
                        block.last_instruction().erase();
                        Builder::at_end(self.module, block).jump(arrive.block());
                    }
                    let end = self.new_block();
                    end.ret(None);
                    end.block()
                }
            };
            onward.push((onward.len() as u64, block));
        }
        barrier(&gather);
        if !meeting.failures.is_empty() {
            self.leave_after_failure(&gather, meeting);
        }
        gather.switch(gather.load(word, origin), onward[0].1, &onward[1..]);
    }

    /// `gather` is just after the meeting's barrier, and is left where no work-item has panicked.
    fn leave_after_failure(&self, gather: &Builder<'m, 'c>, meeting: &Meeting<'c>) {
        let (word, int) = (self.module.context().int(32), self.module.context().int(64));
        // A flag raised for the next visit must not be seen at this one, so visits take two in turns.
        let (flags, turn) = (
            local_memory(self.module, 8, 4),
            variable(self.module, self.function, int.zero()),
        );
        let flag = |builder: &Builder<'_, 'c>| builder.gep(word, flags, &[builder.load(int, turn)]);
        let start = Builder::before(self.module, self.function.entry_block().last_instruction());
        for index in 0..=u8::from(meeting.repeats) {
            start.store(word.zero(), start.gep(word, flags, &[int.constant(index)]));
        }

        let fail = self.new_block();
        fail.store(fail.load(word, self.code), flag(&fail));
        for &variable in &self.demoted {
            fail.store(variable.allocated_type().poison(), variable);
        }
        fail.jump(gather.block());
        self.divert(&meeting.failures, fail.block());

        let (code, onward) = (gather.load(word, flag(gather)), gather.new_block());
        gather.store(code, self.code);
        gather.branch(
            gather.icmp(IntPredicate::Eq, code, word.zero()),
            onward,
            self.report,
        );
        gather.move_to_end(onward);
        if meeting.repeats {
            gather.store(gather.sub(int.constant(1), gather.load(int, turn)), turn);
        }
    }
}
