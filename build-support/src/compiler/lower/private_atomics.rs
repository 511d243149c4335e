//! Makes plain accesses of the atomics in a work-item's own variables.
//!
//! Nothing else can reach them, and GPUs have no atomic instructions for such memory.

use crate::llvm::{AtomicOp, Builder, Function, IntPredicate, Module, Opcode, Ordering, Value};
use aptus_core::symbols::Intrinsic;
use std::collections::HashSet;

pub(super) fn make_plain(module: &Module) {
    let functions = module.functions().into_iter();
    for access in functions.flat_map(Function::instructions) {
        let is_atomic = || access.ordering() != Ordering::NotAtomic;
        match access.opcode() {
            Some(Opcode::Load) if is_atomic() && is_private(access.operand(0)) => {
                access.set_ordering(Ordering::NotAtomic)
            }
            Some(Opcode::Store) if is_atomic() && is_private(access.operand(1)) => {
                access.set_ordering(Ordering::NotAtomic)
            }
            Some(Opcode::CmpXchg) if is_private(access.operand(0)) => exchange(module, access),
            Some(Opcode::AtomicRmw) if is_private(access.operand(0)) => {
                update(module, access, access.atomic_op())
            }
            _ => {}
        }
    }
    let additions = [Intrinsic::AtomicAddF32, Intrinsic::AtomicAddF64]
        .into_iter()
        .filter_map(|addition| module.function(&addition.symbol()));
    for call in additions.flat_map(Function::calls) {
        if is_private(call.operand(0)) {
            update(module, call, AtomicOp::FAdd);
        }
    }
}

/// Whether `pointer` can only point into the work-item's variables.
pub(super) fn is_private(pointer: Value) -> bool {
    let (mut pending, mut seen) = (vec![pointer], HashSet::new());
    while let Some(pointer) = pending.pop() {
        match pointer.opcode() {
            _ if !seen.insert(pointer) => {}
            Some(Opcode::Alloca) => {}
            Some(Opcode::Gep | Opcode::Freeze) => pending.push(pointer.operand(0)),
            Some(Opcode::Select) => pending.extend(&pointer.operands()[1..]),
            Some(Opcode::Phi) => pending.extend(pointer.operands()),
            _ => return false,
        }
    }
    true
}

fn exchange<'c>(module: &Module<'c>, access: Value<'c>) {
    let b = Builder::before(module, access);
    let [pointer, expected, new] = [0, 1, 2].map(|index| access.operand(index));
    let old = b.load(new.ty(), pointer);
    let matches = b.icmp(IntPredicate::Eq, old, expected);
    b.store(b.select(matches, new, old), pointer);
    let result = b.insert_value(access.ty().poison(), old, 0);
    access.replace(b.insert_value(result, matches, 1));
}

fn update<'c>(module: &Module<'c>, access: Value<'c>, operation: AtomicOp) {
    if operation == AtomicOp::Other {
        return;
    }
    let b = Builder::before(module, access);
    let old = b.load(access.ty(), access.operand(0));
    b.store(
        updated(&b, operation, old, access.operand(1)),
        access.operand(0),
    );
    access.replace(old);
}

/// What an atomic update with `value` leaves in memory that held `old`.
pub(crate) fn updated<'c>(
    b: &Builder<'_, 'c>,
    operation: AtomicOp,
    old: Value<'c>,
    value: Value<'c>,
) -> Value<'c> {
    let extreme = |name| b.intrinsic(name, &[old.ty()], &[old, value]);
    match operation {
        AtomicOp::Xchg => value,
        AtomicOp::Add => b.add(old, value),
        AtomicOp::Sub => b.sub(old, value),
        AtomicOp::And => b.and(old, value),
        AtomicOp::Nand => b.not(b.and(old, value)),
        AtomicOp::Or => b.or(old, value),
        AtomicOp::Xor => b.binary(Opcode::Xor, old, value),
        AtomicOp::Max => extreme("llvm.smax"),
        AtomicOp::Min => extreme("llvm.smin"),
        AtomicOp::UMax => extreme("llvm.umax"),
        AtomicOp::UMin => extreme("llvm.umin"),
        AtomicOp::FAdd => b.binary(Opcode::FAdd, old, value),
        AtomicOp::Other => unreachable!("it is no known operation"),
    }
}
