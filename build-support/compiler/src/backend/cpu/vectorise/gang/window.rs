//! Loads whose lanes all lie in one [`Window`]: a few vector loads, and permutes that pick each lane's word from them.

use super::{Emitter, GangValue};
use crate::analysis::cfg::Inst;
use crate::analysis::provenance::Provenance;
use crate::backend::cpu::plan::Window;
use crate::backend::cpu::vectorise::transpose::join;
use aptus_core::abi::ParamKind;
use aptus_llvm::{IntPredicate, Value};

impl<'c> Emitter<'c> {
    /// `gather` is the way to load for a window that overhangs its buffer.
    pub(super) fn load_from_window(
        &self,
        load: &Inst<'c>,
        window: &Window<'c>,
        gather: impl FnOnce() -> GangValue<'c>,
    ) -> GangValue<'c> {
        let (b, int, ty) = (self.b, self.b.context().int(32), load.value.ty());
        let mut starts = self.per_pack(|pack| self.scalar_sum(&window.start, pack));
        let mut offsets = self.vector_sum(&window.offsets, int);
        if let Some(bit) = window.shared_from_bit {
            let ((term, factor), low) = (window.offsets.terms[0], (1i64 << bit) - 1);
            for (pack, lanes) in self.vectors(term).into_iter().enumerate() {
                let shared = b.and(b.extract_element(lanes, b.size(0)), b.size(!low));
                starts[pack] = b.advance(starts[pack], b.mul(shared, b.size(factor)));
                let own = b.and(
                    b.resize(lanes, self.wide(int)),
                    self.wide(int).constant(low),
                );
                offsets[pack] = b.mul(own, own.ty().constant(factor));
            }
        }
        let look_up = || {
            self.per_pack(|pack| {
                // Inactive lanes must not make the whole permute poison.
                let offset = b.freeze(offsets[pack]);
                let constant = |value: u64| offset.ty().constant(value);
                let vectors = self.load_window(load, starts[pack], window.bytes);
                let (index, native) = (b.lshr(offset, constant(2)), self.phase.isa.width);
                let part =
                    |first| self.pick(&vectors, b.shuffle(index, index, first..first + native));
                let words = join(
                    b,
                    (0..self.gang.width)
                        .step_by(native as usize)
                        .map(part)
                        .collect(),
                );
                let byte = b.and(offset, constant(4 - self.phase.module.size_of(ty)));
                self.out_of_word(b.lshr(words, b.mul(byte, constant(8))), ty)
            })
        };
        let (false, Some(Provenance::Param(param))) =
            (window.is_readable, self.phase.memory_of(load))
        else {
            return look_up();
        };
        let [buffer, len] = [0, 1].map(|at| self.inputs.arguments[2 * param + at]);
        let bytes = b.mul(len, b.size(self.phase.kernel.params[param].size));
        let room = b.intrinsic(
            "llvm.usub.sat",
            &[len.ty()],
            &[bytes, b.size(window.bytes - 1)],
        );
        let is_inside = starts.iter().fold(b.boolean(true), |all, &start| {
            let [start, buffer] = [start, buffer].map(|it| b.reinterpret(it, len.ty()));
            b.and(b.icmp(IntPredicate::Ult, b.sub(start, buffer), room), all)
        });
        b.either(b.freeze(is_inside), look_up, gather)
    }

    /// Exactly these `bytes`, as vectors of 32-bit words.
    fn load_window(&self, load: &Inst<'c>, start: Value<'c>, bytes: u64) -> Vec<Value<'c>> {
        let (b, context, full) = (self.b, self.b.context(), 4 * self.phase.isa.width);
        Vec::from_iter((0..bytes).step_by(full as usize).map(|first| {
            let length = (bytes - first).min(full.into()) as u32;
            let part = b.load(context.int(8).vector(length), b.offset(start, first));
            part.set_alignment(1);
            if self
                .phase
                .touches_param(load, [ParamKind::Value, ParamKind::Slice])
            {
                part.set_metadata("invariant.load", context.metadata_node(&[]));
            }
            let padded = b.shuffle(part, part.ty().zero(), (0..full).map(|it| it.min(length)));
            b.reinterpret(padded, context.int(32).vector(full / 4))
        }))
    }

    /// For each lane, the word that `index` names in the `vectors` laid end to end.
    fn pick(&self, vectors: &[Value<'c>], index: Value<'c>) -> Value<'c> {
        let b = self.b;
        match *vectors {
            [only] => self.permute(only, index),
            [low, high] if self.phase.isa.has_mask_registers => {
                b.intrinsic("llvm.x86.avx512.vpermi2var.d.512", &[], &[low, index, high])
            }
            _ => {
                let (low, high) = vectors.split_at(vectors.len().next_power_of_two() / 2);
                let bit = b.and(
                    index,
                    index.ty().constant(low.len() as u32 * self.phase.isa.width),
                );
                let is_low = b.icmp(IntPredicate::Eq, bit, bit.ty().zero());
                b.select(is_low, self.pick(low, index), self.pick(high, index))
            }
        }
    }
}
