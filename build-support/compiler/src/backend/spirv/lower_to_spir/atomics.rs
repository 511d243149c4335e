//! Copies atomic operations and fences as calls to SPIR-V's built-ins, which work on integers of 32 and 64 bits.

use super::{AddressSpace, SpirBuilder};
use crate::backend::spirv::builtins::builtin;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use aptus_llvm::{AtomicOp, IntPredicate, Opcode, Ordering, TypeKind, Value};

/// SPIR-V's numbers for the scopes of an atomic.
const DEVICE: u32 = 1;
const WORK_GROUP: u32 = 2;

/// SPIR-V's memory semantics for an ordering, which covers local and global memory.
fn semantics(ordering: Ordering) -> u32 {
    const LOCAL_AND_GLOBAL: u32 = 0x300;
    match ordering {
        Ordering::Acquire => LOCAL_AND_GLOBAL | 0x2,
        Ordering::Release => LOCAL_AND_GLOBAL | 0x4,
        Ordering::AcqRel => LOCAL_AND_GLOBAL | 0x8,
        Ordering::SeqCst => LOCAL_AND_GLOBAL | 0x10,
        _ => 0,
    }
}

impl<'c> SpirBuilder<'_, 'c> {
    pub(super) fn fence(&self, fence: Value<'c>) -> Value<'c> {
        let word = self.b.context().int(32);
        let operands = [DEVICE, semantics(fence.ordering())].map(|it| word.constant(it));
        builtin(&self.b, "__spirv_MemoryBarrier", fence.ty(), &operands)
    }

    /// Copies an `extractvalue` from a `cmpxchg`, whose own copy gives only the old value.
    pub(super) fn exchange_result(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
        let old = self.value(it.operand(0))?;
        let expected = self.value_or_address(it.operand(0).operand(1))?;
        Ok(match it.indices()[..] {
            [0] => self.b.reinterpret(old, self.type_of(it)?),
            _ => self.b.icmp(IntPredicate::Eq, old, expected),
        })
    }

    pub(super) fn atomic(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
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
