//! Operations on 64-bit integers that vectors lack or do slowly: division, conversion to and from floats, and checks.
//!
//! They are done in 32 bits when the values of all active lanes are small enough, as indices usually are, and are
//! scalarised when they are not.

use super::masks::bound_comparison;
use super::{Emitter, GangValue, of_pack};
use crate::analysis::cfg::Inst;
use aptus_llvm::FloatPredicate::{Oge, Ule};
use aptus_llvm::{IntPredicate, Opcode, TypeKind, Value};

/// Below this, a value means the same whether it is signed or not.
const LIMIT: i64 = 1 << 31;

impl<'c> Emitter<'c> {
    /// Compares an index with a uniform bound before it is extended. `None` for any other instruction.
    pub(super) fn compare_unextended(&self, inst: &Inst<'c>) -> Option<GangValue<'c>> {
        use IntPredicate::{Ne, Ult};
        let (b, ([index, bound], wants_below)) = (self.b, bound_comparison(inst)?);
        let extension = [Opcode::ZExt, Opcode::SExt]
            .into_iter()
            .find_map(|it| self.phase.made_by(index, it))?;
        let (index, bound) = (
            extension.operands[0],
            self.is_uniform(bound).then(|| self.base(bound, 0))?,
        );
        let (ty, extend) = (index.value.ty(), |it| {
            b.cast(extension.opcode, it, bound.ty())
        });
        // A bound that no index extends to lies above them all, or else between the positive and the negative ones.
        let (short, is_signed) = (b.resize(bound, ty), extension.opcode == Opcode::SExt);
        let is_between = b.icmp(Ne, extend(short), bound);
        let least_negative = ty.constant(1i128 << (ty.bits()? - 1));
        let (is_above_all, bound) = match is_signed {
            true => (
                b.boolean(false),
                b.select(is_between, least_negative, short),
            ),
            false => (is_between, short),
        };
        let [is_above_all, bound] = [is_above_all, bound].map(|it| b.splat(it, self.gang.width));
        let is_below = |index| b.or(b.icmp(Ult, index, bound), is_above_all);
        let packs = self.vectors(index).into_iter().map(is_below);
        Some(packs.map(|it| b.equals(it, wants_below)).collect())
    }

    /// `None` for an instruction that has a good vector form as it is.
    pub(super) fn narrowed(&self, inst: &Inst<'c>) -> Option<GangValue<'c>> {
        use Opcode::*;
        let (b, ty, converts) = (self.b, inst.value.ty(), self.phase.isa.converts_i64);
        let (long, short) = (b.context().int(64), self.wide(b.context().int(32)));
        let opcode = match inst.llvm_intrinsic() {
            Some("fptosi.sat") => FpToSi,
            Some("fptoui.sat") => FpToUi,
            _ => inst.opcode,
        };
        let narrow = |value| b.resize(value, short);
        let operation: &dyn Fn(&[Value<'c>]) -> Value<'c> = match opcode {
            UDiv | SDiv | URem | SRem if ty == long => &|operands| {
                let quotient = self.divide(opcode, narrow(operands[0]), narrow(operands[1]));
                b.resize(quotient, self.wide(ty))
            },
            UiToFp | SiToFp if !converts && inst.operands[0].value.ty() == long => {
                &|operands| b.cast(SiToFp, narrow(operands[0]), self.wide(ty))
            }
            FpToSi | FpToUi if !converts && ty == long => {
                &|operands| b.cast(SExt, b.cast(FpToSi, operands[0], short), self.wide(ty))
            }
            _ => return None,
        };
        let operands = Vec::from_iter(inst.operands.iter().map(|&operand| self.vectors(operand)));
        let too_large = self.per_pack(|pack| {
            // One comparison serves both operands of a division.
            let first = operands[0][pack];
            let value = operands.get(1).map_or(first, |it| b.or(first, it[pack]));
            if let TypeKind::Int(_) = value.ty().scalar().kind() {
                return b.icmp(IntPredicate::Uge, value, value.ty().constant(LIMIT));
            }
            let compare = |predicate, to: i64| b.fcmp(predicate, value, value.ty().real(to as f64));
            let floor = if opcode == FpToSi { -LIMIT } else { -1 };
            b.or(compare(Ule, floor), compare(Oge, LIMIT))
        });
        Some(b.either(
            b.freeze(b.not(self.any(&self.lanes_where(&too_large, true)))),
            || self.per_pack(|pack| operation(&of_pack(&operands, pack))),
            || self.scalarise(inst),
        ))
    }
}
