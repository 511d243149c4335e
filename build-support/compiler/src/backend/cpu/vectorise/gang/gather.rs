//! Gathers and scatters: the loads and stores whose lanes have nothing in common.

use super::memory::{Access, aligned};
use super::{Emitter, GangValue};
use crate::analysis::cfg::Operand;
use crate::backend::cpu::affine::Affine;
use crate::backend::cpu::plan::greatest_value;
use aptus_llvm::{Opcode, Value};

impl<'c> Emitter<'c> {
    pub(super) fn scattered(&self, access: Access<'c>) -> GangValue<'c> {
        let (b, isa, is_unmasked) = (self.b, self.phase.isa, self.is_unmasked());
        let Access {
            inst,
            address,
            is_load,
            size,
            ..
        } = access;
        // Single loads at constant offsets are as quick as a gather, and the processor prefetches for them.
        if let Some(linear) = self
            .shape(address)
            .linear()
            .filter(|_| is_unmasked && is_load)
        {
            return self
                .per_pack(|pack| self.load_each(access, self.base(address, pack), linear.lane));
        }
        if isa.has_gathers && is_load && size < 4 && u64::from(access.align) == size {
            return self.gather_within_words(access);
        }
        let is_native = size >= 4
            && if is_load {
                isa.has_gathers
            } else {
                isa.has_mask_registers
            };
        if !is_unmasked && (self.has_constant_mask() || !(is_native || is_load)) {
            return self.scalarise(inst);
        }
        let stored = (!is_load).then(|| self.vectors(inst.operands[0]));
        let pointers = is_native
            .then(|| self.with_short_indices(address))
            .flatten();
        let pointers = pointers.unwrap_or_else(|| self.vectors(address));
        let pack = |pack: usize| {
            let (mut at, mut mask) = (pointers[pack], self.mask[pack]);
            // LLVM would branch on each lane, so inactive ones read something harmless instead.
            if is_load && !is_native {
                at = self.blend(mask, at, b.splat(self.inputs.readable, self.gang.width));
                mask = mask.ty().all_ones();
            }
            self.transfer(access, at, mask, stored.as_ref().map(|packs| packs[pack]))
        };
        self.packs().filter_map(pack).collect()
    }

    /// The uniform part of an address, and the rest.
    fn split_address(&self, address: Operand<'c>) -> (Value<'c>, Affine<'c>) {
        let (start, offsets) = self
            .phase
            .affine(address)
            .partition(|term| self.is_uniform(term));
        (self.scalar_sum(&start, 0), offsets)
    }

    /// The address as a scalar plus signed 32-bit indices, with which one instruction gathers twice as many lanes.
    fn with_short_indices(&self, address: Operand<'c>) -> Option<GangValue<'c>> {
        let (b, int) = (self.b, self.b.context().int(32));
        let (start, offsets) = self.split_address(address);
        start.ty().is_pointer().then_some(())?;
        if self.is_short(&offsets) {
            let offsets = self.vector_sum(&offsets, int);
            return Some(self.per_pack(|pack| b.advance(start, offsets[pack])));
        }
        let [(term, scale @ (1 | 2 | 4 | 8))] = offsets.terms[..] else {
            return None;
        };
        let index = self.phase.made_by(term, Opcode::ZExt)?.operands[0];
        // An unsigned index is a signed one, counted from the middle of its range.
        let (middle, element) = (
            b.offset(start, scale << 31),
            b.context().int(8 * scale as u32),
        );
        let indices = (index.value.ty() == int).then(|| self.vectors(index))?;
        let sign = self.wide(int).constant(i32::MIN);
        Some(self.per_pack(|pack| b.gep(element, middle, &[b.xor(indices[pack], sign)])))
    }

    fn is_short(&self, offsets: &Affine<'c>) -> bool {
        greatest_value(self.phase, offsets).is_some_and(|most| most < 1 << 30)
    }

    /// No instruction gathers less than a word, so this gathers the aligned words around the lanes' bytes. Such a word
    /// is in the same page as those bytes, so it can be read.
    fn gather_within_words(&self, access: Access<'c>) -> GangValue<'c> {
        let (b, long, ty) = (
            self.b,
            self.b.context().int(64),
            self.wide(self.b.context().int(32)),
        );
        let words = Access {
            ty,
            size: 4,
            align: 4,
            ..access
        };
        let (start, offsets) = self.split_address(access.address);
        let (start, index) = (
            b.reinterpret(start, long),
            if self.is_short(&offsets) {
                ty.scalar()
            } else {
                long
            },
        );
        let base = b.reinterpret(b.and(start, b.size(-4)), b.context().pointer());
        let skew = b.splat(b.resize(b.and(start, b.size(3)), index), self.gang.width);
        let offsets = self.vector_sum(&offsets, index);
        self.per_pack(|pack| {
            let offsets = b.add(offsets[pack], skew);
            let at = b.advance(base, b.and(offsets, offsets.ty().constant(-4)));
            let words = self
                .transfer(words, at, self.mask[pack], None)
                .expect("it is a load");
            let byte = b.and(b.resize(offsets, ty), ty.constant(3));
            self.out_of_word(
                b.lshr(words, b.mul(byte, ty.constant(8))),
                access.ty.scalar(),
            )
        })
    }

    /// Loads each lane by itself, from addresses that are `stride` bytes apart.
    fn load_each(&self, access: Access<'c>, base: Value<'c>, stride: i64) -> Value<'c> {
        let (b, ty) = (self.b, access.ty);
        (0..i64::from(self.gang.width)).fold(ty.poison(), |vector, lane| {
            let element = b.load(ty.scalar(), b.offset(base, stride.wrapping_mul(lane)));
            b.insert_element(vector, aligned(element, access.align), b.size(lane))
        })
    }
}
