//! Emits a kernel's control flow for the one or more work-items of a thread.
//!
//! Where the work-items are sure to be at the same block, their instructions are interleaved, and an instruction
//! that gives all the same value is emitted once. Where they may part, each in turn runs its own
//! copy of the blocks up to the one at which they meet again.
//!
//! Phis, and values that leave such a copy, go through stack slots, which LLVM then removes.

use super::coarse::Coarsening;
use super::entry::Entry;
use super::place::Place;
use super::straighten::is_check;
use super::{Kernel, inst};
use crate::analysis::cfg::{BlockId, Exit, Inst, InstId, Operand};
use aptus_llvm::{BasicBlock, Builder, IntPredicate, Opcode, TypeKind, Value};

use std::collections::HashMap;
use std::ops::Range;

/// The work-items of a thread in the coarse form.
pub(super) struct Team<'a, 'c> {
    pub(super) coarsening: &'a Coarsening,
    pub(super) places: Vec<Place<'c>>,
    /// Where to go, with nothing done, if a guess is wrong.
    pub(super) retreat: BasicBlock<'c>,
}

/// Runs the work-item at `place`, and leaves the builder where it has finished.
pub(super) fn run_one<'c>(entry: &Entry<'_, 'c>, place: Place<'c>) {
    Body::new(entry, &[place], None).emit();
}

/// Likewise for a team.
pub(super) fn run_team<'c>(entry: &Entry<'_, 'c>, team: &Team<'_, 'c>) {
    Body::new(entry, &team.places, Some(team)).emit();
}

struct Body<'a, 'c> {
    entry: &'a Entry<'a, 'c>,
    builder: &'a Builder<'a, 'c>,
    kernel: &'a Kernel<'a, 'c>,
    places: &'a [Place<'c>],
    team: Option<&'a Team<'a, 'c>>,
    /// The block of each block that the work-items run together.
    basic_blocks: Vec<Option<BasicBlock<'c>>>,
    /// The latest value of an instruction for a work-item.
    values: HashMap<(InstId, usize), Value<'c>>,
    slots: HashMap<(InstId, usize), Value<'c>>,
}

/// One work-item's copy of the blocks that it runs alone.
struct Solo<'c> {
    item: usize,
    basic_blocks: HashMap<BlockId, BasicBlock<'c>>,
    pending: Vec<BlockId>,
    /// The start of the next work-item's turn, unless this is the last.
    next_turn: Option<BasicBlock<'c>>,
}

impl<'a, 'c> Body<'a, 'c> {
    fn new(
        entry: &'a Entry<'a, 'c>,
        places: &'a [Place<'c>],
        team: Option<&'a Team<'a, 'c>>,
    ) -> Self {
        let (builder, kernel) = (&entry.builder, entry.kernel);
        let is_together = |block| team.is_none_or(|team| team.coarsening.is_together(block));
        let basic_blocks = (0..kernel.cfg.blocks.len())
            .map(|block| is_together(block).then(|| builder.new_block()))
            .collect();
        Self {
            entry,
            builder,
            kernel,
            places,
            team,
            basic_blocks,
            values: HashMap::new(),
            slots: HashMap::new(),
        }
    }

    fn emit(mut self) {
        self.builder
            .jump(self.basic_blocks[0].expect("work-items start together"));
        for (id, block) in self.kernel.cfg.blocks.iter().enumerate() {
            let Some(basic_block) = self.basic_blocks[id] else {
                continue;
            };
            self.builder.move_to_end(basic_block);
            block
                .insts
                .clone()
                .for_each(|inst| self.inst_together(inst));
            if self
                .team
                .is_some_and(|team| team.coarsening.is_divergent(block.exit))
            {
                self.in_turns(|body, solo| body.leave(id, Some(solo)));
            } else {
                self.leave(id, None);
            }
        }
    }

    /// Whether the work-items have one value for the instruction, where they are together.
    fn is_shared(&self, id: InstId) -> bool {
        let is_together = self.basic_blocks[self.kernel.cfg.insts[id].block].is_some();
        is_together && self.team.is_none_or(|team| team.coarsening.is_uniform(id))
    }

    fn inst_together(&mut self, id: InstId) {
        if self.check_inst(id, 0..self.places.len()) {
            return;
        }
        let inst = &self.kernel.cfg.insts[id];
        let guessing = self.team.filter(|team| team.coarsening.is_speculated(id));
        let once = self.is_shared(id) && guessing.is_none() && !acts_for_each_item(inst);
        let count = if once { 1 } else { self.places.len() };
        let mut values: Vec<_> = (0..count).map(|item| self.inst(id, item)).collect();
        if let Some(team) = guessing {
            values = vec![self.confirm_equal(&values, team.retreat)];
        }
        for item in 0..self.places.len() {
            self.values
                .insert((id, item), values[item.min(values.len() - 1)]);
        }
    }

    /// Goes on if all `conditions` are equal, and returns that value.
    fn confirm_equal(&self, conditions: &[Value<'c>], otherwise: BasicBlock<'c>) -> Value<'c> {
        let builder = self.builder;
        let conditions: Vec<_> = conditions
            .iter()
            .map(|&condition| builder.freeze(condition))
            .collect();
        let all = self.fold(Opcode::And, conditions.iter().copied());
        let any = self.fold(Opcode::Or, conditions.iter().copied());
        let confirmed = builder.new_block();
        builder.branch(
            builder.icmp(IntPredicate::Eq, all, any),
            confirmed,
            otherwise,
        );
        builder.move_to_end(confirmed);
        all
    }

    fn fold(&self, opcode: Opcode, values: impl Iterator<Item = Value<'c>>) -> Value<'c> {
        let result = values.reduce(|left, right| self.builder.binary(opcode, left, right));
        result.expect("a thread has a work-item")
    }

    fn inst(&mut self, id: InstId, item: usize) -> Value<'c> {
        let inst = &self.kernel.cfg.insts[id];
        if inst.opcode == Opcode::Phi {
            return self.load(id, item);
        }
        let operands: Vec<_> = inst
            .operands
            .iter()
            .map(|&operand| self.value(operand, item, inst.block))
            .collect();
        if inst.opcode == Opcode::Alloca {
            return self.entry.on_stack().copy(inst.value, |size| size);
        }
        inst::emit(self.entry, inst, operands, &self.places[item])
    }

    /// What `operand` is for a work-item that is in `block`.
    fn value(&mut self, operand: Operand<'c>, item: usize, block: BlockId) -> Value<'c> {
        let Some(id) = operand.inst else {
            return self.entry.param(operand.value).unwrap_or(operand.value);
        };
        let home = self.kernel.cfg.insts[id].block;
        if home == block || self.basic_blocks[home].is_some() {
            self.values[&(id, item)]
        } else {
            self.load(id, item)
        }
    }

    fn slot(&mut self, id: InstId, item: usize) -> Value<'c> {
        let ty = self.kernel.cfg.insts[id].value.ty();
        *self
            .slots
            .entry((id, item))
            .or_insert_with(|| self.entry.on_stack().alloca(ty))
    }

    fn load(&mut self, id: InstId, item: usize) -> Value<'c> {
        self.builder
            .load(self.kernel.cfg.insts[id].value.ty(), self.slot(id, item))
    }

    /// Has each work-item in turn do `start`, and then run alone until it meets the others.
    fn in_turns(&mut self, start: impl Fn(&mut Self, &mut Solo<'c>)) {
        for item in 0..self.places.len() {
            let next_turn = (item + 1 < self.places.len()).then(|| self.builder.new_block());
            let mut solo = Solo {
                item,
                basic_blocks: HashMap::new(),
                pending: Vec::new(),
                next_turn,
            };
            start(self, &mut solo);
            while let Some(block) = solo.pending.pop() {
                self.builder.move_to_end(solo.basic_blocks[&block]);
                self.kernel.cfg.blocks[block]
                    .insts
                    .clone()
                    .for_each(|id| self.inst_alone(id, item));
                self.leave(block, Some(&mut solo));
            }
            if let Some(next_turn) = next_turn {
                self.builder.move_to_end(next_turn);
            }
        }
    }

    fn inst_alone(&mut self, id: InstId, item: usize) {
        if self.check_inst(id, item..item + 1) {
            return;
        }
        let value = self.inst(id, item);
        self.values.insert((id, item), value);
        if value.ty().kind() != TypeKind::Void && self.kernel.cfg.insts[id].opcode != Opcode::Phi {
            self.builder.store(value, self.slot(id, item));
        }
    }

    /// Ends `block` for one work-item, or for all if they go the same way.
    fn leave(&mut self, block: BlockId, mut solo: Option<&mut Solo<'c>>) {
        let (builder, items) = (self.builder, self.items(solo.as_deref()));
        if self.kernel.may_wait[block] {
            self.entry.panics.poll(self.entry);
        }
        match self.kernel.cfg.blocks[block].exit {
            Exit::Jump(next) | Exit::Barrier(next) => self.go(block, next, solo),
            Exit::Branch {
                condition,
                then,
                otherwise,
            } => {
                let arms = [then, otherwise].map(|next| (next, builder.new_block()));
                builder.branch(
                    self.value(condition, items.start, block),
                    arms[0].1,
                    arms[1].1,
                );
                for (next, arm) in arms {
                    builder.move_to_end(arm);
                    self.go(block, next, solo.as_deref_mut());
                }
            }
            Exit::Check {
                condition,
                expected,
                site,
                next,
            } => {
                self.check(condition, expected, site, block, items);
                self.go(block, next, solo);
            }
            Exit::Panic(site) => self.entry.panics.raise(self.entry, site),
            Exit::Unreachable => builder.unreachable(),
            Exit::Finish => {}
        }
    }

    /// Panics at `site` unless `condition` is as `expected` for each of `items`.
    fn check(
        &mut self,
        condition: Operand<'c>,
        expected: bool,
        site: u32,
        block: BlockId,
        items: Range<usize>,
    ) {
        let mut each: Vec<_> = items
            .map(|item| self.value(condition, item, block))
            .collect();
        each.dedup();
        let passed = match expected {
            true => self.fold(Opcode::And, each.into_iter()),
            false => self.builder.not(self.fold(Opcode::Or, each.into_iter())),
        };
        self.entry.panics.unless(self.entry, passed, site);
    }

    /// Makes the instruction's check, if it is one.
    fn check_inst(&mut self, id: InstId, items: Range<usize>) -> bool {
        let inst = &self.kernel.cfg.insts[id];
        if is_check(inst) {
            let site = inst.operands[1]
                .value
                .as_u64()
                .expect("panic sites are constants");
            self.check(inst.operands[0], true, site as u32, inst.block, items);
        }
        is_check(inst)
    }

    fn items(&self, solo: Option<&Solo>) -> Range<usize> {
        solo.map_or(0..self.places.len(), |solo| solo.item..solo.item + 1)
    }

    /// Takes the edge from one block to another.
    fn go(&mut self, from: BlockId, to: BlockId, solo: Option<&mut Solo<'c>>) {
        if solo.is_none() && self.basic_blocks[to].is_none() {
            return self.in_turns(|body, solo| body.go(from, to, Some(solo)));
        }
        self.set_phis(from, to, self.items(solo.as_deref()));
        let basic_block = match (self.basic_blocks[to], solo) {
            (Some(together), solo) => solo.and_then(|solo| solo.next_turn).unwrap_or(together),
            (None, Some(solo)) => *solo.basic_blocks.entry(to).or_insert_with(|| {
                solo.pending.push(to);
                self.builder.new_block()
            }),
            (None, None) => unreachable!("they take turns"),
        };
        self.builder.jump(basic_block);
    }

    fn set_phis(&mut self, from: BlockId, to: BlockId, items: Range<usize>) {
        // One phi may read another, so all are read before any is written.
        let mut writes = Vec::new();
        for id in self.kernel.cfg.phis(to) {
            let phi = &self.kernel.cfg.insts[id];
            let edge = phi
                .incoming
                .iter()
                .position(|&block| block == from)
                .expect("a phi has each edge");
            let end = if self.is_shared(id) { 1 } else { items.end };
            for item in items.start..end {
                writes.push((
                    self.value(phi.operands[edge], item, from),
                    self.slot(id, item),
                ));
            }
        }
        for (value, slot) in writes {
            self.builder.store(value, slot);
        }
    }
}

/// Whether an instruction has an effect that each work-item must have, even with equal operands.
fn acts_for_each_item(inst: &Inst) -> bool {
    inst.value.ty().kind() == TypeKind::Void && !inst.callee.is_barrier()
}
