//! Scalarisation: an instruction that has no vector form is done for one active lane after another.

use super::{Emitter, GangValue};
use crate::analysis::cfg::{Inst, Operand};
use aptus_core::abi::ParamKind::{Slice, Value as ByValue};
use aptus_llvm::{IntPredicate, Opcode, Type, TypeKind, Value};

/// So few lanes, known at build time, need no loop.
const MOST_UNROLLED_LANES: u32 = 4;

/// A value for each lane, on the stack.
#[derive(Clone, Copy)]
pub(super) struct LaneArray<'c> {
    start: Value<'c>,
    ty: Type<'c>,
    /// A vector in memory has no padding between its lanes, so integers of odd sizes are widened to this.
    stored: Type<'c>,
}

impl<'c> Emitter<'c> {
    /// Does the instruction for one work-item.
    pub(super) fn scalar(&self, inst: &Inst<'c>, operands: &[Value<'c>]) -> Value<'c> {
        if let Some(old) = self.atomic(inst, operands) {
            return old;
        }
        let copy = self.b.copy_with(inst.value, operands);
        if inst.opcode == Opcode::Load && self.phase.touches_param(inst, [ByValue, Slice]) {
            copy.set_metadata("invariant.load", self.b.context().metadata_node(&[]));
        }
        copy
    }

    /// Loops over the active lanes, in order, with the operands and results in arrays.
    pub(super) fn scalarise(&self, inst: &Inst<'c>) -> GangValue<'c> {
        let (b, operands) = (self.b, &inst.operands);
        let spill =
            |&it: &Operand<'c>| (!self.is_uniform(it)).then(|| self.spill(&self.vectors(it)));
        let arrays = Vec::from_iter(operands.iter().map(spill));
        // Of a compare-and-swap, lanes hold only the old value.
        let is_pair = inst.opcode == Opcode::CmpXchg;
        let ty = if is_pair {
            operands[1].value
        } else {
            inst.value
        }
        .ty();
        let results = inst.value.is_used().then(|| self.lane_array(ty));
        self.for_each_active_lane(|lane| {
            let operand = |at: usize| match arrays[at] {
                Some(array) => self.take(array, lane, |ty| ty),
                None => self.base(operands[at], 0),
            };
            let result = self.scalar(inst, &Vec::from_iter((0..operands.len()).map(operand)));
            if let Some(results) = results {
                let old = is_pair.then(|| b.extract_value(result, 0));
                self.put(results, lane, old.unwrap_or(result), results.stored);
            }
        });
        results.map_or(Vec::new(), |results| {
            self.per_pack(|pack| self.take(results, self.first_lane(pack), |ty| self.wide(ty)))
        })
    }

    pub(super) fn spill(&self, packs: &[Value<'c>]) -> LaneArray<'c> {
        let array = self.lane_array(packs[0].ty().scalar());
        for (pack, &vector) in packs.iter().enumerate() {
            self.put(
                array,
                self.first_lane(pack),
                vector,
                self.wide(array.stored),
            );
        }
        array
    }

    /// Reads one lane, in a way that LLVM does not turn into an extraction from the vector.
    pub(super) fn reload(&self, array: LaneArray<'c>, lane: u32) -> Value<'c> {
        let b = self.b;
        let load = b.load(
            array.stored,
            b.gep(array.stored, array.start, &[b.size(lane)]),
        );
        load.set_volatile(true);
        b.resize(load, array.ty)
    }

    fn first_lane(&self, pack: usize) -> Value<'c> {
        self.b.size(pack as u32 * self.gang.width)
    }

    fn for_each_active_lane(&self, body: impl Fn(Value<'c>)) {
        let (b, zero) = (self.b, self.b.size(0));
        if self.is_unmasked() {
            return b.count(zero, b.size(self.gang.lanes()), 1, body);
        }
        // The masks are joined into words of 64 bits, and there is a loop over the set bits of each.
        let packs_in_word = (64 / self.gang.width) as usize;
        for (word, masks) in self.mask.chunks(packs_in_word).enumerate() {
            let visit = |bit| body(b.add(bit, self.first_lane(word * packs_in_word)));
            let bits = masks.iter().enumerate().fold(zero, |bits, (pack, &mask)| {
                let own = b.resize(self.bits(mask), zero.ty());
                b.or(bits, b.binary(Opcode::Shl, own, self.first_lane(pack)))
            });
            if let Some(bits) = bits.as_u64()
                && bits.count_ones() <= MOST_UNROLLED_LANES
            {
                let active = (0..64).filter(|bit| bits >> bit & 1 == 1);
                active.for_each(|bit| visit(b.size(bit)));
                continue;
            }
            let unvisited = b.variable_from(bits);
            b.when(b.icmp(IntPredicate::Ne, bits, zero), || {
                b.repeat(|| {
                    let bits = b.get(unvisited);
                    visit(b.intrinsic("llvm.cttz", &[bits.ty()], &[bits, b.boolean(true)]));
                    let rest = b.and(bits, b.sub(bits, b.size(1)));
                    b.set(unvisited, rest);
                    b.icmp(IntPredicate::Ne, rest, zero)
                })
            });
        }
    }

    fn lane_array(&self, ty: Type<'c>) -> LaneArray<'c> {
        let stored = match ty.kind() {
            TypeKind::Int(bits) => self.b.context().int(bits.next_power_of_two().max(8)),
            _ => ty,
        };
        let all_packs = self.wide(stored).array(self.gang.packs.into());
        let start = self.b.variable(all_packs).address;
        LaneArray { start, ty, stored }
    }

    /// Writes one lane, or the pack that starts there, as the type `stored`.
    fn put(&self, array: LaneArray<'c>, lane: Value<'c>, value: Value<'c>, stored: Type<'c>) {
        let (b, value) = (self.b, self.b.resize(value, stored));
        b.store(value, b.gep(array.stored, array.start, &[lane]));
    }

    /// Reads one lane, or the pack that starts there if `widen` makes vector types.
    fn take(
        &self,
        array: LaneArray<'c>,
        lane: Value<'c>,
        widen: impl Fn(Type<'c>) -> Type<'c>,
    ) -> Value<'c> {
        let (b, address) = (self.b, self.b.gep(array.stored, array.start, &[lane]));
        b.resize(b.load(widen(array.stored), address), widen(array.ty))
    }
}
