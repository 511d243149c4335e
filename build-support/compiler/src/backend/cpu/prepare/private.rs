//! Gives each lane its own copy of the kernel's arrays, in scratch memory.
//!
//! Where it can, it interleaves the copies, so that lanes which use one index touch adjacent memory.

use super::ask;
use crate::analysis::cfg::{Cfg, Inst, InstId};
use crate::analysis::provenance::{LANE_MEMORY, Provenance, provenances};
use crate::error::Error;
use aptus_core::abi::LOCAL_ALIGN;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Builder, Function, Module, Opcode, Ordering, TypeKind, Value};

/// `() -> usize`, the work-item's place in its gang.
pub(crate) const LANE: &str = "aptus.cpu.lane";
/// `() -> usize`, the work-items of a full gang.
pub(crate) const LANES: &str = "aptus.cpu.lanes";

/// The memory for what work-items keep to themselves.
pub(crate) struct PrivateMemory {
    /// For each work-item.
    pub(crate) bytes: u64,
    /// Whether a whole work-group needs its copies at once, and not only a gang.
    pub(crate) for_group: bool,
}

/// The copies of one variable.
pub(super) struct Region<'c> {
    start: Value<'c>,
    lane: Value<'c>,
    lanes: Value<'c>,
}

impl<'c> Region<'c> {
    /// The work-item's own, if each copy is `size` bytes in one piece.
    pub(super) fn own_copy(&self, b: &Builder<'_, 'c>, size: u64) -> Value<'c> {
        b.advance(self.start, b.mul(self.lane, self.lane.ty().constant(size)))
    }
}

impl PrivateMemory {
    /// Returns the offset of a new variable.
    pub(super) fn reserve(&mut self, size: u64, align: u64) -> u64 {
        self.bytes = self.bytes.next_multiple_of(align.max(4)) + size;
        self.bytes - size
    }

    pub(super) fn locate<'c>(&self, b: &Builder<'_, 'c>, offset: u64) -> Region<'c> {
        let size = b.context().int(64);
        let (lane, lanes) = if self.for_group {
            let extent = |axis| {
                ask(
                    b,
                    &Intrinsic::Coordinate(Coordinate::LocalSize, axis).symbol(),
                    size,
                )
            };
            (
                ask(b, &Intrinsic::LocalLinearId.symbol(), size),
                b.mul(b.mul(extent(0), extent(1)), extent(2)),
            )
        } else {
            (ask(b, LANE, size), ask(b, LANES, size))
        };
        let memory = ask(b, LANE_MEMORY, b.context().pointer());

        Region {
            start: b.advance(memory, b.mul(lanes, size.constant(offset))),
            lane,
            lanes,
        }
    }

    /// Replaces every `alloca`.
    pub(super) fn place_arrays<'c>(
        &mut self,
        module: &Module<'c>,
        function: Function<'c>,
    ) -> Result<(), Error> {
        if !function
            .instructions()
            .iter()
            .any(|instruction| instruction.is(Opcode::Alloca))
        {
            return Ok(());
        }
        // LLVM allows these only on an `alloca`.
        for marker in ["llvm.lifetime.start.p0", "llvm.lifetime.end.p0"] {
            module.calls_to(marker).into_iter().for_each(Value::erase);
        }
        let cfg = Cfg::new(module, function);
        let provenances = provenances(&cfg);
        let arrays: Vec<_> = (0..cfg.insts.len())
            .filter(|&id| cfg.insts[id].opcode == Opcode::Alloca)
            .map(|id| {
                (
                    cfg.insts[id].value,
                    accesses(module, &cfg, &provenances, id),
                )
            })
            .collect();
        for (array, accesses) in arrays {
            let align = u64::from(array.alignment());
            if align > LOCAL_ALIGN {
                return Err(Error::Unsupported(format!(
                    "has a variable that is aligned to {align} bytes, and the CPU aligns to at most {LOCAL_ALIGN}"
                )));
            }
            let count = array
                .operand(0)
                .as_u64()
                .expect("Rust's variables have constant sizes");
            let length = (module.size_of(array.allocated_type()) * count).next_multiple_of(align);
            let b = Builder::before(module, array);
            let offset = self.reserve(length, align);
            let region = self.locate(&b, offset);
            match accesses {
                Some((unit, accesses)) => {
                    let first = region.own_copy(&b, unit);
                    let interleaved = Interleaved {
                        module,
                        region: region.start,
                        first,
                        lanes: region.lanes,
                        unit,
                    };
                    accesses
                        .into_iter()
                        .for_each(|access| interleaved.rewrite(access));
                    array.replace(region.start);
                }
                None => array.replace(region.own_copy(&b, length)),
            }
        }
        Ok(())
    }
}

/// The loads and stores of an array, and the unit that they all move in, unless its address escapes.
fn accesses<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    provenances: &[Provenance],
    array: InstId,
) -> Option<(u64, Vec<Value<'c>>)> {
    let (mut unit, mut accesses) = (
        u64::from(cfg.insts[array].value.alignment()).min(8),
        Vec::new(),
    );
    let is_ours = |operand| Provenance::of(operand, provenances) == Provenance::Private(array);
    // A distance is the same in any layout, but an address less a number could become a pointer again.
    let makes_pointers = cfg.insts.iter().any(|inst| inst.opcode == Opcode::IntToPtr);
    let is_distance = |user: Value| {
        user.is(Opcode::Sub) && (!makes_pointers || user.operand(1).is(Opcode::PtrToInt))
    };
    for (id, inst) in cfg.insts.iter().enumerate() {
        let Some(position) = inst
            .operands
            .iter()
            .position(|&operand| operand.inst.is_some() && is_ours(operand))
        else {
            continue;
        };
        match inst.opcode {
            Opcode::Load | Opcode::Store
                if inst.address_index() == Some(position) && is_plain(module, inst) =>
            {
                let size = module.store_size_of(accessed(inst.value).ty());
                unit = unit
                    .min(1 << size.trailing_zeros())
                    .min(inst.value.alignment().into());
                accesses.push(inst.value);
            }
            Opcode::ICmp => {}
            Opcode::PtrToInt if inst.value.users().into_iter().all(is_distance) => {}
            _ if provenances[id] == Provenance::Private(array) => {}
            _ => return None,
        }
    }
    Some((unit, accesses))
}

/// What a load gives or a store takes.
fn accessed(access: Value) -> Value {
    if access.is(Opcode::Load) {
        access
    } else {
        access.operand(0)
    }
}

fn is_plain<'c>(module: &Module<'c>, access: &Inst<'c>) -> bool {
    let ty = accessed(access.value).ty();
    let whole_bytes = match ty.kind() {
        TypeKind::Int(bits) | TypeKind::Float(bits) => {
            u64::from(bits) == 8 * module.store_size_of(ty)
        }
        kind => matches!(kind, TypeKind::Pointer { .. }),
    };
    whole_bytes && access.value.ordering() == Ordering::NotAtomic
}

/// The kernel computes addresses as if it had `region` to itself. Only accesses see the true layout.
struct Interleaved<'m, 'c> {
    module: &'m Module<'c>,
    region: Value<'c>,
    /// The work-item's first unit.
    first: Value<'c>,
    lanes: Value<'c>,
    unit: u64,
}

impl<'c> Interleaved<'_, 'c> {
    fn rewrite(&self, access: Value<'c>) {
        let (b, context) = (Builder::before(self.module, access), self.module.context());
        let (size, ty) = (context.int(64), accessed(access).ty());
        let position = usize::from(access.is(Opcode::Store));
        let [address, region] =
            [access.operand(position), self.region].map(|it| b.cast(Opcode::PtrToInt, it, size));
        let offset = b.sub(address, region);
        let place = |skip: u64| {
            b.advance(
                self.first,
                b.mul(b.add(offset, size.constant(skip)), self.lanes),
            )
        };
        let bytes = self.module.store_size_of(ty);
        if bytes == self.unit {
            access.set_operand(position, place(0));
            return access.set_alignment(self.unit as u32);
        }

        let (whole, piece) = (
            context.int(8 * bytes as u32),
            context.int(8 * self.unit as u32),
        );
        let skips = (0..bytes).step_by(self.unit as usize);
        if access.is(Opcode::Load) {
            // Some of the pieces may be padding, which must not spoil the rest.
            let value = skips.fold(whole.zero(), |value, skip| {
                let part = b.resize(b.freeze(b.load(piece, place(skip))), whole);
                b.or(value, b.binary(Opcode::Shl, part, whole.constant(8 * skip)))
            });
            access.replace(b.reinterpret(value, ty));
        } else {
            let value = b.reinterpret(access.operand(0), whole);
            for skip in skips {
                b.store(
                    b.resize(
                        b.binary(Opcode::LShr, value, whole.constant(8 * skip)),
                        piece,
                    ),
                    place(skip),
                );
            }
            access.erase();
        }
    }
}
