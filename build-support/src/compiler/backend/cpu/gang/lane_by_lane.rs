//! Steps that have no vector form, atomics above all.

use super::{Emitter, Packs};
use crate::compiler::uniformity::{Callee, Step};
use crate::llvm::{AtomicOp, IntPredicate, Opcode, Ordering, Type, TypeKind, Value};

use aptus_core::symbols::Intrinsic;

/// So few lanes, known at build time, need no loop.
const MOST_SPELLED_LANES: u32 = 4;

impl<'c> Emitter<'_, '_, 'c> {
    /// Of an exchange, only the old value is held in lanes.
    fn result_type(&self, step: &Step<'c>) -> Type<'c> {
        if step.opcode == Opcode::CmpXchg {
            step.operands[1].value.ty()
        } else {
            step.value.ty()
        }
    }

    /// Does the step for one work-item.
    pub(super) fn scalar(&self, step: &Step<'c>, operands: &[Value<'c>]) -> Value<'c> {
        let b = self.b;
        let operation = match step.callee {
            Callee::Aptus(Intrinsic::AtomicAddF32 | Intrinsic::AtomicAddF64) => {
                Some(AtomicOp::FAdd)
            }
            _ => (step.opcode == Opcode::AtomicRmw).then(|| step.value.atomic_op()),
        };
        if let (Some(operation), &[address, value]) = (operation, operands) {
            if self.is_in_scratch(step.operands[0])
                && let Some(old) = self.update(operation, address, value)
            {
                return old;
            }
            if step.opcode == Opcode::Call {
                return b.atomic(operation, address, value, Ordering::Relaxed);
            }
        }
        let copy = b.copy_with(step.value, operands);
        if step.opcode == Opcode::Load {
            self.mark_if_invariant(step, copy);
        }
        copy
    }

    fn update(
        &self,
        operation: AtomicOp,
        address: Value<'c>,
        value: Value<'c>,
    ) -> Option<Value<'c>> {
        let old = self.b.load(value.ty(), address);
        self.b.store(self.combine(operation, old, value)?, address);
        Some(old)
    }

    fn combine(&self, operation: AtomicOp, old: Value<'c>, value: Value<'c>) -> Option<Value<'c>> {
        let b = self.b;
        let extreme = |name| b.intrinsic(name, &[old.ty()], &[old, value]);
        Some(match operation {
            AtomicOp::Xchg => value,
            AtomicOp::Add => b.add(old, value),
            AtomicOp::Sub => b.sub(old, value),
            AtomicOp::And => b.and(old, value),
            AtomicOp::Nand => b.not(b.and(old, value)),
            AtomicOp::Or => b.or(old, value),
            AtomicOp::Xor => b.binary(Opcode::Xor, old, value),
            AtomicOp::Max => extreme("llvm.smax"),
            AtomicOp::Min => extreme("llvm.smin"),
            AtomicOp::UMax => extreme("llvm.umax"),
            AtomicOp::UMin => extreme("llvm.umin"),
            AtomicOp::FAdd => b.binary(Opcode::FAdd, old, value),
            AtomicOp::Other => return None,
        })
    }

    /// Lanes that update one integer, and ignore its old value, do so with one atomic between them.
    pub(super) fn atomic_for_gang(&self, step: &Step<'c>) -> Option<Packs<'c>> {
        if step.opcode != Opcode::AtomicRmw
            || step.value.is_used()
            || !self.shape(step.operands[0]).is_uniform()
        {
            return None;
        }
        let (b, ty) = (self.b, self.wide(step.value.ty()));
        let most = b.binary(Opcode::LShr, ty.all_ones(), ty.constant(1));
        let (operation, name, neutral) = match step.value.atomic_op() {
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
        let mut packs = (self.vectors(step.operands[1]).into_iter().zip(&self.mask))
            .map(|(value, &mask)| self.blend(mask, value, neutral));
        let first = packs.next()?;
        let lanes = packs.try_fold(first, |all, one| self.combine(operation, all, one))?;
        let total = b.intrinsic(&format!("llvm.vector.reduce.{name}"), &[ty], &[lanes]);
        self.scalar(step, &[self.base(step.operands[0], 0), total]);
        Some(Vec::new())
    }

    /// Loops over the busy lanes, in order, with the operands and results in arrays.
    pub(super) fn lane_by_lane(&self, step: &Step<'c>) -> Packs<'c> {
        let b = self.b;
        let arrays: Vec<_> = (step.operands.iter())
            .map(|&operand| {
                (!self.shape(operand).is_uniform()).then(|| {
                    let array = self.lane_array(operand.value.ty());
                    for (pack, vector) in self.vectors(operand).into_iter().enumerate() {
                        self.put(array, self.first_lane(pack), vector);
                    }
                    array
                })
            })
            .collect();
        let results = step
            .value
            .is_used()
            .then(|| self.lane_array(self.result_type(step)));
        self.for_each_busy_lane(|lane| {
            let operand = |(&operand, array): (_, &Option<_>)| match *array {
                Some(array) => self.take(array, lane, 1),
                None => self.base(operand, 0),
            };
            let result = self.scalar(
                step,
                &step
                    .operands
                    .iter()
                    .zip(&arrays)
                    .map(operand)
                    .collect::<Vec<_>>(),
            );
            if let Some(results) = results {
                self.put(
                    results,
                    lane,
                    if step.opcode == Opcode::CmpXchg {
                        b.extract_value(result, 0)
                    } else {
                        result
                    },
                );
            }
        });
        let read = |results| {
            self.packs()
                .map(move |pack| self.take(results, self.first_lane(pack), self.gang.width))
        };
        results.into_iter().flat_map(read).collect()
    }

    fn first_lane(&self, pack: usize) -> Value<'c> {
        self.b.size(pack as u32 * self.gang.width)
    }

    fn for_each_busy_lane(&self, body: impl Fn(Value<'c>)) {
        let (b, zero) = (self.b, self.b.size(0));
        if self.is_unmasked() {
            return b.count(zero, b.size(self.gang.lanes()), 1, body);
        }
        let packs_in_word = (64 / self.gang.width) as usize;
        for (word, masks) in self.mask.chunks(packs_in_word).enumerate() {
            let bits = masks.iter().enumerate().fold(zero, |bits, (pack, &mask)| {
                b.or(
                    bits,
                    b.binary(
                        Opcode::Shl,
                        b.resize(self.bits(mask), zero.ty()),
                        self.first_lane(pack),
                    ),
                )
            });
            if let Some(bits) = bits
                .as_u64()
                .filter(|bits| bits.count_ones() <= MOST_SPELLED_LANES)
            {
                let busy = (0..64).filter(|lane| bits >> lane & 1 == 1);
                busy.for_each(|lane| {
                    body(b.add(b.size(lane), self.first_lane(word * packs_in_word)))
                });
                continue;
            }
            let (left, done) = (b.variable_from(bits), b.new_block());
            b.continue_if(b.icmp(IntPredicate::Ne, bits, zero), done);
            b.repeat(|| {
                let bits = b.get(left);
                let lane = b.intrinsic(
                    "llvm.cttz",
                    &[bits.ty()],
                    &[bits, b.context().int(1).all_ones()],
                );
                body(b.add(lane, self.first_lane(word * packs_in_word)));
                let rest = b.and(bits, b.sub(bits, b.size(1)));
                b.set(left, rest);
                b.icmp(IntPredicate::Ne, rest, zero)
            });
            b.fall_into(done);
        }
    }

    fn lane_array(&self, ty: Type<'c>) -> LaneArray<'c> {
        let stored = match ty.kind() {
            TypeKind::Int(bits) => self.b.context().int(bits.next_power_of_two().max(8)),
            _ => ty,
        };
        let start = self
            .b
            .variable(self.wide(stored).array(self.gang.packs.into()))
            .address;
        LaneArray { start, ty, stored }
    }

    fn put(&self, array: LaneArray<'c>, lane: Value<'c>, value: Value<'c>) {
        let stored = if value.ty() == array.ty {
            array.stored
        } else {
            self.wide(array.stored)
        };
        self.b.store(
            self.b.resize(value, stored),
            self.b.gep(array.stored, array.start, &[lane]),
        );
    }

    fn take(&self, array: LaneArray<'c>, lane: Value<'c>, count: u32) -> Value<'c> {
        let [stored, ty] =
            [array.stored, array.ty].map(|ty| if count == 1 { ty } else { ty.vector(count) });
        self.b.resize(
            self.b
                .load(stored, self.b.gep(array.stored, array.start, &[lane])),
            ty,
        )
    }
}

/// A value for each lane, on the stack.
#[derive(Clone, Copy)]
struct LaneArray<'c> {
    start: Value<'c>,
    ty: Type<'c>,
    /// A vector packs odd integers bit against bit, so they are widened.
    stored: Type<'c>,
}
