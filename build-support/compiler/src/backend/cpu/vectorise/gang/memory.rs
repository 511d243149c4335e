//! Loads and stores, by their [`AccessPattern`]. An inactive lane never touches memory that another thread can see.

use super::masks::{is_empty, is_full};
use super::{Emitter, GangValue};
use crate::analysis::cfg::{Inst, InstId, Operand};
use crate::analysis::uniformity::{Linear, Shape};
use crate::backend::cpu::access_groups::{Field, accessed_type};
use crate::backend::cpu::plan::{AccessPattern, access_pattern};
use aptus_llvm::{Opcode, Type, Value};

/// The bytes at each end of scratch memory that inactive lanes may read, and write back as they were.
pub(crate) const MARGIN: u64 = 1024;

/// What the packs of a load or store have in common.
#[derive(Clone, Copy)]
pub(super) struct Access<'c> {
    pub(super) id: InstId,
    pub(super) inst: &'c Inst<'c>,
    pub(super) address: Operand<'c>,
    pub(super) is_load: bool,
    /// The type of a pack.
    pub(super) ty: Type<'c>,
    /// The bytes of one lane.
    pub(super) size: u64,
    pub(super) align: u32,
    /// Whether inactive lanes may touch memory too.
    pub(super) needs_no_mask: bool,
}

impl<'c> Emitter<'c> {
    /// Emits an instruction that touches memory, and is not the same for the whole gang.
    pub(super) fn access(&self, id: InstId, shape: Shape) -> GangValue<'c> {
        let inst = &self.cfg.insts[id];
        if shape.is_per_pack() {
            return self.per_pack(|pack| self.load_for_pack(inst, pack));
        }
        match access_pattern(self.phase, self.version, id) {
            AccessPattern::Strided { stride, fields } => {
                self.strided(self.describe(id), stride, &fields)
            }
            AccessPattern::Window(window) => {
                self.load_from_window(inst, &window, || self.scattered(self.describe(id)))
            }
            AccessPattern::Row { param, address, .. } => self.load_from_row(inst, param, &address),
            AccessPattern::Transposed { members, unit } => self.transposed(id, members, unit),
            AccessPattern::Scattered => self.scattered(self.describe(id)),
            AccessPattern::Scalarised => (self.reduce_then_update(inst))
                .or_else(|| self.update_own_memory(inst))
                .unwrap_or_else(|| self.scalarise(inst)),
        }
    }

    fn describe(&self, id: InstId) -> Access<'c> {
        let inst = &self.cfg.insts[id];
        let size = self.phase.module.size_of(accessed_type(inst));
        Access {
            id,
            inst,
            address: inst.operands[inst.operands.len() - 1],
            is_load: inst.opcode == Opcode::Load,
            ty: self.wide(accessed_type(inst)),
            size,
            align: inst.value.alignment().min(size as u32),
            needs_no_mask: false,
        }
    }

    pub(super) fn has_constant_mask(&self) -> bool {
        self.mask.iter().all(|mask| mask.is_constant())
    }

    /// Loads a value that a pack's lanes share. A pack with no active lane may have a wild address.
    fn load_for_pack(&self, inst: &Inst<'c>, pack: usize) -> Value<'c> {
        let (b, address) = (self.b, self.base(inst.operands[0], pack));
        let address = match self.any(&self.mask[pack..=pack]) {
            is_active if is_full(is_active) => address,
            is_active => b.select(is_active, address, self.inputs.readable),
        };
        let align = inst.value.alignment().min(8);
        aligned(b.load(inst.value.ty(), address), align)
    }

    fn strided(&self, mut access: Access<'c>, stride: i64, fields: &[Field]) -> GangValue<'c> {
        // The last store of a group makes them all.
        if !access.is_load && fields.last().is_some_and(|last| last.inst != access.id) {
            return Vec::new();
        }
        if stride > 0 && (!access.is_load || fields[0].inst == access.id) {
            let bytes = stride * access.size as i64 * i64::from(self.gang.width);
            self.prefetch_next_run(access.inst, access.address, bytes);
        }
        access.needs_no_mask = self.stays_in_scratch(access);
        let narrowest = self.phase.isa.narrowest_masked;
        let is_native = narrowest.is_some_and(|narrowest| access.size >= narrowest);
        let is_trivial = |&mask: &Value| is_full(mask) || is_empty(mask);
        if is_native || access.needs_no_mask || self.mask.iter().all(is_trivial) {
            return self.move_fields(access, stride, fields, &self.mask);
        }
        // LLVM would branch on each lane, though most often they are all active.
        let full = self.per_pack(|_| self.mask_type().all_ones());
        let due = fields
            .iter()
            .filter(|it| it.inst == access.id || !access.is_load);
        self.b.either(
            self.all_active(),
            || self.move_fields(access, stride, fields, &full),
            || Vec::from_iter(due.flat_map(|field| self.scalarise(&self.cfg.insts[field.inst]))),
        )
    }

    /// Whether inactive lanes are within the margin of an active one in scratch memory, and so may touch it.
    fn stays_in_scratch(&self, access: Access<'c>) -> bool {
        let Some(Linear { lane, pack, .. }) = self.shape(access.address).linear() else {
            return false;
        };
        // A pack with a constant mask has an active lane of its own, or no code.
        let step = if self.has_constant_mask() {
            Some(0)
        } else {
            pack
        };
        let (width, others) = (u64::from(self.gang.width), u64::from(self.gang.packs - 1));
        let across_packs = step.map(|step| step.unsigned_abs().saturating_mul(others));
        let reach = across_packs.map(|bytes| bytes.saturating_add(lane.unsigned_abs() * width));
        // Under a constant mask, LLVM can forward a plain store to a load, and the processor cannot a masked one.
        (!self.phase.isa.has_mask_registers || self.has_constant_mask())
            && reach.is_some_and(|reach| reach <= MARGIN)
            && self.phase.touches_scratch(access.inst)
    }

    /// Moves the vectors that cover `fields` in all lanes, from the lowest element to the highest and no further, and
    /// shuffles between their order and that of the lanes. Each field's load makes the same loads, which LLVM merges.
    fn move_fields(
        &self,
        access: Access<'c>,
        stride: i64,
        fields: &[Field],
        masks: &[Value<'c>],
    ) -> GangValue<'c> {
        let (b, width, is_load) = (self.b, i64::from(self.gang.width), access.is_load);
        let stored_by = |field: &Field| {
            let packs = self
                .vectors(self.cfg.insts[field.inst].operands[0])
                .into_iter();
            Vec::from_iter(packs.map(|pack| self.retyped(pack, access.ty.scalar())))
        };
        let stored = Vec::from_iter(fields.iter().filter(|_| !is_load).map(stored_by));
        if stride == 1 {
            let pack = |pack: usize| {
                let value = stored.first().map(|packs| packs[pack]);
                self.transfer(access, self.base(access.address, pack), masks[pack], value)
            };
            return self.packs().filter_map(pack).collect();
        }

        // Positions count elements from the start of the first lane's struct.
        let own = fields.iter().find(|field| field.inst == access.id);
        let own = own.expect("an access is among its fields").element;
        let (elements, span) = (fields.iter().map(|it| it.element), stride * (width - 1));
        let lowest = elements.clone().fold(own, i64::min) + span.min(0);
        let highest = elements.clone().fold(own, i64::max) + span.max(0);
        let mut loaded = vec![access.ty.poison(); if is_load { masks.len() } else { 0 }];
        for first in (lowest..=highest).step_by(width as usize) {
            // The last vector starts early, so as not to overrun, and leaves the overlap to the one before.
            let (start, covered) = (first.min(highest + 1 - width), first..first + width);
            // The lane that has this element of its struct at `index` of the vector.
            let lane_with = |element: i64, index: i64| {
                let (at, distance) = (start + index, start + index - element);
                (covered.contains(&at) && distance % stride == 0).then_some(distance / stride)
            };
            let owner = |index| elements.clone().find_map(|it| lane_with(it, index));
            let shuffle = |first, second, pick: &dyn Fn(i64) -> i64| {
                b.shuffle(first, second, (0..width).map(|index| pick(index) as u32))
            };
            for (pack, mut mask) in masks.iter().copied().enumerate() {
                if !(is_load && (is_full(mask) || access.needs_no_mask)) {
                    mask = shuffle(mask, mask.ty().zero(), &|at| owner(at).unwrap_or(width));
                }
                let mut value = access.ty.poison();
                for (element, packs) in elements.clone().zip(&stored) {
                    let pick = |at| lane_with(element, at).map_or(at, |lane| width + lane);
                    value = shuffle(value, packs[pack], &pick);
                }
                let bytes = (start - own) * access.size as i64;
                let at = b.offset(self.base(access.address, pack), bytes);
                if let Some(part) = self.transfer(access, at, mask, (!is_load).then_some(value)) {
                    loaded[pack] = shuffle(loaded[pack], part, &|lane| match own + lane * stride {
                        at if covered.contains(&at) => width + at - start,
                        _ => lane,
                    });
                }
            }
        }
        loaded
    }

    /// Loads or stores one vector, at a pointer or at a vector of them, and returns what it loaded.
    pub(super) fn transfer(
        &self,
        access: Access<'c>,
        address: Value<'c>,
        mask: Value<'c>,
        stored: Option<Value<'c>>,
    ) -> Option<Value<'c>> {
        let (b, ty, align) = (self.b, access.ty, access.align);
        let is_contiguous = address.ty().is_pointer();
        let is_plain = access.needs_no_mask || is_full(mask) && is_contiguous;
        let load = || aligned(b.load(ty, address), align);
        let masked = |name, position, arguments| b.masked(name, position, ty, align, arguments);
        let instruction = match stored {
            _ if is_empty(mask) => ty.zero(),
            None if is_plain => load(),
            None if is_contiguous => masked("load", 0, vec![address, mask, ty.zero()]),
            None => masked("gather", 0, vec![address, mask, ty.zero()]),
            Some(new) if is_plain && is_full(mask) => aligned(b.store(new, address), align),
            Some(new) if is_plain => aligned(b.store(b.select(mask, new, load()), address), align),
            Some(new) if is_contiguous => masked("store", 1, vec![new, address, mask]),
            Some(new) => masked("scatter", 1, vec![new, address, mask]),
        };
        stored.is_none().then_some(instruction)
    }
}

pub(super) fn aligned(access: Value, align: u32) -> Value {
    access.set_alignment(align);
    access
}
