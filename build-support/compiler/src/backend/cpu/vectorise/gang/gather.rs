//! Gathers and scatters: the loads and stores whose lanes have nothing in common.

use super::memory::{Access, aligned};
use super::{Emitter, GangValue};
use crate::analysis::cfg::Operand;
use crate::backend::cpu::plan::greatest_value;
use aptus_llvm::{Opcode, Value};

/// An address as a scalar plus signed 32-bit indices, with which one instruction gathers twice as many lanes.
struct ShortIndices<'c> {
    start: Value<'c>,
    /// The bytes for each step of an index: 1, 2, 4 or 8.
    scale: i64,
    indices: GangValue<'c>,
}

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
        let pointers = match is_native.then(|| self.short_indices(address)).flatten() {
            Some(short) => {
                self.per_pack(|pack| self.indexed(short.start, short.scale, short.indices[pack]))
            }
            None => self.vectors(address),
        };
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

    fn short_indices(&self, address: Operand<'c>) -> Option<ShortIndices<'c>> {
        let (b, int) = (self.b, self.b.context().int(32));
        let (start, offsets) = self
            .phase
            .affine(address)
            .partition(|term| self.is_uniform(term));
        let start = Some(self.scalar_sum(&start, 0)).filter(|it| it.ty().is_pointer())?;
        if greatest_value(self.phase, &offsets).is_some_and(|most| most < 1 << 31) {
            let (scale, indices) = (1, self.vector_sum(&offsets, int));
            return Some(ShortIndices {
                start,
                scale,
                indices,
            });
        }
        let [(term, scale @ (1 | 2 | 4 | 8))] = offsets.terms[..] else {
            return None;
        };
        let extension = &self.cfg.insts[term.inst?];
        let index = extension
            .operands
            .first()
            .filter(|it| it.value.ty() == int)?;
        let (start, sign) = match extension.opcode {
            Opcode::SExt => (start, 0),
            // An unsigned index is a signed one, counted from the middle of its range.
            Opcode::ZExt => (b.offset(start, scale << 31), i32::MIN),
            _ => return None,
        };
        let signed = |indices| b.xor(indices, self.wide(int).constant(sign));
        let indices = self.vectors(*index).into_iter().map(signed).collect();
        Some(ShortIndices {
            start,
            scale,
            indices,
        })
    }

    fn indexed(&self, start: Value<'c>, scale: i64, indices: Value<'c>) -> Value<'c> {
        self.b
            .gep(self.b.context().int(8 * scale as u32), start, &[indices])
    }

    /// No instruction gathers less than a word, so this gathers the aligned words around the lanes' bytes. Such a word
    /// is in the same page as those bytes, so it can be read.
    fn gather_within_words(&self, access: Access<'c>) -> GangValue<'c> {
        let (b, context) = (self.b, self.b.context());
        let (long, ty) = (context.int(64), self.wide(context.int(32)));
        let words = Access {
            ty,
            size: 4,
            align: 4,
            ..access
        };
        let short = self.short_indices(access.address).filter(|it| it.scale < 4);
        self.per_pack(|pack| {
            // The low two bits of `bytes` say where in its word each lane is.
            let (at, bytes) = match &short {
                Some(ShortIndices {
                    start,
                    scale,
                    indices,
                }) => {
                    let (start, index) = (b.reinterpret(*start, long), indices[pack]);
                    let skew = b.splat(
                        b.resize(b.and(start, b.size(3)), ty.scalar()),
                        self.gang.width,
                    );
                    let bytes = b.add(
                        b.and(b.mul(index, ty.constant(*scale)), ty.constant(3)),
                        skew,
                    );
                    let whole_words = b.binary(Opcode::AShr, index, ty.constant(2 / scale));
                    let base = b.reinterpret(b.and(start, b.size(-4)), context.pointer());
                    (
                        self.indexed(base, 4, b.add(whole_words, b.lshr(bytes, ty.constant(2)))),
                        bytes,
                    )
                }
                None => {
                    let addresses = self.retyped(self.vectors(access.address)[pack], long);
                    let aligned = b.and(addresses, addresses.ty().constant(-4));
                    (
                        self.retyped(aligned, context.pointer()),
                        b.resize(addresses, ty),
                    )
                }
            };
            let words = self
                .transfer(words, at, self.mask[pack], None)
                .expect("it is a load");
            let shift = b.mul(b.and(bytes, ty.constant(3)), ty.constant(8));
            self.out_of_word(b.lshr(words, shift), access.ty.scalar())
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
