//! Makes plain accesses of the atomics in a work-item's own variables.
//!
//! Nothing else can reach them, and GPUs have no atomic instructions for such memory. Where only the run can
//! tell whether an atomic is in a variable, its address is tested.

use aptus_core::symbols::Intrinsic;
use aptus_llvm::{
    AtomicOp, Attribute, Builder, Function, IntPredicate, Linkage, LlvmError, Module, Opcode,
    Ordering, Slot, TypeKind, Value,
};
use std::collections::HashSet;

pub(super) fn make_plain(module: &mut Module) -> Result<(), LlvmError> {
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
    let is_atomic = || access.ordering() != Ordering::NotAtomic;
    let is_addition = || {
        let callee = access.callee().map(Function::name).unwrap_or_default();
        matches!(
            Intrinsic::from_symbol(&callee),
            Some(Intrinsic::AtomicAddF32 | Intrinsic::AtomicAddF64)
        )
    };
    Some(access.operand(match access.opcode()? {
        Opcode::Load if is_atomic() => 0,
        Opcode::Store if is_atomic() => 1,
        Opcode::CmpXchg | Opcode::AtomicRmw => 0,
        Opcode::Call if is_addition() => 0,
        _ => return None,
    }))
}

/// Whether `pointer` can only point into the work-item's variables.
pub(super) fn is_private(pointer: Value) -> bool {
    roots(pointer).iter().all(is_variable)
}

fn is_variable(root: &Value) -> bool {
    root.is(Opcode::Alloca)
}

/// Whether a root comes out of memory, an integer or a composite. The calls that remain give local memory.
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
    let hidden =
        function
            .instructions()
            .into_iter()
            .flat_map(|instruction| match instruction.opcode() {
                Some(Opcode::Store | Opcode::PtrToInt) => vec![instruction.operand(0)],
                Some(Opcode::InsertValue | Opcode::InsertElement | Opcode::AtomicRmw) => {
                    vec![instruction.operand(1)]
                }
                Some(Opcode::CmpXchg) => vec![instruction.operand(2)],
                _ => Vec::new(),
            });
    let pointers = hidden.filter(|value| matches!(value.ty().kind(), TypeKind::Pointer { .. }));
    let mut seen = HashSet::new();
    (pointers.flat_map(roots))
        .filter(|root| is_variable(root) && seen.insert(*root))
        .collect()
}

/// Gives nothing if there are no `variables`.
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
    choice.set_linkage(Linkage::Internal);
    choice.add_attribute(Slot::Function, Attribute::Flag("alwaysinline"));

    let (b, params) = (
        Builder::at_end(module, choice.append_block()),
        choice.params(),
    );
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
