//! Loads and stores. An idle lane never touches memory.

use super::form::is_plain_access;
use super::masks::{is_empty, is_full};
use super::{Emitter, Packs};
use crate::compiler::backend::cpu::Source;
use crate::compiler::uniformity::{Linear, Operand, Origin, Shape, Step};
use crate::llvm::{Attribute, IntPredicate, Slot, Type, TypeKind, Value};
use aptus_core::abi::ParamKind;

/// Lanes that are more elements apart than this are gathered.
const LONGEST_STRIDE: u64 = 8;

/// The bytes at each end of scratch memory that idle lanes may read, and write back as they were.
pub(crate) const MARGIN: u64 = 1024;

/// How the lanes of a pack lie in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// This many elements apart.
    Strided(i64),
    Scattered,
}

/// `None` if no vector instruction can do the access.
pub(crate) fn layout<'c>(
    source: &Source<'_, 'c>,
    step: &Step<'c>,
    address: Shape,
) -> Option<Layout> {
    let size = match element_type(step).kind() {
        _ if !is_plain_access(step) => return None,
        TypeKind::Int(bits @ (8 | 16 | 32 | 64)) | TypeKind::Float(bits @ (32 | 64)) => {
            i64::from(bits / 8)
        }
        TypeKind::Pointer { .. } => 8,
        _ => return None,
    };
    let stride = address
        .linear()
        .filter(|address| address.lane % size == 0)
        .map_or(0, |address| address.lane / size);
    // Stores with gaps must be masked, which only mask registers make cheap.
    let longest = if step.operands.len() == 1 || source.isa.predicates {
        LONGEST_STRIDE
    } else {
        1
    };
    Some(if (1..=longest).contains(&stride.unsigned_abs()) {
        Layout::Strided(stride)
    } else {
        Layout::Scattered
    })
}

/// What a load gives or a store takes.
fn element_type<'c>(step: &Step<'c>) -> Type<'c> {
    match &step.operands[..] {
        [value, _] => value.value.ty(),
        _ => step.value.ty(),
    }
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn access(&self, step: &Step<'c>, position: usize, shape: Shape) -> Packs<'c> {
        if shape.is_per_pack() {
            return self
                .packs()
                .map(|pack| self.load_for_pack(step, pack))
                .collect();
        }
        let Some(layout) = layout(self.source, step, self.shape(step.operands[position])) else {
            return self
                .atomic_for_gang(step)
                .unwrap_or_else(|| self.lane_by_lane(step));
        };
        let (isa, size) = (self.source.isa, self.b.module().size_of(element_type(step)));
        let is_native = match layout {
            Layout::Strided(_) => isa.masked_from.is_some_and(|least| size >= least),
            Layout::Scattered => {
                size >= 4
                    && if position == 0 {
                        isa.gathers
                    } else {
                        isa.predicates
                    }
            }
        };
        let is_fixed = self.mask.iter().all(|mask| mask.is_constant());
        if layout == Layout::Scattered && is_fixed && !self.is_unmasked() {
            return self.lane_by_lane(step);
        }
        if is_native
            || self.stays_in_scratch(step.operands[position], layout)
            || self
                .mask
                .iter()
                .all(|&mask| is_full(mask) || is_empty(mask))
        {
            return self.vector_access(step, position, layout, &self.mask);
        }
        if layout == Layout::Scattered {
            return self.lane_by_lane(step);
        }

        // LLVM would branch on each lane. Most often they are all busy.
        let b = self.b;
        let [some_idle, done] = [(); 2].map(|()| b.new_block());
        let busy = self.bits(
            self.mask
                .iter()
                .copied()
                .reduce(|all, one| b.and(all, one))
                .expect("a gang has a pack"),
        );
        b.continue_if(
            b.icmp(IntPredicate::Eq, busy, busy.ty().all_ones()),
            some_idle,
        );
        let whole = self.vector_access(
            step,
            position,
            layout,
            &vec![self.mask_type().all_ones(); self.mask.len()],
        );
        let results: Vec<_> = whole
            .into_iter()
            .map(|pack| b.variable_from(pack))
            .collect();
        b.jump(done);
        b.move_to_end(some_idle);
        results
            .iter()
            .zip(self.lane_by_lane(step))
            .for_each(|(&result, pack)| b.set(result, pack));
        b.fall_into(done);
        results.into_iter().map(|result| b.get(result)).collect()
    }

    /// Whether a pointer is into memory that only this thread has.
    pub(super) fn is_in_scratch(&self, address: Operand<'c>) -> bool {
        match Origin::of(address, &self.source.origins) {
            Origin::Param(index) => matches!(
                self.source.kernel.params[index].kind,
                ParamKind::Local | ParamKind::LocalSlice
            ),
            origin => matches!(origin, Origin::GroupScratch | Origin::Lane),
        }
    }

    /// Whether idle lanes are within the margin of a busy one in scratch memory, and so need no mask to load.
    fn stays_in_scratch(&self, address: Operand<'c>, layout: Layout) -> bool {
        let (Layout::Strided(_), Shape::Linear(Linear { lane, pack, .. })) =
            (layout, self.shape(address))
        else {
            return false;
        };
        // A pack with a constant mask has a busy lane of its own, or no code.
        let across_packs = match pack {
            _ if self.mask.iter().all(|mask| mask.is_constant()) => Some(0),
            pack => pack.and_then(|pack| {
                pack.unsigned_abs()
                    .checked_mul((self.gang.packs - 1).into())
            }),
        };
        let reach = across_packs
            .map(|bytes| bytes.saturating_add(lane.unsigned_abs() * u64::from(self.gang.width)));
        !self.source.isa.predicates
            && reach.is_some_and(|reach| reach <= MARGIN)
            && self.is_in_scratch(address)
    }

    /// Tells LLVM if nothing writes the memory that a load reads.
    pub(super) fn mark_if_invariant(&self, step: &Step<'c>, load: Value<'c>) {
        if let Origin::Param(index) = Origin::of(step.operands[0], &self.source.origins)
            && matches!(
                self.source.kernel.params[index].kind,
                ParamKind::Value | ParamKind::Slice
            )
        {
            load.set_metadata("invariant.load", self.b.context().metadata_node(&[]));
        }
    }

    fn load_for_pack(&self, step: &Step<'c>, pack: usize) -> Value<'c> {
        let (b, address) = (self.b, self.base(step.operands[0], pack));
        let busy = self.any(&self.mask[pack..=pack]);
        let load = b.load(
            step.value.ty(),
            if busy.as_u64() == Some(1) {
                address
            } else {
                b.select(busy, address, self.place.readable)
            },
        );
        load.set_alignment(step.value.alignment().min(8));
        load
    }

    fn vector_access(
        &self,
        step: &Step<'c>,
        position: usize,
        layout: Layout,
        mask: &[Value<'c>],
    ) -> Packs<'c> {
        let ty = self.wide(element_type(step));
        let align = step
            .value
            .alignment()
            .min(self.b.module().size_of(ty.scalar()) as u32);
        let stored = (position == 1).then(|| self.vectors(step.operands[0]));
        let pointers = (layout == Layout::Scattered).then(|| self.vectors(step.operands[position]));
        let in_scratch = self.stays_in_scratch(step.operands[position], layout);
        let mut loaded = Vec::new();
        for pack in self.packs() {
            let access = Access {
                ty,
                align,
                mask: mask[pack],
                in_scratch,
                stored: stored.as_ref().map(|packs| packs[pack]),
            };
            loaded.extend(match (layout, &pointers) {
                (Layout::Strided(stride), _) => {
                    self.strided(access, self.base(step.operands[position], pack), stride)
                }
                (_, pointers) => self.transfer(
                    access,
                    pointers.as_ref().expect("scattered lanes have pointers")[pack],
                ),
            });
        }
        loaded
    }

    /// Moves the vectors that cover the lanes, from the lowest lane to the highest and no further.
    fn strided(&self, access: Access<'c>, base: Value<'c>, stride: i64) -> Option<Value<'c>> {
        if stride == 1 {
            return self.transfer(access, base);
        }
        let (b, width) = (self.b, i64::from(self.gang.width));
        let (size, span) = (
            b.module().size_of(access.ty.scalar()) as i64,
            stride * (width - 1),
        );
        let (lowest, highest) = (span.min(0), span.max(0));
        let mut result = access.ty.poison();
        for nominal in (lowest..=highest).step_by(width as usize) {
            let start = nominal.min(highest + 1 - width);
            let is_here = |element: i64| (nominal..nominal + width).contains(&element);
            // For each element of this vector, the lane that it belongs to, or else one of a second operand.
            let owners = (start..start + width).map(|at| if is_here(at) && at % stride == 0 { at / stride } else { width } as u32);
            let mask = match access.stored {
                None if is_full(access.mask) || access.in_scratch => access.mask,
                _ => b.shuffle(access.mask, access.mask.ty().zero(), owners.clone()),
            };
            let stored = access
                .stored
                .map(|value| b.shuffle(value, access.ty.poison(), owners));
            if let Some(part) = self.transfer(
                Access {
                    mask,
                    stored,
                    ..access
                },
                b.offset(base, start * size),
            ) {
                let pick = |lane: i64| if is_here(lane * stride) { width + lane * stride - start } else { lane } as u32;
                result = b.shuffle(result, part, (0..width).map(pick));
            }
        }
        access.stored.is_none().then_some(result)
    }

    /// One instruction, at a pointer or at a vector of them.
    fn transfer(
        &self,
        Access {
            ty,
            align,
            mask,
            stored,
            in_scratch,
        }: Access<'c>,
        address: Value<'c>,
    ) -> Option<Value<'c>> {
        let (b, is_scattered) = (self.b, address.ty() != address.ty().scalar());
        if is_empty(mask) {
            return stored.is_none().then(|| ty.zero());
        }
        let instruction = if in_scratch || is_full(mask) && !is_scattered {
            let aligned = |access: Value<'c>| {
                access.set_alignment(align);
                access
            };
            let load = || aligned(b.load(ty, address));
            match stored {
                None => load(),
                Some(value) if is_full(mask) => aligned(b.store(value, address)),
                Some(value) => aligned(b.store(b.select(mask, value, load()), address)),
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
            if b.context().llvm().version() < 22 {
                arguments.insert(position + 1, b.context().int(32).constant(align));
            }
            let call = b.intrinsic(
                &format!("llvm.masked.{name}"),
                &[ty, address.ty()],
                &arguments,
            );
            if b.context().llvm().version() >= 22 {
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

/// A pack's load or store.
#[derive(Clone, Copy)]
struct Access<'c> {
    ty: Type<'c>,
    align: u32,
    mask: Value<'c>,
    stored: Option<Value<'c>>,
    /// Whether idle lanes may touch memory.
    in_scratch: bool,
}
