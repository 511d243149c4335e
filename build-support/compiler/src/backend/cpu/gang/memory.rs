//! Loads and stores. An idle lane never touches memory that is not this thread's.

use super::layout::{Layout, butterfly, layout};
use super::masks::{is_empty, is_full};
use super::{Emitter, Packs};
use crate::analysis::cfg::{Inst, InstId, Operand};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::{Linear, Shape};
use crate::backend::cpu::fields::accessed_type;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Attribute, Opcode, Slot, Type, Value};

/// The bytes at each end of scratch memory that idle lanes may read, and write back as they were.
pub(crate) const MARGIN: u64 = 1024;

/// What the packs of a load or store have in common.
#[derive(Clone, Copy)]
struct Access<'c> {
    ty: Type<'c>,
    align: u32,
    /// Whether idle lanes may touch memory.
    in_scratch: bool,
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn access(&self, id: InstId, position: usize, shape: Shape) -> Packs<'c> {
        let (b, isa, inst) = (self.b, self.source.isa, &self.cfg.insts[id]);
        let (address, is_load) = (inst.operands[position], inst.operands.len() == 1);
        if shape.is_per_pack() {
            return self
                .packs()
                .map(|pack| self.load_for_pack(inst, pack))
                .collect();
        }
        let Some(layout) = layout(self.source, id, self.shape(address)) else {
            return self
                .atomic_for_gang(inst)
                .or_else(|| self.update_own_memory(inst))
                .unwrap_or_else(|| self.lane_by_lane(inst));
        };
        let size = b.module().size_of(accessed_type(inst));
        let mut access = Access {
            ty: self.wide(accessed_type(inst)),
            align: inst.value.alignment().min(size as u32),
            in_scratch: false,
        };
        let is_fixed = self.mask.iter().all(|mask| mask.is_constant());
        let Layout::Strided { stride, fields } = layout else {
            if let Some(packs) = self.load_partners(inst, access) {
                return packs;
            }
            let is_native = size >= 4 && isa.predicates;
            return match self.shape(address) {
                // A few shared offsets make this quicker than the gathers of processors without mask registers.
                Shape::Linear(Linear { lane, .. })
                    if is_load && !isa.predicates && self.is_unmasked() =>
                {
                    self.packs()
                        .map(|pack| self.load_each(access, self.base(address, pack), lane))
                        .collect()
                }
                _ if self.is_unmasked() || (is_native || is_load) && !is_fixed => {
                    self.scattered(access, inst, position, is_native)
                }
                _ => self.lane_by_lane(inst),
            };
        };
        if !is_load && fields.last().is_some_and(|last| last.1 != id) {
            return Vec::new();
        }
        access.in_scratch = self.stays_in_scratch(address, is_fixed);
        let is_native = isa.masked_from.is_some_and(|least| size >= least);
        if is_native
            || access.in_scratch
            || self
                .mask
                .iter()
                .all(|&mask| is_full(mask) || is_empty(mask))
        {
            return self.strided(access, id, stride, &fields, &self.mask);
        }

        // LLVM would branch on each lane. Most often they are all busy.
        let insts = fields
            .iter()
            .map(|field| field.1)
            .filter(|&field| field == id || !is_load);
        b.either(
            self.all_busy(),
            || {
                self.strided(
                    access,
                    id,
                    stride,
                    &fields,
                    &vec![self.mask_type().all_ones(); self.mask.len()],
                )
            },
            || {
                insts
                    .flat_map(|field| self.lane_by_lane(&self.cfg.insts[field]))
                    .collect()
            },
        )
    }

    /// Whether a pointer is into memory that only this thread has.
    pub(super) fn is_in_scratch(&self, address: Operand<'c>) -> bool {
        match Provenance::of(address, &self.source.provenances) {
            Provenance::Param(index) => matches!(
                self.source.kernel.params[index].kind,
                ParamKind::Local | ParamKind::LocalSlice
            ),
            provenance => matches!(provenance, Provenance::GroupScratch | Provenance::Lane),
        }
    }

    /// Whether idle lanes are within the margin of a busy one in scratch memory, and so need no mask to load.
    fn stays_in_scratch(&self, address: Operand<'c>, mask_is_fixed: bool) -> bool {
        let Shape::Linear(Linear { lane, pack, .. }) = self.shape(address) else {
            return false;
        };
        // A pack with a constant mask has a busy lane of its own, or no code.
        let pack = if mask_is_fixed { Some(0) } else { pack };
        let across_packs = pack.and_then(|pack| {
            pack.unsigned_abs()
                .checked_mul((self.gang.packs - 1).into())
        });
        let reach = across_packs
            .map(|bytes| bytes.saturating_add(lane.unsigned_abs() * u64::from(self.gang.width)));
        !self.source.isa.predicates
            && reach.is_some_and(|reach| reach <= MARGIN)
            && self.is_in_scratch(address)
    }

    /// Tells LLVM if nothing writes the memory that a load reads.
    pub(super) fn mark_if_invariant(&self, inst: &Inst<'c>, load: Value<'c>) {
        if let Provenance::Param(index) = Provenance::of(inst.operands[0], &self.source.provenances)
            && matches!(
                self.source.kernel.params[index].kind,
                ParamKind::Value | ParamKind::Slice
            )
        {
            load.set_metadata("invariant.load", self.b.context().metadata_node(&[]));
        }
    }

    fn load_for_pack(&self, inst: &Inst<'c>, pack: usize) -> Value<'c> {
        let (b, address) = (self.b, self.base(inst.operands[0], pack));
        let busy = self.any(&self.mask[pack..=pack]);
        let address = if busy.as_u64() == Some(1) {
            address
        } else {
            b.select(busy, address, self.place.readable)
        };
        aligned(
            b.load(inst.value.ty(), address),
            inst.value.alignment().min(8),
        )
    }

    /// `array[id ^ bits]`, as in a butterfly: the partners of an aligned pack are one block, in another order.
    fn load_partners(&self, inst: &Inst<'c>, access: Access<'c>) -> Option<Packs<'c>> {
        let (b, width) = (self.b, self.gang.width);
        let (gep, id, bits) =
            butterfly(self.source, self.form, inst).filter(|_| self.is_unmasked())?;
        let (start, bits) = (self.base(gep.operands[0], 0), self.base(bits, 0));
        let int = b.context().int(32);
        let own = Value::vector(
            &(0..width)
                .map(|lane| int.constant(lane))
                .collect::<Vec<_>>(),
        );
        let lanes = b.binary(Opcode::Xor, own, b.splat(b.resize(bits, int), width));
        let pack = |pack| {
            let first = b.binary(
                Opcode::Xor,
                self.base(id, pack),
                b.and(bits, b.size(-i64::from(width))),
            );
            let block = b.load(access.ty, b.gep(gep.value.gep_type(), start, &[first]));
            let words = b.reinterpret(aligned(block, access.align), self.wide(int));
            b.reinterpret(self.permute(words, lanes), access.ty)
        };
        Some(self.packs().map(pack).collect())
    }

    fn load_each(
        &self,
        Access { ty, align, .. }: Access<'c>,
        base: Value<'c>,
        stride: i64,
    ) -> Value<'c> {
        (0..self.gang.width).fold(ty.poison(), |vector, lane| {
            let element = self.b.load(
                ty.scalar(),
                self.b.offset(base, stride.wrapping_mul(lane.into())),
            );
            self.b
                .insert_element(vector, aligned(element, align), self.b.size(lane))
        })
    }

    fn scattered(
        &self,
        access: Access<'c>,
        inst: &Inst<'c>,
        position: usize,
        is_native: bool,
    ) -> Packs<'c> {
        let stored = (position == 1).then(|| self.vectors(inst.operands[0]));
        let pointers = self.vectors(inst.operands[position]);
        let pack = |pack: usize| match self.mask[pack] {
            // LLVM would branch on each lane, so idle ones read something harmless.
            mask if !is_native && stored.is_none() => {
                let harmless = self.b.splat(self.place.readable, self.gang.width);
                self.transfer(
                    access,
                    self.blend(mask, pointers[pack], harmless),
                    mask.ty().all_ones(),
                    None,
                )
            }
            mask => self.transfer(
                access,
                pointers[pack],
                mask,
                stored.as_ref().map(|packs| packs[pack]),
            ),
        };
        self.packs().filter_map(pack).collect()
    }

    /// Moves the vectors that cover `fields` in all lanes, from the lowest element to the highest and no further.
    /// Each field's load makes the same loads, which LLVM merges.
    fn strided(
        &self,
        access: Access<'c>,
        id: InstId,
        stride: i64,
        fields: &[(i64, InstId)],
        masks: &[Value<'c>],
    ) -> Packs<'c> {
        let (b, width, inst) = (self.b, i64::from(self.gang.width), &self.cfg.insts[id]);
        let (address, is_load) = (
            inst.operands[inst.operands.len() - 1],
            inst.operands.len() == 1,
        );
        let stored_by = |field: &(i64, InstId)| self.vectors(self.cfg.insts[field.1].operands[0]);
        let stored: Vec<_> = fields.iter().filter(|_| !is_load).map(stored_by).collect();
        if stride == 1 {
            let pack = |pack: usize| {
                self.transfer(
                    access,
                    self.base(address, pack),
                    masks[pack],
                    stored.first().map(|packs| packs[pack]),
                )
            };
            return self.packs().filter_map(pack).collect();
        }

        let own = fields
            .iter()
            .find(|field| field.1 == id)
            .expect("an access is among its fields")
            .0;
        let (places, span) = (fields.iter().map(|field| field.0), stride * (width - 1));
        let lowest = places.clone().fold(own, i64::min) + span.min(0);
        let highest = places.clone().fold(own, i64::max) + span.max(0);
        let size = b.module().size_of(access.ty.scalar()) as i64;
        let mut loaded = vec![access.ty.poison(); if is_load { masks.len() } else { 0 }];
        for nominal in (lowest..=highest).step_by(width as usize) {
            let (start, here) = (nominal.min(highest + 1 - width), nominal..nominal + width);
            let lane_with = |place: i64, at: i64| {
                (here.contains(&at) && (at - place) % stride == 0).then(|| (at - place) / stride)
            };
            let owners = (start..start + width).map(|at| {
                places
                    .clone()
                    .find_map(|place| lane_with(place, at))
                    .unwrap_or(width) as u32
            });
            for pack in self.packs() {
                let mask = match masks[pack] {
                    mask if is_load && (is_full(mask) || access.in_scratch) => mask,
                    mask => b.shuffle(mask, mask.ty().zero(), owners.clone()),
                };
                let value = places.clone().zip(&stored).fold(
                    access.ty.poison(),
                    |value, (place, packs)| {
                        let pick = |index: i64| {
                            lane_with(place, start + index).map_or(index, |lane| width + lane)
                                as u32
                        };
                        b.shuffle(value, packs[pack], (0..width).map(pick))
                    },
                );
                let at = b.offset(self.base(address, pack), (start - own) * size);
                if let Some(part) = self.transfer(access, at, mask, (!is_load).then_some(value)) {
                    let pick = |lane: i64| {
                        Some(own + lane * stride)
                            .filter(|at| here.contains(at))
                            .map_or(lane, |at| width + at - start) as u32
                    };
                    loaded[pack] = b.shuffle(loaded[pack], part, (0..width).map(pick));
                }
            }
        }
        loaded
    }

    /// One instruction, at a pointer or at a vector of them.
    fn transfer(
        &self,
        access: Access<'c>,
        address: Value<'c>,
        mask: Value<'c>,
        stored: Option<Value<'c>>,
    ) -> Option<Value<'c>> {
        let Access {
            ty,
            align,
            in_scratch,
        } = access;
        let (b, is_scattered) = (self.b, address.ty() != address.ty().scalar());
        if is_empty(mask) {
            return stored.is_none().then(|| ty.zero());
        }
        let instruction = if in_scratch || is_full(mask) && !is_scattered {
            let load = || aligned(b.load(ty, address), align);
            match stored {
                None => load(),
                Some(value) if is_full(mask) => aligned(b.store(value, address), align),
                Some(value) => aligned(b.store(b.select(mask, value, load()), address), align),
            }
        } else {
            let (name, position, mut arguments) = match stored {
                None => (
                    if is_scattered { "gather" } else { "load" },
                    0,
                    vec![address, mask, ty.zero()],
                ),
                Some(value) => (
                    if is_scattered { "scatter" } else { "store" },
                    1,
                    vec![value, address, mask],
                ),
            };
            // LLVM 22 moved the alignment from an argument to an attribute.
            let takes_attribute = b.context().llvm().version() >= 22;
            if !takes_attribute {
                arguments.insert(position + 1, b.context().int(32).constant(align));
            }
            let call = b.intrinsic(
                &format!("llvm.masked.{name}"),
                &[ty, address.ty()],
                &arguments,
            );
            if takes_attribute {
                call.add_call_attribute(
                    Slot::Param(position),
                    Attribute::Int("align", align.into()),
                );
            }
            call
        };
        stored.is_none().then_some(instruction)
    }
}

fn aligned(access: Value, align: u32) -> Value {
    access.set_alignment(align);
    access
}
