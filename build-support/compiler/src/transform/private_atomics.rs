//! Lowers atomic accesses to a work-item's own variables to plain loads and stores.
//!
//! No other work-item can reach such memory, and GPUs have no atomic instructions for it. Where it is known only at
//! run time whether an address is in a variable, the address is tested, and the access is made in both forms. An access
//! that can only be to a buffer or to local memory is left alone.
//!
//! The pass runs after optimisation, when most pointers can be followed to their source.
//!
//! ```text
//! %counter = alloca i32                                    %old = load i32, ptr %counter
//! %old = atomicrmw add ptr %counter, i32 1 seq_cst    =>   %new = add i32 %old, 1
//!                                                          store i32 %new, ptr %counter
//! ```

use crate::ir::intrinsics::{Effect, intrinsic_of, properties};
use aptus_llvm::{
    AtomicOp, Builder, Function, IntPredicate, LlvmError, Module, Opcode, Ordering, Value,
};
use std::collections::HashSet;

pub(super) fn lower_private_atomics(module: &mut Module) -> Result<(), LlvmError> {
    let mut needs_inlining = false;
    for function in module.functions() {
        let mut escaping = None;
        for access in function.instructions() {
            let Some(pointer) = atomic_address(access) else {
                continue;
            };
            let roots = roots(pointer);
            let mut variables = Vec::from_iter(roots.iter().copied().filter(is_variable));
            if variables.len() == roots.len() {
                make_access_plain(module, access);
                continue;
            }
            if roots.iter().any(|&root| may_be_any_address(root)) {
                variables.extend(&*escaping.get_or_insert_with(|| escaping_variables(function)));
            }
            if let Some(is_own) = points_into(&Builder::before(module, access), pointer, &variables)
            {
                make_plain_if(module, is_own, access);
                needs_inlining = true;
            }
        }
    }
    match needs_inlining {
        true => module.run_passes("always-inline,globaldce", None),
        false => Ok(()),
    }
}

fn atomic_address(access: Value) -> Option<Value> {
    match intrinsic_of(access) {
        Some(intrinsic) => {
            (properties(intrinsic).effect == Effect::Atomic).then(|| access.operand(0))
        }
        None => access
            .accessed_address()
            .filter(|_| access.is_atomic_access()),
    }
}

/// Whether `pointer` can only point into the work-item's variables.
pub(super) fn is_private(pointer: Value) -> bool {
    roots(pointer).iter().all(is_variable)
}

fn is_variable(root: &Value) -> bool {
    root.is(Opcode::Alloca)
}

/// Whether a root comes out of memory, an integer or a composite. The only calls that still return pointers give local memory.
fn may_be_any_address(root: Value) -> bool {
    !matches!(root.opcode(), None | Some(Opcode::Alloca | Opcode::Call))
}

/// The values that `pointer` is derived from by offsets and choices.
fn roots(pointer: Value) -> Vec<Value> {
    let (mut pending, mut seen, mut roots) = (vec![pointer], HashSet::new(), Vec::new());
    while let Some(pointer) = pending.pop() {
        match pointer.opcode() {
            _ if !seen.insert(pointer) => {}
            Some(Opcode::Gep | Opcode::Freeze) => pending.push(pointer.operand(0)),
            Some(Opcode::Select) => pending.extend(&pointer.operands()[1..]),
            Some(Opcode::Phi) => pending.extend(pointer.operands()),
            _ => roots.push(pointer),
        }
    }
    roots
}

/// The variables whose address goes into memory, an integer or a composite.
fn escaping_variables(function: Function) -> Vec<Value> {
    let hidden = function.instructions().into_iter().filter_map(|user| {
        Some(user.operand(match user.opcode()? {
            Opcode::Store | Opcode::PtrToInt => 0,
            Opcode::InsertValue | Opcode::InsertElement | Opcode::AtomicRmw => 1,
            Opcode::CmpXchg => 2,
            _ => return None,
        }))
    });
    let pointers = hidden.filter(|value| value.ty().is_pointer());
    let mut seen = HashSet::new();
    (pointers.flat_map(roots))
        .filter(|root| is_variable(root) && seen.insert(*root))
        .collect()
}

/// Tests whether `pointer` lies in one of `variables`. Returns `None` if there are none.
fn points_into<'c>(
    b: &Builder<'_, 'c>,
    pointer: Value<'c>,
    variables: &[Value<'c>],
) -> Option<Value<'c>> {
    let tests = variables.iter().map(|&start| {
        let end = b.gep(start.allocated_type(), start, &[start.operand(0)]);
        b.and(
            b.icmp(IntPredicate::Uge, pointer, start),
            b.icmp(IntPredicate::Ult, pointer, end),
        )
    });
    tests.reduce(|any, test| b.or(any, test))
}

/// Calls a new function that has both forms, which spares splitting the block of `access` by hand.
fn make_plain_if<'c>(module: &Module<'c>, is_own: Value<'c>, access: Value<'c>) {
    let mut arguments = access.operands();
    arguments.retain(|operand| !operand.is_constant());
    arguments.insert(0, is_own);
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
    let choice = module.add_function("", access.ty().function(&types));
    choice.inline_always();

    let b = Builder::at_end(module, choice.append_block());
    let params = choice.params();
    let arms = [b.new_block(), b.new_block()];
    b.branch(params[0], arms[0], arms[1]);
    let [own, _shared] = arms.map(|arm| {
        b.move_to_end(arm);
        let copy = b.copy(access, |operand| {
            let index = arguments.iter().position(|&argument| argument == operand);
            index.map_or(operand, |index| params[index])
        });
        copy.remove_metadata("dbg");
        b.ret(Some(copy).filter(|_| !access.is(Opcode::Store)));
        copy
    });
    make_access_plain(module, own);
    access.replace(Builder::before(module, access).call(choice, &arguments));
}

fn make_access_plain<'c>(module: &Module<'c>, access: Value<'c>) {
    match access.opcode() {
        Some(Opcode::CmpXchg) => exchange(module, access),
        Some(Opcode::AtomicRmw) => update(module, access, access.atomic_op()),
        Some(Opcode::Call) => update(module, access, AtomicOp::FAdd),
        _ => access.set_ordering(Ordering::NotAtomic),
    }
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
    let new = updated(&b, operation, old, access.operand(1));
    b.store(new, access.operand(0));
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
        AtomicOp::Xor => b.xor(old, value),
        AtomicOp::Max => extreme("llvm.smax"),
        AtomicOp::Min => extreme("llvm.smin"),
        AtomicOp::UMax => extreme("llvm.umax"),
        AtomicOp::UMin => extreme("llvm.umin"),
        AtomicOp::FAdd => b.binary(Opcode::FAdd, old, value),
        AtomicOp::Other => unreachable!("it is no known operation"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_an_atomic_in_a_variable_becomes_plain() {
        let ir = "define void @aptus.kernel(ptr %buffer) {
              %variable = alloca i32
              %own = atomicrmw add ptr %variable, i32 1 seq_cst
              %shared = atomicrmw add ptr %buffer, i32 %own seq_cst
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| lower_private_atomics(ir).unwrap()), @r"
        define void @aptus.kernel(ptr %buffer) {
          %variable = alloca i32, align 4
          %1 = load i32, ptr %variable, align 4
          %2 = add i32 %1, 1
          store i32 %2, ptr %variable, align 4
          %shared = atomicrmw add ptr %buffer, i32 %1 seq_cst, align 4
          ret void
        }
        ");
    }

    #[test]
    fn an_address_that_may_be_either_is_tested() {
        let ir = "define void @aptus.kernel(ptr %buffer, i1 %c) {
              %variable = alloca i32
              %either = select i1 %c, ptr %variable, ptr %buffer
              store atomic i32 1, ptr %either seq_cst, align 4
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| lower_private_atomics(ir).unwrap()), @r"
        define void @aptus.kernel(ptr %buffer, i1 %c) {
          %variable = alloca i32, align 4
          %either = select i1 %c, ptr %variable, ptr %buffer
          %1 = getelementptr i32, ptr %variable, i32 1
          %2 = icmp uge ptr %either, %variable
          %3 = icmp ult ptr %either, %1
          %4 = and i1 %2, %3
          br i1 %4, label %5, label %6
        5:
          store i32 1, ptr %either, align 4
          br label %.exit
        6:
          store atomic i32 1, ptr %either seq_cst, align 4
          br label %.exit
        .exit:
          ret void
        }
        ");
    }
}
