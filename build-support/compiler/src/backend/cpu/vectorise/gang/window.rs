//! Loads whose lanes all lie in one [`Window`]: a few vector loads, and permutes that pick each lane's word from them.

use super::{Emitter, GangValue};
use crate::analysis::cfg::Inst;
use crate::analysis::provenance::Provenance;
use crate::backend::cpu::plan::{Window, WindowKind};
use crate::backend::cpu::vectorise::transpose::join;
use aptus_core::abi::ParamKind;
use aptus_llvm::IntPredicate::{Eq, Uge, Ule, Ult};
use aptus_llvm::Value;

impl<'c> Emitter<'c> {
    /// `gather` is the way to load if the window overhangs its buffer, or misses a lane.
    pub(super) fn load_from_window(
        &self,
        load: &Inst<'c>,
        window: &Window<'c>,
        gather: impl FnOnce() -> GangValue<'c>,
    ) -> GangValue<'c> {
        let (b, ty, native) = (self.b, load.value.ty(), self.phase.isa.width);
        let (starts, offsets, mut holds) = self.place_window(window);
        let mut slice_bytes = None;
        if let (false, Some(Provenance::Param(param))) =
            (window.is_readable, self.phase.memory_of(load))
        {
            let (buffer, bytes) = self.extent(param);
            if window.kind == WindowKind::WholeSlice {
                (holds, slice_bytes) = (b.icmp(Ule, bytes, b.size(window.bytes)), Some(bytes));
            } else {
                let room = b.reduced(bytes, b.size(window.bytes - 1));
                for &start in &starts {
                    let [start, buffer] = [start, buffer].map(|it| b.reinterpret(it, bytes.ty()));
                    holds = b.and(b.icmp(Ult, b.sub(start, buffer), room), holds);
                }
            }
        }
        let look_up = |pack: usize| {
            // Inactive lanes must not make the whole permute poison.
            let offset = b.freeze(offsets[pack]);
            let constant = |value: u64| offset.ty().constant(value);
            let vectors = self.load_window(load, starts[pack], window.bytes, slice_bytes);
            let index = b.lshr(offset, constant(2));
            let part = |first| self.pick(&vectors, b.shuffle(index, index, first..first + native));
            let words = join(
                b,
                (0..self.gang.width)
                    .step_by(native as usize)
                    .map(part)
                    .collect(),
            );
            let byte = b.and(offset, constant(4 - self.phase.module.size_of(ty)));
            self.out_of_word(b.lshr(words, b.mul(byte, constant(8))), ty)
        };
        b.either(self.frozen(holds), || self.per_pack(look_up), gather)
    }

    /// For each pack, the start of its window and the 32-bit offsets of its lanes; and whether those are all within it.
    fn place_window(&self, window: &Window<'c>) -> (GangValue<'c>, GangValue<'c>, Value<'c>) {
        let (b, ints) = (self.b, self.wide(self.b.context().int(32)));
        let mut starts = self.per_pack(|pack| self.scalar_sum(&window.start, pack));
        if matches!(window.kind, WindowKind::Fixed | WindowKind::WholeSlice) {
            return (
                starts,
                self.vector_sum(&window.offsets, ints.scalar()),
                b.boolean(true),
            );
        }
        let ((term, factor), mut offsets, mut misses) =
            (window.offsets.terms[0], Vec::new(), Vec::new());
        for (start, lanes) in starts.iter_mut().zip(self.vectors(term)) {
            let lanes = b.freeze(lanes);
            let mut first = b.extract_element(lanes, b.size(0));
            let own = match window.kind {
                WindowKind::SharedFromBit(bit) => {
                    first = b.and(first, b.size(-1i64 << bit));
                    b.and(b.resize(lanes, ints), ints.constant((1i64 << bit) - 1))
                }
                _ => {
                    let own = b.sub(lanes, b.splat(first, self.gang.width));
                    misses.push(b.icmp(Uge, own, own.ty().constant(self.gang.width)));
                    b.resize(own, ints)
                }
            };
            *start = b.advance(*start, b.mul(first, b.size(factor)));
            offsets.push(b.mul(own, ints.constant(factor)));
        }
        if misses.is_empty() {
            return (starts, offsets, b.boolean(true));
        }
        // Scratch memory is readable only near an active lane.
        let mut holds = b.not(self.any(&self.lanes_where(&misses, true)));
        for pack in self.packs().filter(|_| window.is_readable) {
            holds = b.and(holds, self.any(&self.mask[pack..=pack]));
        }
        (starts, offsets, holds)
    }

    /// The start and the bytes of a parameter that is a buffer.
    pub(super) fn extent(&self, param: usize) -> (Value<'c>, Value<'c>) {
        let [start, len] = [0, 1].map(|at| self.inputs.arguments[2 * param + at]);
        (
            start,
            self.b
                .mul(len, self.b.size(self.phase.kernel.params[param].size)),
        )
    }

    /// Exactly these `bytes`, but no more than `most`, as vectors of 32-bit words.
    fn load_window(
        &self,
        load: &Inst<'c>,
        start: Value<'c>,
        bytes: u64,
        most: Option<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let (b, context, full) = (self.b, self.b.context(), 4 * self.phase.isa.width);
        let words = context.int(32).vector(full / 4);
        Vec::from_iter((0..bytes).step_by(full as usize).map(|first| {
            if let Some(most) = most {
                let element = self.integer_like(load.value.ty());
                let (size, int) = (self.phase.module.size_of(element), context.int(16));
                let starts = (first..first + u64::from(full)).step_by(size as usize);
                let starts = Value::vector(&Vec::from_iter(starts.map(|it| int.constant(it))));
                let lanes = full / size as u32;
                let mask = b.icmp(Ult, starts, b.splat(b.resize(most, int), lanes));
                let part = b.masked(
                    "load",
                    0,
                    element.vector(lanes),
                    1,
                    vec![b.offset(start, first), mask, element.vector(lanes).zero()],
                );
                return b.reinterpret(part, words);
            }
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
            b.reinterpret(padded, words)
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
                let is_low = b.icmp(Eq, bit, bit.ty().zero());
                b.select(is_low, self.pick(low, index), self.pick(high, index))
            }
        }
    }
}
