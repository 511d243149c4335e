//! Operations on masks. Constant masks fold here, so that a pack with no active lane costs no code.

use super::{Emitter, GangValue};
use crate::analysis::cfg::Inst;
use aptus_llvm::{IntPredicate, Opcode, Type, Value};

pub(super) fn is_full(mask: Value) -> bool {
    mask == mask.ty().all_ones()
}

pub(super) fn is_empty(mask: Value) -> bool {
    mask == mask.ty().zero()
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
        use IntPredicate::*;
        let (b, zero) = (self.b, self.b.size(0));
        let predicate = (inst.opcode == Opcode::ICmp).then(|| inst.value.int_predicate())?;
        let ((Ult | Uge, &[id, bound]) | (Ugt | Ule, &[bound, id])) =
            (predicate, &inst.operands[..])
        else {
            return None;
        };
        let pack = |pack| {
            let (first, bound) = (self.base(id, pack), self.base(bound, pack));
            let below = b.select(b.icmp(Ult, first, bound), b.sub(bound, first), zero);
            b.equals(self.first_lanes(below), matches!(predicate, Ult | Ugt))
        };
        let is_id = id.value.ty() == zero.ty() && self.version.is_aligned_id(id);
        (is_id && self.shape(bound).is_per_pack()).then(|| self.per_pack(pack))
    }
}
