//! Operations on 64-bit integers that vectors lack: division, and conversion to and from floats.
//!
//! They are done in 32 bits when the values of all active lanes are small enough, as indices usually are, and are
//! scalarised when they are not.

use super::{Emitter, GangValue, of_pack};
use crate::analysis::cfg::Inst;
use aptus_llvm::FloatPredicate::{Oge, Ule};
use aptus_llvm::{IntPredicate, Opcode, TypeKind, Value};

/// Below this, a value means the same whether it is signed or not.
const LIMIT: i64 = 1 << 31;

impl<'c> Emitter<'c> {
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
