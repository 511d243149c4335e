//! The instructions of a control-flow graph, with their operands and callees decoded.

use crate::ir::intrinsics::{Effect, properties};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Value};

pub(crate) type BlockId = usize;
pub(crate) type InstId = usize;

/// An instruction other than a terminator.
pub(crate) struct Inst<'c> {
    pub(crate) value: Value<'c>,
    pub(crate) opcode: Opcode,
    pub(crate) callee: Callee,
    /// For a call, only its arguments.
    pub(crate) operands: Vec<Operand<'c>>,
    /// For a phi, the block that each operand comes from.
    pub(crate) incoming: Vec<BlockId>,
    pub(crate) block: BlockId,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Callee {
    None,
    Aptus(Intrinsic),
    /// Without the `llvm.` and the type suffixes.
    Llvm(String),
    Other(String),
}

impl Callee {
    pub(super) fn of(instruction: Value) -> Self {
        let Some(function) = instruction.callee() else {
            return Self::None;
        };
        if let Some(name) = function.intrinsic_name() {
            return Self::Llvm(name["llvm.".len()..].to_owned());
        }
        let name = function.name();
        Intrinsic::from_symbol(&name).map_or(Self::Other(name), Self::Aptus)
    }

    pub(crate) fn is_barrier(&self) -> bool {
        self.effect() == Some(Effect::Barrier)
    }

    fn effect(&self) -> Option<Effect> {
        match *self {
            Self::Aptus(intrinsic) => Some(properties(intrinsic).effect),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Operand<'c> {
    pub(crate) value: Value<'c>,
    /// `None` for a constant or a parameter.
    pub(crate) inst: Option<InstId>,
}

impl Inst<'_> {
    pub(crate) fn llvm_intrinsic(&self) -> Option<&str> {
        match &self.callee {
            Callee::Llvm(name) => Some(name),
            _ => None,
        }
    }

    /// The position of the address among the operands of an instruction that reads or writes memory.
    pub(crate) fn address_index(&self) -> Option<usize> {
        match (self.opcode, self.callee.effect()) {
            (Opcode::Store, _) => Some(1),
            (Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg, _) | (_, Some(Effect::Atomic)) => {
                Some(0)
            }
            _ => None,
        }
    }
}
