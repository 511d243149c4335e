//! Atomic updates. They are plain arithmetic in memory that only this thread has, and lanes that update one address
//! may share one atomic. Any other is scalarised.

use super::{Emitter, GangValue};
use crate::analysis::cfg::{Callee, Inst, Operand};
use crate::analysis::provenance::Provenance;
use crate::transform::private_atomics::updated;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{AtomicOp, Opcode, Ordering, Value};

const ADDRESSES_AHEAD: usize = 8;

fn operation(inst: &Inst) -> Option<AtomicOp> {
    match inst.callee {
        Callee::Aptus(Intrinsic::AtomicAddF32 | Intrinsic::AtomicAddF64) => Some(AtomicOp::FAdd),
        _ if inst.opcode != Opcode::AtomicRmw => None,
        _ => Some(inst.value.atomic_op()).filter(|&it| it != AtomicOp::Other),
    }
}

impl<'c> Emitter<'c> {
    /// One work-item's update. `None` for any other instruction.
    pub(super) fn atomic(&self, inst: &Inst<'c>, operands: &[Value<'c>]) -> Option<Value<'c>> {
        let (b, operation) = (self.b, operation(inst)?);
        let plainly = || vec![self.update(operation, operands[0], operands[1])];
        let atomically = || match inst.opcode {
            Opcode::Call => vec![b.atomic(operation, operands[0], operands[1], Ordering::Relaxed)],
            _ => vec![b.copy_with(inst.value, operands)],
        };
        let is_own = self.is_own(inst).unwrap_or(b.boolean(false));
        Some(b.either(is_own, plainly, atomically)[0])
    }

    /// Whether only this thread has the memory, which for counters is known at run time. `None` if it never does.
    fn is_own(&self, inst: &Inst<'c>) -> Option<Value<'c>> {
        if self.phase.touches_scratch(inst) {
            return Some(self.b.boolean(true));
        }
        let (memory, mut counters) = (self.phase.memory_of(inst)?, self.inputs.counters.iter());
        Some(
            counters
                .find(|it| memory == Provenance::Param(it.param))?
                .is_copied,
        )
    }

    /// Unrolls the updates of a gang in which all lanes are active.
    ///
    /// A processor that has seen two of them collide makes each load wait for the address of the store before it. So
    /// the addresses come from the stack, which is far quicker than out of a vector, and several are fetched ahead.
    pub(super) fn update_own_memory(&self, inst: &Inst<'c>) -> Option<GangValue<'c>> {
        let (b, operation) = (self.b, operation(inst).filter(|_| !inst.value.is_used())?);
        let unrolled = || {
            let (pointer, indexed) = (inst.operands[0], self.narrow_index(inst.operands[0]));
            let places = self.vectors(indexed.map_or(pointer, |[_, index]| index));
            let (places, values) = (self.spill(&places), self.vectors(inst.operands[1]));
            let (lanes, width) = (Vec::from_iter(0..self.gang.lanes()), self.gang.width);
            for lanes in lanes.chunks(ADDRESSES_AHEAD) {
                let places = Vec::from_iter(lanes.iter().map(|&lane| self.reload(places, lane)));
                for (lane, mut address) in lanes.iter().zip(places) {
                    if let Some([array, _]) = indexed {
                        let index = b.resize(address, b.context().int(64));
                        address = b.gep(pointer.value.gep_type(), self.base(array, 0), &[index]);
                    }
                    let value = b.extract_lane(values[(lane / width) as usize], lane % width);
                    self.update(operation, address, value);
                }
            }
            Vec::new()
        };
        let can_unroll = b.and(self.is_own(inst)?, self.all_active());
        Some(b.either(can_unroll, unrolled, || self.scalarise(inst)))
    }

    /// An address as a uniform array and an index, which takes less work in vectors than a pointer does.
    fn narrow_index(&self, address: Operand<'c>) -> Option<[Operand<'c>; 2]> {
        let [array, index] = self.phase.made_by(address, Opcode::Gep)?.operands[..] else {
            return None;
        };
        let narrow = self
            .phase
            .made_by(index, Opcode::ZExt)
            .map_or(index, |it| it.operands[0]);
        (self.is_uniform(array) && index.value.ty().bits() == Some(64)).then_some([array, narrow])
    }

    fn update(&self, operation: AtomicOp, address: Value<'c>, value: Value<'c>) -> Value<'c> {
        let (b, old) = (self.b, self.b.load(value.ty(), address));
        b.store(updated(b, operation, old, value), address);
        old
    }

    /// Lanes that update one integer, and ignore its old value, combine their operands and make one update.
    pub(super) fn reduce_then_update(&self, inst: &Inst<'c>) -> Option<GangValue<'c>> {
        let address = inst.operands[0];
        if inst.opcode != Opcode::AtomicRmw || inst.value.is_used() || !self.is_uniform(address) {
            return None;
        }
        let (b, ty) = (self.b, self.wide(inst.value.ty()));
        let signed_max = b.lshr(ty.all_ones(), ty.constant(1));
        let (operation, name, identity) = match inst.value.atomic_op() {
            AtomicOp::Add | AtomicOp::Sub => (AtomicOp::Add, "add", ty.zero()),
            same @ AtomicOp::And => (same, "and", ty.all_ones()),
            same @ AtomicOp::Or => (same, "or", ty.zero()),
            same @ AtomicOp::Xor => (same, "xor", ty.zero()),
            same @ AtomicOp::Max => (same, "smax", b.not(signed_max)),
            same @ AtomicOp::Min => (same, "smin", signed_max),
            same @ AtomicOp::UMax => (same, "umax", ty.zero()),
            same @ AtomicOp::UMin => (same, "umin", ty.all_ones()),
            _ => return None,
        };
        let values = self.vectors(inst.operands[1]);
        let packs = (self.packs()).map(|pack| self.blend(self.mask[pack], values[pack], identity));
        let lanes = packs.reduce(|all, one| updated(b, operation, all, one))?;
        let total = b.intrinsic(&format!("llvm.vector.reduce.{name}"), &[ty], &[lanes]);
        self.scalar(inst, &[self.base(address, 0), total]);
        Some(Vec::new())
    }
}
