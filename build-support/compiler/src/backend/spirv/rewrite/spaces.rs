//! The address space of each pointer.

use crate::backend::spirv::entry::is_pointer;
use aptus_core::opencl::Argument;
use aptus_llvm::{BasicBlock, Context, Module, Opcode, Type, TypeKind, Value};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Private = 0,
    /// Buffers and constants. Null and dangling pointers too, since an address here is any number.
    Global = 1,
    Local = 3,
    /// Any of the others.
    Generic = 4,
}

impl Space {
    pub(super) fn pointer(self, context: &Context) -> Type<'_> {
        context.pointer_in(self as u32)
    }
}

pub(super) struct Spaces<'c>(HashMap<Value<'c>, Space>);

fn points(value: Value) -> bool {
    matches!(value.ty().kind(), TypeKind::Pointer { .. })
}

impl<'c> Spaces<'c> {
    pub(super) fn infer(
        module: &Module<'c>,
        blocks: &[BasicBlock<'c>],
        arguments: &[(Value<'c>, Argument)],
    ) -> Self {
        let arguments = arguments
            .iter()
            .filter(|(_, argument)| is_pointer(*argument));
        let arguments = arguments.map(|&(param, argument)| match argument {
            Argument::LocalSlice(_) | Argument::Scratch(_) => (param, Space::Local),
            _ => (param, Space::Global),
        });
        let globals = module
            .globals()
            .into_iter()
            .map(|global| match global.initializer() {
                None => (global.value(), Space::Local),
                Some(_) => (global.value(), Space::Global),
            });
        let mut spaces = Self(arguments.chain(globals).collect());
        let instructions = blocks.iter().flat_map(|block| block.instructions());
        let pointers: Vec<_> = instructions.filter(|&it| points(it)).collect();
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

    /// `None` for a value that is no pointer.
    pub(super) fn of(&self, value: Value<'c>) -> Option<Space> {
        points(value).then(|| self.so_far(value).unwrap_or(Space::Global))
    }

    pub(super) fn pointer_type(&self, context: &'c Context, value: Value<'c>) -> Option<Type<'c>> {
        self.of(value).map(|space| space.pointer(context))
    }

    fn so_far(&self, pointer: Value<'c>) -> Option<Space> {
        (self.0.get(&pointer).copied())
            .or_else(|| pointer.is_constant().then(|| self.derive(pointer))?)
    }

    fn derive(&self, pointer: Value<'c>) -> Option<Space> {
        let operands = pointer.operands();
        let join = |operands: &[Value<'c>]| {
            let spaces = operands.iter().filter_map(|&operand| self.so_far(operand));
            spaces.reduce(|one, other| if one == other { one } else { Space::Generic })
        };
        match pointer.operation() {
            None => (!pointer.is_undefined()).then_some(Space::Global),
            Some(Opcode::Alloca) => Some(Space::Private),
            Some(Opcode::Gep | Opcode::Freeze) if operands[0].is_undefined() => Some(Space::Global),
            Some(Opcode::Gep | Opcode::Freeze) => join(&operands[..1]),
            Some(Opcode::Select | Opcode::Phi)
                if operands.iter().all(|it| !points(*it) || it.is_undefined()) =>
            {
                Some(Space::Global)
            }
            Some(Opcode::Select) => join(&operands[1..]),
            Some(Opcode::Phi) => join(&operands),
            Some(Opcode::IntToPtr) if operands[0].as_u64().is_some() => Some(Space::Global),
            Some(_) => Some(Space::Generic),
        }
    }
}
