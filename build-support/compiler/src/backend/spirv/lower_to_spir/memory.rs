//! Copies addresses, private variables, loads, stores and atomics. In memory, a pointer is a 64-bit generic address.

use super::{AddressSpace, SpirBuilder, resize};
use crate::backend::spirv::builtins::builtin;
use crate::backend::spirv::entry::padding;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use crate::ir::gep::gep_steps;
use aptus_llvm::{
    AtomicOp, BasicBlock, Builder, IntPredicate, Module, Opcode, Ordering, Type, TypeKind, Value,
};

/// SPIR-V's numbers for the scopes of an atomic.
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

impl<'c> SpirBuilder<'_, 'c> {
    /// Copies a `getelementptr` as one step for each index.
    pub(super) fn address(&mut self, gep: Value<'c>, result: Type<'c>) -> Result<Value<'c>, Error> {
        let int = self.b.context().int(64);
        let mut address = self.value(gep.operand(0))?;
        for (count, size) in gep_steps(self.source, gep) {
            let count = self.value_or_address(count)?;
            address = step(&self.b, address, resize(&self.b, count, int, true), size);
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
        let (b, align) = (&self.b, old.alignment().into());
        b.advance(
            start,
            padding(b, AddressSpace::Generic.cast(b, start), align),
        )
    }

    /// Copies an instruction that concerns memory.
    pub(super) fn access(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
        let word = self.b.context().int(32);
        match it.opcode() {
            Some(Opcode::Alloca) => {
                let count = it.operand(0).as_u64().ok_or_else(|| unsupported(it))?;
                let bytes = count * self.source.size_of(it.allocated_type());
                let (bytes, align) = match it.alignment() {
                    align @ ..=MOST_DECLARED_ALIGN => (bytes, align),
                    align => (bytes + u64::from(align - 4), 4),
                };
                Ok(private_array(self.b.module(), self.prologue, bytes, align))
            }
            Some(Opcode::Fence) => {
                let operands = [DEVICE, semantics(it.ordering())].map(|it| word.constant(it));
                Ok(builtin(
                    &self.b,
                    "__spirv_MemoryBarrier",
                    it.ty(),
                    &operands,
                ))
            }
            Some(Opcode::Load) if it.ordering() == Ordering::NotAtomic => {
                let (ty, address) = (self.stored_type(it)?, self.value(it.operand(0))?);
                let load = self.with_flags_of(it, self.b.load(ty, address), ty);
                Ok(self.b.reinterpret(load, self.type_of(it)?))
            }
            Some(Opcode::Store) if it.ordering() == Ordering::NotAtomic => {
                let value = self.value_or_address(it.operand(0))?;
                let address = self.value(it.operand(1))?;
                Ok(self.with_flags_of(it, self.b.store(value, address), value.ty()))
            }
            // The copy of a `cmpxchg` is the old value.
            Some(Opcode::ExtractValue) if it.operand(0).is(Opcode::CmpXchg) => {
                let old = self.value(it.operand(0))?;
                let expected = self.value_or_address(it.operand(0).operand(1))?;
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

    /// Gives the `copy` of an access to a `ty` the alignment and volatility of the `original`.
    fn with_flags_of(&self, original: Value<'c>, copy: Value<'c>, ty: Type<'c>) -> Value<'c> {
        copy.set_alignment(original.alignment().min(self.source.size_of(ty) as u32));
        copy.set_volatile(original.is_volatile());
        copy
    }

    fn atomic(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
        // The built-in's name, the index of the address among the operands, and those of the values.
        let (name, address, values): (_, _, &[_]) = match it.opcode() {
            Some(Opcode::Load) => ("Load", 0, &[]),
            Some(Opcode::Store) => ("Store", 1, &[0]),
            Some(Opcode::CmpXchg) => ("CompareExchange", 0, &[2, 1]),
            Some(Opcode::AtomicRmw) => (update_name(it).ok_or_else(|| unsupported(it))?, 0, &[1]),
            _ => return Err(unsupported(it)),
        };
        // A compare-and-swap has one ordering for success and one for failure.
        let orderings = match it.is(Opcode::CmpXchg) {
            true if it.relax_exchange() => vec![Ordering::SeqCst; 2],
            true => vec![Ordering::Relaxed; 2],
            false => vec![it.ordering()],
        };
        let context = self.b.context();
        let content = values.first().map_or(it, |&first| it.operand(first));
        let bits = 8 * self.source.size_of(content.ty()) as u32;
        if bits != 32 && bits != 64 {
            let problem = format!("uses an atomic of {bits} bits, where OpenCL has 32 and 64");
            return Err(Error::Unsupported(problem));
        }
        let bits = context.int(bits);
        let (space, scope) = match self.spaces.of(it.operand(address)) {
            Some(AddressSpace::Global) => (AddressSpace::Global, DEVICE),
            Some(AddressSpace::Local) => (AddressSpace::Local, WORK_GROUP),
            _ => (AddressSpace::Generic, DEVICE),
        };
        let mut arguments = vec![self.value_as(it.operand(address), space.pointer(context))?];
        let word = |number| context.int(32).constant(number);
        arguments.push(word(scope));
        arguments.extend(orderings.into_iter().map(semantics).map(word));
        for &index in values {
            let value = self.value_or_address(it.operand(index))?;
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

/// A new variable at the start of `prologue`. It is an array of words, whatever it holds.
pub(crate) fn private_array<'c>(
    module: &Module<'c>,
    prologue: BasicBlock<'c>,
    bytes: u64,
    align: u32,
) -> Value<'c> {
    let b = match prologue.first_instruction() {
        Some(first) => Builder::before(module, first),
        None => Builder::at_end(module, prologue),
    };
    let array = b.alloca(module.context().int(32).array(bytes.div_ceil(4).max(1)));
    array.set_alignment(align.max(4));
    array
}

/// `address` plus `count` times `size` bytes. Intel's CPU driver sees that neighbouring work-items
/// touch neighbouring elements only if the step has the element's size.
fn step<'c>(b: &Builder<'_, 'c>, address: Value<'c>, count: Value<'c>, size: u64) -> Value<'c> {
    let shift = count.is(Opcode::Shl).then(|| count.operand(1).as_u64());
    match (size, shift.flatten()) {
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
