//! The parts of a [`LoopSum`]: the vectors that are worked out before its loop, and the scalar that changes within it.

use super::{Emitter, GangValue};
use crate::analysis::cfg::BlockId;
use crate::backend::cpu::affine::Affine;
use aptus_llvm::{Opcode, Type, Value};

impl<'c> Emitter<'c> {
    /// Adds straight-line code to the end of an earlier `block`. `emit` is given the mask of that.
    pub(super) fn after_block<T>(&self, block: BlockId, emit: impl FnOnce(&[Value<'c>]) -> T) -> T {
        let (b, here, (end, mask)) = (self.b, self.b.block(), &self.block_ends[block]);
        b.move_before(end.last_instruction());
        let result = emit(mask);
        b.move_to_end(here);
        result
    }

    /// A sum whose terms are each the same in all the lanes of `pack`. It is a pointer if one of them is.
    pub(super) fn scalar_sum(&self, sum: &Affine<'c>, pack: usize) -> Value<'c> {
        let (b, mut pointer, mut total) = (self.b, None, self.b.size(sum.constant));
        for &(term, factor) in &sum.terms {
            match self.base(term, pack) {
                base if base.ty().is_pointer() => pointer = Some(base),
                base => total = b.add(b.mul(base, b.size(factor)), total),
            }
        }
        pointer.map_or(total, |pointer| b.advance(pointer, total))
    }

    /// A sum in lanes of the integer type `ty`.
    pub(super) fn vector_sum(&self, sum: &Affine<'c>, ty: Type<'c>) -> GangValue<'c> {
        let (b, ty) = (self.b, self.wide(ty));
        let mut totals = self.per_pack(|_| ty.constant(sum.constant));
        for &(term, factor) in &sum.terms {
            for (total, vector) in totals.iter_mut().zip(self.vectors(term)) {
                let value = match term.value.ty().is_pointer() {
                    true => b.cast(Opcode::PtrToInt, vector, ty),
                    false => b.resize(vector, ty),
                };
                *total = b.add(b.mul(value, ty.constant(factor)), *total);
            }
        }
        totals
    }
}
