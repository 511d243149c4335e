//! Instructions that have no vector form, atomics above all.

use super::{Emitter, Packs};
use crate::analysis::cfg::Inst;
use aptus_llvm::{IntPredicate, Opcode, Type, TypeKind, Value};

/// So few lanes, known at build time, need no loop.
const MOST_SPELLED_LANES: u32 = 4;

impl<'c> Emitter<'_, '_, 'c> {
    /// Of an exchange, only the old value is held in lanes.
    fn result_type(&self, inst: &Inst<'c>) -> Type<'c> {
        if inst.opcode == Opcode::CmpXchg {
            inst.operands[1].value.ty()
        } else {
            inst.value.ty()
        }
    }

    /// Does the instruction for one work-item.
    pub(super) fn scalar(&self, inst: &Inst<'c>, operands: &[Value<'c>]) -> Value<'c> {
        self.atomic(inst, operands).unwrap_or_else(|| {
            let copy = self.b.copy_with(inst.value, operands);
            if inst.opcode == Opcode::Load {
                self.mark_if_invariant(inst, copy);
            }
            copy
        })
    }

    /// Loops over the busy lanes, in order, with the operands and results in arrays.
    pub(super) fn lane_by_lane(&self, inst: &Inst<'c>) -> Packs<'c> {
        let b = self.b;
        let arrays: Vec<_> = (inst.operands.iter())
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
        let results = inst
            .value
            .is_used()
            .then(|| self.lane_array(self.result_type(inst)));
        self.for_each_busy_lane(|lane| {
            let operand = |(&operand, array): (_, &Option<_>)| match *array {
                Some(array) => self.take(array, lane, 1),
                None => self.base(operand, 0),
            };
            let result = self.scalar(
                inst,
                &inst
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
                    if inst.opcode == Opcode::CmpXchg {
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
