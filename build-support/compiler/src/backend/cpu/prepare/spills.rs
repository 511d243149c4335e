//! Chooses where each value that is live across a barrier is kept between phases.

use super::liveness::barriers_crossed;
use super::private::PrivateMemory;
use crate::analysis::cfg::{Cfg, InstId};
use crate::analysis::uniformity::Uniformity;
use aptus_llvm::{Module, Type};
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    /// For each block, the instructions that are live across the barrier which ends it.
    pub(super) live_across: Vec<Vec<(InstId, SpillSlot)>>,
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
            live_across: vec![Vec::new(); cfg.blocks.len()],
        };
        let (partners, mut taken) = (earlier_partners(cfg), HashSet::new());
        for (id, barriers) in barriers_crossed(cfg, &HashSet::new())
            .into_iter()
            .enumerate()
        {
            if barriers.is_empty() {
                spills.slots.push(None);
                continue;
            }
            let ty = module.context().keep(cfg.insts[id].value.ty());
            let slot = if in_group.inst_shape(id).is_uniform() {
                spills.carried.push(ty);
                SpillSlot::Carried(spills.carried.len() - 1)
            } else {
                // A value shares the slot of a partner that is not live across the same barriers. A sum that goes
                // round a loop then stays in one place.
                let is_free = |&slot: &SpillSlot| {
                    matches!(slot, SpillSlot::Private(_))
                        && barriers
                            .iter()
                            .all(|&block| !taken.contains(&(slot, block)))
                };
                let partners = partners.get(&id).into_iter().flatten();
                let shared = partners
                    .filter_map(|&partner| spills.slots[partner])
                    .find(is_free);
                shared.unwrap_or_else(|| {
                    let size = module.size_of(stored_type(module, ty));
                    SpillSlot::Private(private.reserve(size, 1 << size.trailing_zeros().min(6)))
                })
            };
            for block in barriers {
                taken.insert((slot, block));
                spills.live_across[block].push((id, slot));
            }
            spills.slots.push(Some(slot));
        }
        spills
    }
}

/// For each instruction, the earlier phis that it feeds, and the earlier instructions that feed it if it is a phi.
fn earlier_partners(cfg: &Cfg) -> HashMap<InstId, BTreeSet<InstId>> {
    let mut partners = HashMap::<_, BTreeSet<_>>::new();
    for phi in (0..cfg.blocks.len()).flat_map(|block| cfg.phis(block)) {
        let inputs = cfg.insts[phi]
            .operands
            .iter()
            .filter_map(|input| input.inst);
        for input in inputs.filter(|&input| input != phi) {
            partners
                .entry(input.max(phi))
                .or_default()
                .insert(input.min(phi));
        }
    }
    partners
}

/// A vector of booleans has no layout in memory, and comparisons give lanes of 32 bits.
pub(super) fn stored_type<'c>(module: &Module<'c>, ty: Type<'c>) -> Type<'c> {
    match ty == module.context().int(1) {
        true => module.context().int(32),
        false => ty,
    }
}
