//! Gives loads and atomics the meaning that they have in a portable kernel.

use crate::llvm::{Builder, Function, Module, Opcode, Ordering, Value};
use aptus_core::abi::{Param, ParamKind};
use std::collections::HashSet;

/// What a pointer in the item function can lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Param(ParamKind),
    /// The work-item's stack.
    Private,
    Constant,
    /// Group scratch memory, a choice between kinds, or a pointer that was itself loaded.
    Unknown,
}

impl Origin {
    pub(super) fn of<'c>(pointer: Value<'c>, item: Function<'c>, params: &[Param]) -> Self {
        let (mut pending, mut seen, mut found) = (vec![pointer], HashSet::new(), None);
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            match value.opcode() {
                Some(Opcode::Gep) => pending.push(value.operand(0)),
                Some(Opcode::Select) => pending.extend(&value.operands()[1..]),
                Some(Opcode::Phi) => pending.extend(value.operands()),
                _ => {
                    let origin = Self::of_base(value, item, params);
                    if *found.get_or_insert(origin) != origin {
                        return Self::Unknown;
                    }
                }
            }
        }
        found.unwrap_or(Self::Unknown)
    }

    fn of_base<'c>(base: Value<'c>, item: Function<'c>, params: &[Param]) -> Self {
        if let Some(index) = item.params().iter().position(|&param| param == base) {
            Self::Param(params[index / 2].kind)
        } else if base.is(Opcode::Alloca) {
            Self::Private
        } else if base.as_global().is_some_and(|global| global.is_read_only()) {
            Self::Constant
        } else {
            Self::Unknown
        }
    }

    pub(super) fn may_be_local(self) -> bool {
        matches!(
            self,
            Self::Param(ParamKind::Local | ParamKind::LocalSlice) | Self::Unknown
        )
    }
}

/// Freezes what is loaded from local memory, so that a race gives some value.
pub(super) fn freeze_local_loads<'c>(module: &Module<'c>, item: Function<'c>, params: &[Param]) {
    for load in item.instructions() {
        if load.is(Opcode::Load) && Origin::of(load.operand(0), item, params).may_be_local() {
            let frozen = after(module, load).freeze(load.ty().poison());
            load.replace_uses(frozen);
            frozen.set_operand(0, load);
        }
    }
}

/// Puts fences around each atomic that is stronger than relaxed. NVPTX ignores the ordering of
/// some, and refuses that of others on older GPUs.
pub(super) fn fence_ordered_atomics<'c>(module: &Module<'c>, item: Function<'c>) {
    let fence = |builder: Builder<'_, 'c>| builder.intrinsic("llvm.nvvm.membar.gl", &[], &[]);
    for instruction in item.instructions() {
        let (releases, acquires) = match instruction.opcode() {
            Some(Opcode::Fence) => {
                instruction.replace(fence(Builder::before(module, instruction)));
                continue;
            }
            Some(Opcode::CmpXchg) if instruction.relax_exchange() => (true, true),
            Some(Opcode::Load | Opcode::Store | Opcode::AtomicRmw) => {
                let sides = match instruction.ordering() {
                    Ordering::Acquire => (false, true),
                    Ordering::Release => (true, false),
                    Ordering::AcqRel | Ordering::SeqCst => (true, true),
                    _ => continue,
                };
                instruction.set_ordering(Ordering::Relaxed);
                sides
            }
            _ => continue,
        };
        if releases {
            fence(Builder::before(module, instruction));
        }
        if acquires {
            fence(after(module, instruction));
        }
    }
}

fn after<'m, 'c>(module: &'m Module<'c>, access: Value<'c>) -> Builder<'m, 'c> {
    Builder::before(
        module,
        access.next_instruction().expect("an access ends no block"),
    )
}
