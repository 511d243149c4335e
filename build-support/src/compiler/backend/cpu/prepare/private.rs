//! Gives each lane its own copy of the kernel's arrays, in scratch memory.
//!
//! Where it can, it interleaves the copies, so that lanes which use one index touch adjacent memory.

use crate::compiler::backend::BackendError;
use crate::compiler::uniformity::{Flow, LANE_MEMORY, Origin, Step, StepId, origins};
use crate::llvm::{Builder, Function, Module, Opcode, Ordering, TypeKind, Value};
use aptus_core::abi::LOCAL_ALIGN;

/// `() -> usize`, the work-item's place in its gang.
pub(crate) const LANE: &str = "aptus.cpu.lane";
/// `() -> usize`, the work-items of a full gang.
pub(crate) const LANES: &str = "aptus.cpu.lanes";

/// Replaces every `alloca`, and returns the bytes that one work-item needs.
pub(super) fn place<'c>(module: &Module<'c>, function: Function<'c>) -> Result<u64, BackendError> {
    if !function
        .instructions()
        .iter()
        .any(|instruction| instruction.is(Opcode::Alloca))
    {
        return Ok(0);
    }
    let flow = Flow::new(function);
    let origins = origins(&flow);
    let arrays: Vec<_> = (0..flow.steps.len())
        .filter(|&id| flow.steps[id].opcode == Opcode::Alloca)
        .map(|id| (flow.steps[id].value, accesses(module, &flow, &origins, id)))
        .collect();

    let size = module.context().int(64);
    let mut bytes = 0u64;
    for (array, accesses) in arrays {
        let align = u64::from(array.alignment());
        if align > LOCAL_ALIGN {
            return Err(BackendError::Unsupported(format!(
                "has a variable that is aligned to {align} bytes, and the CPU aligns to at most {LOCAL_ALIGN}"
            )));
        }
        let count = array
            .operand(0)
            .as_u64()
            .expect("Rust's variables have constant sizes");
        let length = (module.size_of(array.allocated_type()) * count).next_multiple_of(align);
        let b = Builder::before(module, array);
        let (lane, lanes) = (
            b.call_named(LANE, size, &[]),
            b.call_named(LANES, size, &[]),
        );
        bytes = bytes.next_multiple_of(align.max(4));
        let private = b.call_named(LANE_MEMORY, module.context().pointer(), &[]);
        let region = b.advance(private, b.mul(lanes, size.constant(bytes)));
        bytes += length;
        match accesses {
            Some((unit, accesses)) => {
                let first = b.advance(region, b.mul(lane, size.constant(unit)));
                let interleaved = Interleaved {
                    module,
                    region,
                    first,
                    lanes,
                    unit,
                };
                accesses
                    .into_iter()
                    .for_each(|access| interleaved.rewrite(access));
                array.replace(region);
            }
            None => array.replace(b.advance(region, b.mul(lane, size.constant(length)))),
        }
    }
    Ok(bytes)
}

/// The loads and stores of an array, and the unit that they all move in, unless its address escapes.
fn accesses<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    origins: &[Origin],
    array: StepId,
) -> Option<(u64, Vec<Value<'c>>)> {
    let (mut unit, mut accesses) = (
        u64::from(flow.steps[array].value.alignment()).min(8),
        Vec::new(),
    );
    let is_ours = |operand| Origin::of(operand, origins) == Origin::Private(array);
    for (id, step) in flow.steps.iter().enumerate() {
        let Some(position) = step
            .operands
            .iter()
            .position(|&operand| operand.step.is_some() && is_ours(operand))
        else {
            continue;
        };
        match step.opcode {
            Opcode::Load | Opcode::Store
                if step.address_index() == Some(position) && is_plain(module, step) =>
            {
                let size = module.store_size_of(accessed(step.value).ty());
                unit = unit
                    .min(1 << size.trailing_zeros())
                    .min(step.value.alignment().into());
                accesses.push(step.value);
            }
            Opcode::ICmp => {}
            Opcode::PtrToInt if step.value.users().iter().all(|user| user.is(Opcode::Sub)) => {}
            _ if origins[id] == Origin::Private(array) => {}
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

fn is_plain<'c>(module: &Module<'c>, access: &Step<'c>) -> bool {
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
