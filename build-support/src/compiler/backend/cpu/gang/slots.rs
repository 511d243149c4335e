//! Where masks, phis and the values that outlive a barrier are kept.

use super::{Emitter, Packs};
use crate::compiler::backend::cpu::frame::Variable;
use crate::compiler::uniformity::{Exit, NodeId, Shape, StepId};
use crate::llvm::{IntPredicate, Opcode, Type, Value};
use std::ops::RangeInclusive;

/// A variable for each of the values that stand for one.
pub(super) type Slot<'c> = Vec<Variable<'c>>;

#[derive(Default)]
pub(super) struct Slots<'c> {
    /// For each node, the lanes that wait at it. Empty if none can, or if one edge brings them all.
    pub(super) masks: Vec<Slot<'c>>,
    /// For each phi, what the lanes that have come to it brought.
    phis: Vec<Slot<'c>>,
    /// For each step whose value a later phase needs.
    kept: Vec<Slot<'c>>,
    /// Whether lanes can wait while others are at a barrier, so that all slots must outlive it.
    pub(super) all_kept: bool,
}

impl<'c> Emitter<'_, '_, 'c> {
    /// Returns the bytes of the gang's memory, in which the kernel's arrays come first.
    pub(super) fn reserve_slots(&mut self) -> u64 {
        let (flow, analysis, b) = (self.flow, self.analysis, self.b);
        let barriers: Vec<_> = (0..flow.nodes.len())
            .filter(|&node| {
                self.place.phases.is_some() && matches!(flow.nodes[node].exit, Exit::Barrier(_))
            })
            .collect();
        self.slots.all_kept = barriers
            .iter()
            .any(|&node| !analysis.waiting(node).is_empty());
        let mut end = self.source.prepared.private_bytes * u64::from(self.gang.lanes());
        let mut reserve = |ty: Type<'c>, count: usize, kept: bool| -> Slot<'c> {
            let size = b.module().size_of(ty);
            let mut one = || {
                end = end
                    .next_multiple_of(size.next_power_of_two().min(aptus_core::abi::LOCAL_ALIGN))
                    + size;
                Variable {
                    address: b.offset(self.place.memory, end - size),
                    ty,
                }
            };
            (0..count)
                .map(|_| if kept { one() } else { b.variable(ty) })
                .collect()
        };

        let last_uses = if barriers.is_empty() {
            Vec::new()
        } else {
            self.last_uses()
        };
        let mut slots = Slots {
            all_kept: self.slots.all_kept,
            ..Slots::default()
        };
        for node in 0..flow.nodes.len() {
            let count = if analysis.waiting(node).is_empty() || self.is_passed_its_mask(node) {
                0
            } else {
                self.gang.packs
            };
            slots.masks.push(reserve(
                self.stored_mask_type(),
                count as usize,
                slots.all_kept,
            ));
        }
        for (id, step) in flow.steps.iter().enumerate() {
            let is_kept = barriers
                .iter()
                .any(|barrier| (step.node..last_uses[id]).contains(barrier));
            let mut slot = |wanted: bool, kept: bool| match analysis.step_shape(id) {
                _ if !wanted => Vec::new(),
                Shape::Varying => reserve(
                    self.wide(self.result_type(step)),
                    self.gang.packs as usize,
                    kept,
                ),
                shape => reserve(step.value.ty(), self.held_as(shape), kept),
            };
            slots
                .phis
                .push(slot(step.opcode == Opcode::Phi, slots.all_kept));
            slots
                .kept
                .push(slot(is_kept && self.input(step).is_none(), true));
        }
        self.slots = slots;
        end
    }

    /// For each step, the last node from which a use can be reached without passing the step again.
    fn last_uses(&self) -> Vec<NodeId> {
        let flow = self.flow;
        let loops: Vec<RangeInclusive<NodeId>> = flow.loops().collect();
        let mut last: Vec<_> = flow.steps.iter().map(|step| step.node).collect();
        let mut note = |id: Option<StepId>, user: NodeId| {
            let Some(id) = id else { return };
            let around = loops
                .iter()
                .filter(|nodes| nodes.contains(&user) && *nodes.start() > flow.steps[id].node);
            last[id] = around
                .map(|nodes| *nodes.end() + 1)
                .fold(last[id].max(user), NodeId::max);
        };
        for step in &flow.steps {
            for (position, operand) in step.operands.iter().enumerate() {
                note(
                    operand.step,
                    step.incoming.get(position).copied().unwrap_or(step.node),
                );
            }
        }
        for (id, node) in flow.nodes.iter().enumerate() {
            note(
                node.exit.condition().and_then(|condition| condition.step),
                id,
            );
        }
        last
    }

    /// Whether all lanes at `node` come by one edge, which has always just been taken.
    pub(super) fn is_passed_its_mask(&self, node: NodeId) -> bool {
        let nodes = &self.flow.nodes;
        let &[from] = &nodes[node].predecessors[..] else {
            return false;
        };
        !self.slots.all_kept
            && nodes[from].loop_header == nodes[node].loop_header
            && (self.analysis.parts(nodes[from].exit) || !self.analysis.is_deferred(node))
    }

    /// Without mask registers, comparisons give lanes of 32 bits, and LLVM would repack any others.
    fn stored_mask_type(&self) -> Type<'c> {
        if self.source.isa.predicates {
            self.mask_type()
        } else {
            self.wide(self.b.context().int(32))
        }
    }

    pub(super) fn waiting_at(&self, node: NodeId) -> Packs<'c> {
        let read = |&variable: &Variable<'c>| match self.b.get(variable) {
            stored if stored.ty() == self.mask_type() => stored,
            stored => self.b.icmp(IntPredicate::Slt, stored, variable.ty.zero()),
        };
        self.slots.masks[node].iter().map(read).collect()
    }

    pub(super) fn add_waiting(&self, node: NodeId, lanes: &[Value<'c>]) {
        for (&variable, &lanes) in self.slots.masks[node].iter().zip(lanes) {
            let lanes = self.b.cast(Opcode::SExt, lanes, variable.ty);
            self.b.set(
                variable,
                if self.analysis.gathers(node) {
                    self.b.or(self.b.get(variable), lanes)
                } else {
                    lanes
                },
            );
        }
    }

    pub(super) fn clear_waiting(&self, node: NodeId) {
        for &variable in &self.slots.masks[node] {
            self.b.set(variable, variable.ty.zero());
        }
    }

    /// Gives the phis of `to` their values, for the `lanes` that go there from the current node.
    pub(super) fn write_phis(&self, to: NodeId, lanes: &[Value<'c>]) {
        let others_wait = self
            .analysis
            .waiting(self.node)
            .iter()
            .any(|waiting| waiting.node == to);
        for id in self.flow.phis(to) {
            let (phi, shape) = (&self.flow.steps[id], self.analysis.step_shape(id));
            let position = phi.incoming.iter().position(|&from| from == self.node);
            let values = self.held_like(
                phi.operands[position.expect("a phi has a value for each edge")],
                shape,
            );
            for ((&variable, value), &lanes) in self.slots.phis[id].iter().zip(values).zip(lanes) {
                let blends = others_wait && shape == Shape::Varying;
                self.b.set(
                    variable,
                    if blends {
                        self.blend(lanes, value, self.b.get(variable))
                    } else {
                        value
                    },
                );
            }
        }
    }

    pub(super) fn read_phi(&self, id: StepId) -> Packs<'c> {
        let values = self.slots.phis[id]
            .iter()
            .map(|&variable| self.b.get(variable))
            .collect();
        self.forget_phi(id);
        values
    }

    /// Keeps old values from staying live until the next blend.
    pub(super) fn forget_phi(&self, id: StepId) {
        if !self.slots.all_kept && self.analysis.gathers(self.flow.steps[id].node) {
            for &variable in &self.slots.phis[id] {
                self.b.set(variable, variable.ty.poison());
            }
        }
    }

    pub(super) fn keep_for_later_phases(&self, id: StepId, values: &[Value<'c>]) {
        for (&variable, &value) in self.slots.kept[id].iter().zip(values) {
            self.b.set(variable, value);
        }
    }

    pub(super) fn value_from_earlier_phase(&self, id: StepId, index: usize) -> Option<Value<'c>> {
        let variable = self.slots.kept[id]
            .get(index)
            .filter(|_| self.flow.steps[id].node != self.node);
        // Constants are worth more as such.
        variable
            .filter(|_| !self.values[id][index].is_constant())
            .map(|&variable| self.b.get(variable))
    }
}
