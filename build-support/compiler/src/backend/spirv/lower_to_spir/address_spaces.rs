//! Infers the address space of each pointer.
//!
//! This is a forward data-flow analysis. A pointer takes the space of those that it is derived from, and is generic if
//! they differ, or if it comes from memory or from an integer. Drivers make faster code for the other spaces.

use AddressSpace::*;
use aptus_core::opencl::Argument;
use aptus_llvm::{BasicBlock, Builder, Context, Module, Opcode, Type, Value};
use std::collections::HashMap;

/// The numbers are those that `llc` expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressSpace {
    Private = 0,
    /// Buffers and constants. Null and dangling pointers too, since an address here is any number.
    Global = 1,
    Local = 3,
    /// Any of the others.
    Generic = 4,
}

impl AddressSpace {
    pub(super) fn pointer(self, context: &Context) -> Type<'_> {
        context.pointer_in(self as u32)
    }

    /// The same address as a pointer of this space.
    pub(crate) fn cast<'c>(self, b: &Builder<'_, 'c>, pointer: Value<'c>) -> Value<'c> {
        b.cast(Opcode::AddrSpaceCast, pointer, self.pointer(b.context()))
    }
}

pub(super) struct AddressSpaces<'c>(HashMap<Value<'c>, AddressSpace>);

impl<'c> AddressSpaces<'c> {
    pub(super) fn infer(
        module: &Module<'c>,
        blocks: &[BasicBlock<'c>],
        arguments: &[(Value<'c>, Argument)],
    ) -> Self {
        let mut spaces = Self(HashMap::new());
        for &(param, argument) in arguments {
            let is_local = matches!(argument, Argument::LocalSlice(_) | Argument::Scratch(_));
            spaces
                .0
                .insert(param, if is_local { Local } else { Global });
        }
        for global in module.globals() {
            let space = global.initializer().map_or(Local, |_| Global);
            spaces.0.insert(global.value(), space);
        }
        let instructions = blocks.iter().flat_map(|block| block.instructions());
        let pointers: Vec<_> = instructions.filter(|it| it.ty().is_pointer()).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &pointer in &pointers {
                if let Some(space) = spaces.derive(pointer) {
                    changed |= spaces.0.insert(pointer, space) != Some(space);
                }
            }
        }
        spaces
    }

    /// The space of `value`, or `None` if it is not a pointer.
    pub(super) fn of(&self, value: Value<'c>) -> Option<AddressSpace> {
        value
            .ty()
            .is_pointer()
            .then(|| self.so_far(value).unwrap_or(Global))
    }

    /// `None` means that nothing is known yet, or that the pointer is undefined.
    fn so_far(&self, pointer: Value<'c>) -> Option<AddressSpace> {
        (self.0.get(&pointer).copied())
            .or_else(|| pointer.is_constant().then(|| self.derive(pointer))?)
    }

    fn derive(&self, pointer: Value<'c>) -> Option<AddressSpace> {
        let operands = pointer.operands();
        let sources = match pointer.operation() {
            None => return (!pointer.is_undefined()).then_some(Global),
            Some(Opcode::Alloca) => return Some(Private),
            Some(Opcode::Gep | Opcode::Freeze) => &operands[..1],
            Some(Opcode::Select) => &operands[1..],
            Some(Opcode::Phi) => &operands,
            Some(Opcode::IntToPtr) if operands[0].as_u64().is_some() => return Some(Global),
            Some(_) => return Some(Generic),
        };
        if sources.iter().all(|source| source.is_undefined()) {
            return Some(Global);
        }
        let spaces = sources.iter().filter_map(|&source| self.so_far(source));
        spaces.reduce(|one, other| if one == other { one } else { Generic })
    }
}
