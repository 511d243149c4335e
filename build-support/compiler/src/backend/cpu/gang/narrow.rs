//! Operations on 64-bit integers that vectors lack, done in 32 bits when the values are small enough, as indices are.

use super::{Emitter, Packs};
use crate::analysis::cfg::Inst;
use crate::analysis::uniformity::Shape;
use aptus_llvm::{FloatPredicate, IntPredicate, Opcode, TypeKind, Value};

const LIMIT: i64 = 1 << 31;

impl<'c> Emitter<'_, '_, 'c> {
    /// `None` for an instruction that has a good vector form as it is.
    pub(super) fn narrowed(&self, inst: &Inst<'c>) -> Option<Packs<'c>> {
        use Opcode::*;
        let (b, ty, converts) = (self.b, inst.value.ty(), self.source.isa.converts_long);
        let (long, short) = (b.context().int(64), self.wide(b.context().int(32)));
        let is_signed_cast = inst.opcode == FpToSi || inst.llvm_intrinsic() == Some("fptosi.sat");
        let is_cast =
            is_signed_cast || inst.opcode == FpToUi || inst.llvm_intrinsic() == Some("fptoui.sat");
        let operation: &dyn Fn(&[Value<'c>]) -> Value<'c> = match inst.opcode {
            UDiv | SDiv | URem | SRem if ty == long => &|operands| {
                let [dividend, divisor] =
                    [0, 1].map(|position| b.resize(operands[position], short));
                b.resize(self.divide(inst.opcode, dividend, divisor), self.wide(long))
            },
            UiToFp | SiToFp if !converts && inst.operands[0].value.ty() == long => {
                &|operands| b.cast(SiToFp, b.resize(operands[0], short), self.wide(ty))
            }
            _ if is_cast && !converts && ty == long => {
                &|operands| b.cast(SExt, b.cast(FpToSi, operands[0], short), self.wide(long))
            }
            _ => return None,
        };
        let operands: Vec<_> = inst
            .operands
            .iter()
            .map(|&operand| self.vectors(operand))
            .collect();
        let of_pack = |pack: usize| operands.iter().map(|packs| packs[pack]).collect::<Vec<_>>();
        let too_large = |pack| {
            let either = of_pack(pack)
                .into_iter()
                .reduce(|one, other| b.or(one, other))
                .expect("it has an operand");
            match either.ty().scalar().kind() {
                TypeKind::Int(_) => b.icmp(IntPredicate::Uge, either, either.ty().constant(LIMIT)),
                _ => {
                    let beyond = |predicate, bound: i64| {
                        b.fcmp(predicate, either, either.ty().real(bound as f64))
                    };
                    b.or(
                        beyond(
                            FloatPredicate::Ule,
                            if is_signed_cast { -LIMIT } else { -1 },
                        ),
                        beyond(FloatPredicate::Oge, LIMIT),
                    )
                }
            }
        };
        let too_large = self.lanes_where(&self.packs().map(too_large).collect::<Vec<_>>(), true);
        Some(b.either(
            b.freeze(b.not(self.any(&too_large))),
            || self.packs().map(|pack| operation(&of_pack(pack))).collect(),
            || self.lane_by_lane(inst),
        ))
    }

    /// `id < bound` for a pack of consecutive ids, by counting the lanes in scalar arithmetic.
    pub(super) fn counted(&self, inst: &Inst<'c>) -> Option<Packs<'c>> {
        use IntPredicate::*;
        let (b, width) = (self.b, self.gang.width);
        if inst.opcode != Opcode::ICmp || inst.operands[0].value.ty() != b.context().int(64) {
            return None;
        }
        let predicate = inst.value.int_predicate();
        let (id, bound) = match predicate {
            Ult | Uge => (inst.operands[0], inst.operands[1]),
            Ugt | Ule => (inst.operands[1], inst.operands[0]),
            _ => return None,
        };
        // An aligned pack does not wrap.
        let is_aligned = matches!(self.shape(id), Shape::Linear(id) if id.lane == 1 && id.zeros >= width.ilog2());
        let pack = |pack| {
            let (first, bound) = (self.base(id, pack), self.base(bound, pack));
            let below = self.first_lanes(b.select(
                b.icmp(Ult, first, bound),
                b.sub(bound, first),
                b.size(0),
            ));
            if matches!(predicate, Ult | Ugt) {
                below
            } else {
                b.not(below)
            }
        };
        (is_aligned && self.shape(bound).is_per_pack()).then(|| self.packs().map(pack).collect())
    }
}
