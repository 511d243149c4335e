//! Sets of lanes. Constant ones fold here, so that idle packs cost no code.

use super::{Emitter, Packs};
use aptus_llvm::{IntPredicate, Opcode, Type, Value};

pub(super) fn is_full(mask: Value) -> bool {
    mask == mask.ty().all_ones()
}

pub(super) fn is_empty(mask: Value) -> bool {
    mask == mask.ty().zero()
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn mask_type(&self) -> Type<'c> {
        self.wide(self.b.context().int(1))
    }

    /// The lanes that have a work-item.
    pub(super) fn occupied(&self) -> Packs<'c> {
        let all = self.mask_type().all_ones();
        vec![
            if self.gang.partial {
                self.first_lanes(self.left)
            } else {
                all
            };
            self.gang.packs as usize
        ]
    }

    /// The first `count` lanes of a pack, or all of them.
    pub(super) fn first_lanes(&self, count: Value<'c>) -> Value<'c> {
        let (b, int, width) = (self.b, self.b.context().int(32), self.gang.width);
        let lanes: Vec<_> = (0..width).map(|lane| int.constant(lane)).collect();
        b.icmp(
            IntPredicate::Slt,
            Value::vector(&lanes),
            b.splat(b.resize(b.min(count, b.size(width)), int), width),
        )
    }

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

    /// The busy lanes in which `condition` is as `wanted`. In idle lanes it may be poison.
    pub(super) fn lanes_where(&self, condition: &[Value<'c>], wanted: bool) -> Packs<'c> {
        let pick = |(&mask, &condition): (&Value<'c>, &Value<'c>)| {
            self.blend(
                mask,
                if wanted {
                    condition
                } else {
                    self.b.not(condition)
                },
                mask.ty().zero(),
            )
        };
        self.mask.iter().zip(condition).map(pick).collect()
    }

    /// A pack's mask as an integer, with lane 0 in bit 0.
    pub(super) fn bits(&self, mask: Value<'c>) -> Value<'c> {
        let ty = self.b.context().int(self.gang.width);
        let constant = (0..self.gang.width).try_fold(0, |bits, lane| {
            Some(bits | mask.element(lane)?.as_u64()? << lane)
        });
        constant.map_or_else(
            || self.b.cast(Opcode::BitCast, mask, ty),
            |bits: u64| ty.constant(bits),
        )
    }

    pub(super) fn all_busy(&self) -> Value<'c> {
        let common = self
            .mask
            .iter()
            .copied()
            .reduce(|all, one| self.b.and(all, one));
        let bits = self.bits(common.expect("a gang has a pack"));
        self.b.icmp(IntPredicate::Eq, bits, bits.ty().all_ones())
    }

    pub(super) fn any(&self, mask: &[Value<'c>]) -> Value<'c> {
        let busy = mask.iter().copied().filter(|&pack| !is_empty(pack));
        let bits = self.bits(
            busy.reduce(|one, other| self.b.or(one, other))
                .unwrap_or(mask[0]),
        );
        self.b.icmp(IntPredicate::Ne, bits, bits.ty().zero())
    }
}
