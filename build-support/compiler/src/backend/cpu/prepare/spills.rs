//! Chooses where each value that is live across a barrier is kept between phases.

use super::liveness::barriers_crossed;
use super::private::PrivateMemory;
use crate::analysis::cfg::{BlockId, Cfg, InstId};
use crate::analysis::uniformity::Uniformity;
use aptus_llvm::{Module, Opcode, Type};
use std::collections::HashSet;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SpillSlot {
    /// The whole work-group has one value, which the entry point carries in its variable of this index.
    Carried(usize),
    /// Each work-item has its own value, at this offset in private memory.
    Private(u64),
}

pub(super) struct Spills<'c> {
    /// For each instruction.
    pub(super) slots: Vec<Option<SpillSlot>>,
    /// The type of each [`SpillSlot::Carried`].
    pub(super) carried: Vec<Type<'c>>,
    /// For each instruction, the blocks whose barriers it is live across.
    barriers: Vec<Vec<BlockId>>,
}

impl<'c> Spills<'c> {
    pub(super) fn new(
        module: &Module<'c>,
        cfg: &Cfg,
        in_group: &Uniformity,
        private: &mut PrivateMemory,
    ) -> Self {
        let mut spills = Self {
            slots: Vec::new(),
            carried: Vec::new(),
            barriers: barriers_crossed(cfg, &HashSet::new()),
        };
        for (id, inst) in cfg.insts.iter().enumerate() {
            let ty = module.context().keep(inst.value.ty());
            let slot = if spills.barriers[id].is_empty() {
                None
            } else if in_group.inst_shape(id).is_uniform() {
                spills.carried.push(ty);
                Some(SpillSlot::Carried(spills.carried.len() - 1))
            } else {
                spills.coalesce(cfg, id).or_else(|| {
                    let size = module.size_of(stored_type(module, ty));
                    let align = 1 << size.trailing_zeros().min(6);
                    Some(SpillSlot::Private(private.reserve(size, align)))
                })
            };
            spills.slots.push(slot);
        }
        spills
    }

    /// The instructions that are live across the barrier which ends `block`.
    pub(super) fn live_across(&self, block: BlockId) -> Vec<(InstId, SpillSlot)> {
        let live = (0..self.slots.len()).filter(|&id| self.barriers[id].contains(&block));
        live.filter_map(|id| Some((id, self.slots[id]?))).collect()
    }

    /// The slot of a phi that this instruction feeds, or of an instruction that feeds this phi, if the two do not
    /// interfere. A sum that goes round a loop then stays in one place.
    fn coalesce(&self, cfg: &Cfg, id: InstId) -> Option<SpillSlot> {
        let feeds = |from: InstId, to: InstId| {
            let phi = &cfg.insts[to];
            phi.opcode == Opcode::Phi && phi.operands.iter().any(|input| input.inst == Some(from))
        };
        let interferes = |other: InstId| {
            self.barriers[other]
                .iter()
                .any(|it| self.barriers[id].contains(it))
        };
        let is_free =
            |slot| !(0..id).any(|other| self.slots[other] == Some(slot) && interferes(other));
        (0..id).find_map(|other| match self.slots[other] {
            Some(slot @ SpillSlot::Private(_)) if feeds(other, id) || feeds(id, other) => {
                is_free(slot).then_some(slot)
            }
            _ => None,
        })
    }
}

/// A vector of booleans has no layout in memory, and comparisons give lanes of 32 bits.
pub(super) fn stored_type<'c>(module: &Module<'c>, ty: Type<'c>) -> Type<'c> {
    match ty == module.context().int(1) {
        true => module.context().int(32),
        false => ty,
    }
}
