//! Operations on masks. Constant masks fold here, so that a pack with no active lane costs no code.

use super::{Emitter, GangValue};
use crate::analysis::cfg::{Callee, Inst, Operand};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{IntPredicate, Opcode, Type, Value};

pub(super) fn is_full(mask: Value) -> bool {
    mask == mask.ty().all_ones()
}

pub(super) fn is_empty(mask: Value) -> bool {
    mask == mask.ty().zero()
}

/// If `inst` tests an index against a bound: those two, and whether it is true for an index below the bound.
pub(super) fn bound_comparison<'c>(inst: &Inst<'c>) -> Option<([Operand<'c>; 2], bool)> {
    use IntPredicate::*;
    let predicate = (inst.opcode == Opcode::ICmp).then(|| inst.value.int_predicate())?;
    match (predicate, &inst.operands[..]) {
        (Ult | Uge, &[index, bound]) | (Ugt | Ule, &[bound, index]) => {
            Some(([index, bound], matches!(predicate, Ult | Ugt)))
        }
        _ => None,
    }
}

impl<'c> Emitter<'c> {
    pub(super) fn mask_type(&self) -> Type<'c> {
        self.wide(self.b.context().int(1))
    }

    /// The first `count` lanes of a pack, or all of them.
    pub(super) fn first_lanes(&self, count: Value<'c>) -> Value<'c> {
        let (b, int, width) = (self.b, self.b.context().int(32), self.gang.width);
        let count = b.splat(b.resize(b.min(count, b.size(width)), int), width);
        b.icmp(IntPredicate::Slt, self.per_lane(int, |lane| lane), count)
    }

    /// Whether it is known at build time that every lane is active.
    pub(super) fn is_unmasked(&self) -> bool {
        self.mask.iter().copied().all(is_full)
    }

    /// `new` in the lanes of `mask`, and `old` in the rest.
    pub(super) fn blend(&self, mask: Value<'c>, new: Value<'c>, old: Value<'c>) -> Value<'c> {
        match mask {
            _ if is_full(mask) => new,
            _ if is_empty(mask) => old,
            _ => self.b.select(mask, new, old),
        }
    }

    /// The active lanes in which `condition` is as `wanted`. In inactive lanes it may be poison.
    pub(super) fn lanes_where(&self, condition: &[Value<'c>], wanted: bool) -> GangValue<'c> {
        let (b, none) = (self.b, self.mask_type().zero());
        self.per_pack(|pack| self.blend(self.mask[pack], b.equals(condition[pack], wanted), none))
    }

    /// A pack's mask as an integer, with lane 0 in bit 0.
    pub(super) fn bits(&self, mask: Value<'c>) -> Value<'c> {
        let ty = self.b.context().int(self.gang.width);
        let bit = |lane| Some(mask.element(lane)?.as_u64()? << lane);
        match (0..self.gang.width).map(bit).sum::<Option<u64>>() {
            Some(bits) => ty.constant(bits),
            None => self.b.cast(Opcode::BitCast, mask, ty),
        }
    }

    pub(super) fn all_active(&self) -> Value<'c> {
        let (b, mask) = (self.b, &self.mask);
        let bits = self.bits(mask[1..].iter().fold(mask[0], |all, &one| b.and(all, one)));
        b.icmp(IntPredicate::Eq, bits, bits.ty().all_ones())
    }

    pub(super) fn any(&self, mask: &[Value<'c>]) -> Value<'c> {
        let (b, packs) = (self.b, mask.iter().copied().filter(|&pack| !is_empty(pack)));
        let bits = self.bits(packs.reduce(|all, one| b.or(all, one)).unwrap_or(mask[0]));
        b.icmp(IntPredicate::Ne, bits, bits.ty().zero())
    }

    /// Compares aligned ids with a bound by counting the lanes below it in scalar arithmetic, which spares a comparison
    /// of 64-bit vectors. `None` for any other instruction.
    pub(super) fn compare_by_counting(&self, inst: &Inst<'c>) -> Option<GangValue<'c>> {
        let (b, zero, ([id, bound], is_below)) = (self.b, self.b.size(0), bound_comparison(inst)?);
        // Ids do not wrap from one pack to the next either, so one count serves the gang.
        let is_own_id = id
            .inst
            .is_some_and(|id| self.cfg.insts[id].callee == Callee::Aptus(Intrinsic::LocalLinearId));
        if is_own_id && self.is_uniform(bound) {
            let (first, int, width) = (self.base(id, 0), b.context().int(32), self.gang.width);
            let below = b.min(
                b.reduced(self.base(bound, 0), first),
                b.size(self.gang.lanes()),
            );
            let below = b.splat(b.resize(below, int), width);
            return Some(self.per_pack(|pack| {
                let lanes = self.per_lane(int, |lane| lane + pack as i64 * i64::from(width));
                b.equals(b.icmp(IntPredicate::Slt, lanes, below), is_below)
            }));
        }
        let pack = |pack| {
            let (first, bound) = (self.base(id, pack), self.base(bound, pack));
            let below = b.select(
                b.icmp(IntPredicate::Ult, first, bound),
                b.sub(bound, first),
                zero,
            );
            b.equals(self.first_lanes(below), is_below)
        };
        let is_id = id.value.ty() == zero.ty() && self.version.is_aligned_id(id);
        (is_id && self.shape(bound).is_per_pack()).then(|| self.per_pack(pack))
    }
}
