//! Copies addresses, private variables, loads and stores. In memory, a pointer is a 64-bit generic address.

use super::{AddressSpace, SpirBuilder, resize};
use crate::backend::spirv::entry::padding;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use crate::ir::gep::gep_steps;
use aptus_llvm::{BasicBlock, Builder, Module, Opcode, Ordering, Type, Value};

/// The greatest alignment that a private variable can declare. `llc` writes a greater one as if it
/// were an `i8`, and drivers crash on that.
const MOST_DECLARED_ALIGN: u32 = 64;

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
        let (b, generic) = (&self.b, AddressSpace::Generic.cast(&self.b, start));
        b.advance(start, padding(b, generic, old.alignment().into()))
    }

    /// Copies an alloca, a load or a store.
    pub(super) fn access(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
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
