//! The variables that hold masks and phis while lanes wait.

use super::{Emitter, Packs};
use crate::analysis::cfg::{NodeId, StepId};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::frame::Variable;
use aptus_llvm::{Opcode, Value};

/// A variable for each of the values that stand for one.
type Slot<'c> = Vec<Variable<'c>>;

#[derive(Default)]
pub(super) struct Slots<'c> {
    /// For each node, the lanes that wait at it. Empty if none can, or if one edge brings them all.
    masks: Vec<Slot<'c>>,
    /// For each phi, what the lanes that have come to it brought.
    phis: Vec<Slot<'c>>,
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn reserve_slots(&mut self) {
        let (flow, analysis, packs) = (self.flow, self.analysis, self.gang.packs as usize);
        let reserve = |ty, count: usize| (0..count).map(|_| self.b.variable(ty)).collect();
        let mask = |node| match analysis.waiting(node).is_empty() || self.is_passed_its_mask(node) {
            true => Vec::new(),
            false => reserve(self.mask_type(), packs),
        };
        let phi = |id: StepId| match (flow.steps[id].opcode, analysis.step_shape(id)) {
            (Opcode::Phi, Shape::Varying) => reserve(self.wide(flow.steps[id].value.ty()), packs),
            (Opcode::Phi, shape) => reserve(flow.steps[id].value.ty(), self.held_as(shape)),
            _ => Vec::new(),
        };
        self.slots = Slots {
            masks: (0..flow.nodes.len()).map(mask).collect(),
            phis: (0..flow.steps.len()).map(phi).collect(),
        };
        (0..flow.nodes.len()).for_each(|node| self.vacate(node));
    }

    /// Whether all lanes at `node` come by one edge, which has always just been taken.
    pub(super) fn is_passed_its_mask(&self, node: NodeId) -> bool {
        let nodes = &self.flow.nodes;
        let &[from] = &nodes[node].predecessors[..] else {
            return false;
        };
        nodes[from].loop_header == nodes[node].loop_header
            && (self.analysis.parts(nodes[from].exit) || !self.analysis.is_deferred(node))
    }

    pub(super) fn waiting_at(&self, node: NodeId) -> Packs<'c> {
        self.slots.masks[node]
            .iter()
            .map(|&variable| self.b.get(variable))
            .collect()
    }

    pub(super) fn add_waiting(&self, node: NodeId, lanes: &[Value<'c>]) {
        for (&variable, &lanes) in self.slots.masks[node].iter().zip(lanes) {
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

    /// Nobody waits at `node` any more. Its phis are forgotten too, or they would hold registers until the next blend.
    pub(super) fn vacate(&self, node: NodeId) {
        for &variable in &self.slots.masks[node] {
            self.b.set(variable, variable.ty.zero());
        }
        let blended = self.flow.phis(node).filter(|_| self.analysis.gathers(node));
        for &variable in blended.flat_map(|id| &self.slots.phis[id]) {
            self.b.set(variable, variable.ty.poison());
        }
    }

    /// Gives the phis of `to` their values. It does so for every busy lane, because one that goes
    /// another way now either never comes there, or brings new values when it does.
    pub(super) fn write_phis(&self, to: NodeId) {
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
            for ((&variable, value), &lanes) in
                self.slots.phis[id].iter().zip(values).zip(&self.mask)
            {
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
        self.slots.phis[id]
            .iter()
            .map(|&variable| self.b.get(variable))
            .collect()
    }
}
