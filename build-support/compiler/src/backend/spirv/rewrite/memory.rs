//! Addresses, loads, stores and atomics. In memory, a pointer is a 64-bit generic address.

use super::{Rewriter, Space, resize};
use crate::backend::spirv::builtins::{builtin, switch};
use crate::backend::spirv::entry::padding;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use aptus_core::opencl::Switch;
use aptus_llvm::{
    AtomicOp, BasicBlock, Builder, IntPredicate, Opcode, Ordering, Type, TypeKind, Value,
};

/// SPIR-V's scopes.
const DEVICE: u32 = 1;
const WORK_GROUP: u32 = 2;

/// The greatest alignment that a private variable can declare. `llc` writes a greater one as if it
/// were an `i8`, and drivers crash on that.
const MOST_DECLARED_ALIGN: u32 = 64;

/// SPIR-V's memory semantics, for local and global memory.
fn semantics(ordering: Ordering) -> u32 {
    0x300
        | match ordering {
            Ordering::Acquire => 0x2,
            Ordering::Release => 0x4,
            Ordering::AcqRel => 0x8,
            Ordering::SeqCst => 0x10,
            _ => return 0,
        }
}

impl<'c> Rewriter<'_, 'c> {
    /// Copies a `getelementptr` as one step for each index.
    pub(super) fn address(&mut self, gep: Value<'c>, result: Type<'c>) -> Result<Value<'c>, Error> {
        let int = self.b.context().int(64);
        let mut address = self.value(gep.operand(0))?;
        let mut ty = gep.gep_type().array(0);
        for index in gep.operands().into_iter().skip(1) {
            (ty, address) = match (ty.kind(), index.as_u64()) {
                (TypeKind::Array(element, _) | TypeKind::Vector(element, _), _) => {
                    let index = self.number(index)?;
                    let index = resize(&self.b, index, int, true);
                    (
                        element,
                        step(&self.b, address, index, self.source.size_of(element)),
                    )
                }
                (TypeKind::Struct, Some(field)) => {
                    let offset = int.constant(self.source.field_offset(ty, field as u32));
                    (
                        ty.fields()[field as usize],
                        step(&self.b, address, offset, 1),
                    )
                }
                _ => return Err(unsupported(gep)),
            };
        }
        Ok(self.b.cast(Opcode::AddrSpaceCast, address, result))
    }

    /// The address of the private variable `old`, whose copy is the array `start`. If that could not
    /// declare the variable's alignment, it has room to spare, and its address is rounded up.
    ///
    /// Each use does that for itself. PoCL would give all work-items the same array if only the
    /// prologue used it.
    pub(super) fn variable_address(&self, old: Value<'c>, start: Value<'c>) -> Value<'c> {
        if old.alignment() <= MOST_DECLARED_ALIGN {
            return start;
        }
        let b = &self.b;
        let generic = b.cast(
            Opcode::AddrSpaceCast,
            start,
            Space::Generic.pointer(b.context()),
        );
        b.advance(start, padding(b, generic, old.alignment().into()))
    }

    fn private_memory(&self, bytes: u64, align: u32) -> Value<'c> {
        let (module, first) = (self.b.module(), self.prologue.first_instruction());
        let builder = first.map_or_else(
            || Builder::at_end(module, self.prologue),
            |first| Builder::before(module, first),
        );
        let memory = builder.alloca(module.context().int(32).array(bytes.div_ceil(4).max(1)));
        memory.set_alignment(align.max(4));
        memory
    }

    /// Ends the prologue with a jump to `body`. On a CPU, the address of each private array escapes first.
    ///
    /// Intel's driver would interleave the arrays of its work-items, which it gets wrong where one is
    /// cleared, or a pointer into one is chosen. PoCL would give all work-items the same array, if
    /// it were used only between one barrier and the next, even in a loop.
    pub(super) fn finish_prologue(&self, body: BasicBlock<'c>) {
        let (b, mut arrays) = (&self.b, self.prologue.instructions());
        arrays.retain(|it| it.is(Opcode::Alloca));
        b.move_to_end(self.prologue);
        if !arrays.is_empty() {
            let (exposing, sink) = (b.new_block(), self.private_memory(8, 8));
            b.branch(switch(b, Switch::CpuDriver), exposing, body);
            b.move_to_end(exposing);
            for array in arrays {
                let generic = Space::Generic.pointer(b.context());
                let pointer = b.cast(Opcode::AddrSpaceCast, array, generic);
                let store = b.store(b.reinterpret(pointer, b.context().int(64)), sink);
                store.set_volatile(true);
            }
        }
        b.jump(body);
    }

    pub(super) fn access(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
        let word = self.b.context().int(32);
        match it.opcode() {
            Some(Opcode::Alloca) => {
                let count = it.operand(0).as_u64().ok_or_else(|| unsupported(it))?;
                let bytes = count * self.source.size_of(it.allocated_type());
                Ok(match it.alignment() {
                    align @ ..=MOST_DECLARED_ALIGN => self.private_memory(bytes, align),
                    align => self.private_memory(bytes + u64::from(align - 4), 4),
                })
            }
            Some(Opcode::Fence) => {
                let operands =
                    [DEVICE, semantics(it.ordering())].map(|number| word.constant(number));
                Ok(builtin(
                    &self.b,
                    "__spirv_MemoryBarrier",
                    it.ty(),
                    &operands,
                ))
            }
            Some(Opcode::Load) if it.ordering() == Ordering::NotAtomic => {
                let (ty, address) = (self.stored_type(it)?, self.value(it.operand(0))?);
                let load = self.like(it, self.b.load(ty, address), ty);
                Ok(self.b.reinterpret(load, self.type_of(it)?))
            }
            Some(Opcode::Store) if it.ordering() == Ordering::NotAtomic => {
                let (value, address) = (self.number(it.operand(0))?, self.value(it.operand(1))?);
                Ok(self.like(it, self.b.store(value, address), value.ty()))
            }
            // The copy of a `cmpxchg` is the old value.
            Some(Opcode::ExtractValue) if it.operand(0).is(Opcode::CmpXchg) => {
                let (old, expected) = (
                    self.value(it.operand(0))?,
                    self.number(it.operand(0).operand(1))?,
                );
                Ok(match it.indices()[..] {
                    [0] => self.b.reinterpret(old, self.type_of(it)?),
                    _ => self.b.icmp(IntPredicate::Eq, old, expected),
                })
            }
            _ => self.atomic(it),
        }
    }

    fn stored_type(&self, value: Value<'c>) -> Result<Type<'c>, Error> {
        match self.spaces.of(value) {
            Some(_) => Ok(self.b.context().int(64)),
            None => self.type_of(value),
        }
    }

    /// Gives the `copy` of an access to a `ty` the traits of the `original`.
    fn like(&self, original: Value<'c>, copy: Value<'c>, ty: Type<'c>) -> Value<'c> {
        copy.set_alignment(original.alignment().min(self.source.size_of(ty) as u32));
        copy.set_volatile(original.is_volatile());
        copy
    }

    fn atomic(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
        // The name, the operands that are the address and the values, and the orderings.
        let (name, address, values, orderings): (_, _, &[_], _) = match it.opcode() {
            Some(Opcode::Load) => ("Load", 0, &[], vec![it.ordering()]),
            Some(Opcode::Store) => ("Store", 1, &[0], vec![it.ordering()]),
            Some(Opcode::CmpXchg) => {
                let ordering = if it.relax_exchange() {
                    Ordering::SeqCst
                } else {
                    Ordering::Relaxed
                };
                ("CompareExchange", 0, &[2, 1], vec![ordering; 2])
            }
            Some(Opcode::AtomicRmw) => (
                update_name(it).ok_or_else(|| unsupported(it))?,
                0,
                &[1],
                vec![it.ordering()],
            ),
            _ => return Err(unsupported(it)),
        };
        let context = self.b.context();
        let content = values.first().map_or(it, |&first| it.operand(first));
        let bits = match self.source.size_of(content.ty()) {
            bytes @ (4 | 8) => context.int(8 * bytes as u32),
            bytes => {
                let problem = format!(
                    "uses an atomic of {} bits, where OpenCL has 32 and 64",
                    8 * bytes
                );
                return Err(Error::Unsupported(problem));
            }
        };
        let (space, scope) = match self.spaces.of(it.operand(address)) {
            Some(Space::Global) => (Space::Global, DEVICE),
            Some(Space::Local) => (Space::Local, WORK_GROUP),
            _ => (Space::Generic, DEVICE),
        };
        let mut arguments = vec![self.value_as(it.operand(address), space.pointer(context))?];
        let numbers = [scope]
            .into_iter()
            .chain(orderings.into_iter().map(semantics));
        arguments.extend(numbers.map(|number| context.int(32).constant(number)));
        for &index in values {
            let value = self.number(it.operand(index))?;
            arguments.push(self.b.reinterpret(value, bits));
        }
        let name = format!("__spirv_Atomic{name}");
        Ok(match it.ty().kind() {
            TypeKind::Void => builtin(&self.b, &name, it.ty(), &arguments),
            TypeKind::Struct => builtin(&self.b, &name, bits, &arguments),
            _ => (self.b).reinterpret(builtin(&self.b, &name, bits, &arguments), self.type_of(it)?),
        })
    }
}

/// `address` plus `count` times `size` bytes. Intel's CPU driver sees that neighbouring work-items
/// touch neighbouring elements only if the step has the element's size.
fn step<'c>(b: &Builder<'_, 'c>, address: Value<'c>, count: Value<'c>, size: u64) -> Value<'c> {
    let shift = count
        .is(Opcode::Shl)
        .then(|| count.operand(1).as_u64())
        .flatten();
    match (size, shift) {
        _ if count.is_zero() => address,
        (1, Some(shift @ 1..=3)) => step(b, address, count.operand(0), 1 << shift),
        (1, _) => b.advance(address, count),
        (2 | 4 | 8, _) if !count.is_constant() => {
            b.gep(b.context().int(8 * size as u32), address, &[count])
        }
        _ => b.advance(address, b.mul(count, count.ty().constant(size))),
    }
}

fn update_name(update: Value) -> Option<&'static str> {
    Some(match update.atomic_op() {
        AtomicOp::Xchg => "Exchange",
        AtomicOp::Add => "IAdd",
        AtomicOp::Sub => "ISub",
        AtomicOp::And => "And",
        AtomicOp::Or => "Or",
        AtomicOp::Xor => "Xor",
        AtomicOp::Max => "SMax",
        AtomicOp::Min => "SMin",
        AtomicOp::UMax => "UMax",
        AtomicOp::UMin => "UMin",
        _ => return None,
    })
}
