//! Atomic updates, which are plain arithmetic in memory that only this thread has.

use super::{Emitter, Packs};
use crate::analysis::cfg::{Callee, Inst, Operand};
use crate::analysis::provenance::Provenance;
use crate::transform::private_atomics::updated;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{AtomicOp, Opcode, Ordering, Type, Value};

fn operation(inst: &Inst) -> Option<AtomicOp> {
    match inst.callee {
        Callee::Aptus(Intrinsic::AtomicAddF32 | Intrinsic::AtomicAddF64) => Some(AtomicOp::FAdd),
        _ => (inst.opcode == Opcode::AtomicRmw)
            .then(|| inst.value.atomic_op())
            .filter(|&it| it != AtomicOp::Other),
    }
}

impl<'c> Emitter<'_, '_, 'c> {
    /// One work-item's update. `None` for any other instruction.
    pub(super) fn atomic(&self, inst: &Inst<'c>, operands: &[Value<'c>]) -> Option<Value<'c>> {
        let (b, operation) = (self.b, operation(inst)?);
        let plainly = || vec![self.update(operation, operands[0], operands[1])];
        let atomically = || match inst.opcode {
            Opcode::Call => vec![b.atomic(operation, operands[0], operands[1], Ordering::Relaxed)],
            _ => vec![b.copy_with(inst.value, operands)],
        };
        Some(
            self.is_own(inst)
                .map_or_else(atomically, |is_own| b.either(is_own, plainly, atomically))[0],
        )
    }

    /// Whether only this thread has the memory. `None` if it never does.
    fn is_own(&self, inst: &Inst<'c>) -> Option<Value<'c>> {
        let provenance = Provenance::of(inst.operands[0], &self.source.provenances);
        let tally = self
            .place
            .tallies
            .iter()
            .find(|tally| provenance == Provenance::Param(tally.param));
        let always = self
            .is_in_scratch(inst.operands[0])
            .then(|| self.b.context().int(1).all_ones());
        always.or(tally.map(|tally| tally.is_copied))
    }

    /// Spells out the lanes of a full gang. A loop would load each address, and some processors
    /// hold a load back until they know where the stores before it go.
    pub(super) fn update_own_memory(&self, inst: &Inst<'c>) -> Option<Packs<'c>> {
        let (b, operation) = (self.b, operation(inst).filter(|_| !inst.value.is_used())?);
        let each_lane = || {
            let (start, indices) = self.indexed(inst.operands[0]);
            for (indices, values) in indices.into_iter().zip(self.vectors(inst.operands[1])) {
                for lane in (0..self.gang.width).map(|lane| b.size(lane)) {
                    let index = b.extract_element(indices, lane);
                    let address = start.map_or(index, |(ty, start)| {
                        b.gep(ty, start, &[b.resize(index, lane.ty())])
                    });
                    self.update(operation, address, b.extract_element(values, lane));
                }
            }
            Vec::new()
        };
        Some(b.either(
            b.and(self.is_own(inst)?, self.all_busy()),
            each_lane,
            || self.lane_by_lane(inst),
        ))
    }

    /// Addresses as narrow indices into an array of some type, which are quicker to take out of a vector. Or else as they are.
    fn indexed(&self, address: Operand<'c>) -> (Option<(Type<'c>, Value<'c>)>, Packs<'c>) {
        let made_by = |operand, opcode| self.source.made_by(operand, opcode);
        if let Some(gep) = made_by(address, Opcode::Gep)
            && let &[start, index] = &gep.operands[..]
            && let Some(extension) =
                made_by(index, Opcode::ZExt).filter(|_| self.shape(start).is_uniform())
        {
            return (
                Some((gep.value.gep_type(), self.base(start, 0))),
                self.vectors(extension.operands[0]),
            );
        }
        (None, self.vectors(address))
    }

    fn update(&self, operation: AtomicOp, address: Value<'c>, value: Value<'c>) -> Value<'c> {
        let old = self.b.load(value.ty(), address);
        self.b
            .store(updated(self.b, operation, old, value), address);
        old
    }

    /// Lanes that update one integer, and ignore its old value, do so with one atomic between them.
    pub(super) fn atomic_for_gang(&self, inst: &Inst<'c>) -> Option<Packs<'c>> {
        if inst.opcode != Opcode::AtomicRmw
            || inst.value.is_used()
            || !self.shape(inst.operands[0]).is_uniform()
        {
            return None;
        }
        let (b, ty) = (self.b, self.wide(inst.value.ty()));
        let most = b.binary(Opcode::LShr, ty.all_ones(), ty.constant(1));
        let (operation, name, neutral) = match inst.value.atomic_op() {
            AtomicOp::Add | AtomicOp::Sub => (AtomicOp::Add, "add", ty.zero()),
            same @ AtomicOp::And => (same, "and", ty.all_ones()),
            same @ AtomicOp::Or => (same, "or", ty.zero()),
            same @ AtomicOp::Xor => (same, "xor", ty.zero()),
            same @ AtomicOp::Max => (same, "smax", b.not(most)),
            same @ AtomicOp::Min => (same, "smin", most),
            same @ AtomicOp::UMax => (same, "umax", ty.zero()),
            same @ AtomicOp::UMin => (same, "umin", ty.all_ones()),
            _ => return None,
        };
        let packs = (self.vectors(inst.operands[1]).into_iter().zip(&self.mask))
            .map(|(value, &mask)| self.blend(mask, value, neutral));
        let lanes = packs.reduce(|all, one| updated(b, operation, all, one))?;
        let total = b.intrinsic(&format!("llvm.vector.reduce.{name}"), &[ty], &[lanes]);
        self.scalar(inst, &[self.base(inst.operands[0], 0), total]);
        Some(Vec::new())
    }
}
