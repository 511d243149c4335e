//! The variables that hold masks and phis while lanes wait.

use super::{Emitter, Packs};
use crate::analysis::cfg::{BlockId, InstId};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::frame::Variable;
use aptus_llvm::{Opcode, Value};

/// A variable for each of the values that stand for one.
type Slot<'c> = Vec<Variable<'c>>;

#[derive(Default)]
pub(super) struct Slots<'c> {
    /// For each block, the lanes that wait at it. Empty if none can, or if one edge brings them all.
    masks: Vec<Slot<'c>>,
    /// For each phi, what the lanes that have come to it brought.
    phis: Vec<Slot<'c>>,
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn reserve_slots(&mut self) {
        let (cfg, analysis, packs) = (self.cfg, self.analysis, self.gang.packs as usize);
        let reserve = |ty, count: usize| (0..count).map(|_| self.b.variable(ty)).collect();
        let mask =
            |block| match analysis.waiting(block).is_empty() || self.is_passed_its_mask(block) {
                true => Vec::new(),
                false => reserve(self.mask_type(), packs),
            };
        let phi = |id: InstId| match (cfg.insts[id].opcode, analysis.inst_shape(id)) {
            (Opcode::Phi, Shape::Varying) => reserve(self.wide(cfg.insts[id].value.ty()), packs),
            (Opcode::Phi, shape) => reserve(cfg.insts[id].value.ty(), self.held_as(shape)),
            _ => Vec::new(),
        };
        self.slots = Slots {
            masks: (0..cfg.blocks.len()).map(mask).collect(),
            phis: (0..cfg.insts.len()).map(phi).collect(),
        };
        (0..cfg.blocks.len()).for_each(|block| self.vacate(block));
    }

    /// Whether all lanes at `block` come by one edge, which has always just been taken.
    pub(super) fn is_passed_its_mask(&self, block: BlockId) -> bool {
        let blocks = &self.cfg.blocks;
        let &[from] = &blocks[block].predecessors[..] else {
            return false;
        };
        blocks[from].loop_header == blocks[block].loop_header
            && (self.analysis.is_divergent(blocks[from].exit) || !self.analysis.is_deferred(block))
    }

    pub(super) fn waiting_at(&self, block: BlockId) -> Packs<'c> {
        self.slots.masks[block]
            .iter()
            .map(|&variable| self.b.get(variable))
            .collect()
    }

    pub(super) fn add_waiting(&self, block: BlockId, lanes: &[Value<'c>]) {
        for (&variable, &lanes) in self.slots.masks[block].iter().zip(lanes) {
            self.b.set(
                variable,
                if self.analysis.is_join(block) {
                    self.b.or(self.b.get(variable), lanes)
                } else {
                    lanes
                },
            );
        }
    }

    /// Nobody waits at `block` any more. Its phis are forgotten too, or they would hold registers until the next blend.
    pub(super) fn vacate(&self, block: BlockId) {
        for &variable in &self.slots.masks[block] {
            self.b.set(variable, variable.ty.zero());
        }
        let blended = self
            .cfg
            .phis(block)
            .filter(|_| self.analysis.is_join(block));
        for &variable in blended.flat_map(|id| &self.slots.phis[id]) {
            self.b.set(variable, variable.ty.poison());
        }
    }

    /// Gives the phis of `to` their values. It does so for every busy lane, because one that goes
    /// another way now either never comes there, or brings new values when it does.
    pub(super) fn write_phis(&self, to: BlockId) {
        let others_wait = self
            .analysis
            .waiting(self.block)
            .iter()
            .any(|waiting| waiting.block == to);
        for id in self.cfg.phis(to) {
            let (phi, shape) = (&self.cfg.insts[id], self.analysis.inst_shape(id));
            let position = phi.incoming.iter().position(|&from| from == self.block);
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

    pub(super) fn read_phi(&self, id: InstId) -> Packs<'c> {
        self.slots.phis[id]
            .iter()
            .map(|&variable| self.b.get(variable))
            .collect()
    }
}
