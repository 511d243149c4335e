//! Makes the bounds checks at the start of a kernel the same for all work-items.
//!
//! A driver that vectorises masks all that follows a branch on the work-item's id. But if every
//! work-item checks an index that grows with its id, the launch panics exactly when the last one
//! does, and once one has panicked the others may stop anywhere. So all check the last one's index.

use super::kernel_of;
use crate::llvm::{Block, Builder, IntPredicate, Module, Opcode, Terminator, Value};
use aptus_core::symbols::{Coordinate, Intrinsic};

/// Bounds the work on an index whose parts are shared.
const MOST_LEVELS: u32 = 5;

pub(super) fn make_uniform(module: &Module, rank: u8) {
    let mut block = kernel_of(module).entry_block();
    // It ends at the first check that stays, at which the last work-item might panic before a later one.
    while let Some(next) = pass(module, rank, block).filter(|next| next.value().users().len() == 1)
    {
        block = next;
    }
}

fn intrinsic(value: Value) -> Option<Intrinsic> {
    Intrinsic::from_symbol(&value.callee()?.name())
}

fn panics(block: Block) -> bool {
    block
        .last_instruction()
        .previous_instruction()
        .and_then(intrinsic)
        == Some(Intrinsic::Panic)
}

/// The block to which all go from `block`, unless all panic.
fn pass<'c>(module: &Module<'c>, rank: u8, block: Block<'c>) -> Option<Block<'c>> {
    use IntPredicate::*;
    let (condition, then, otherwise) = match block.terminator() {
        Terminator::Jump(next) => return Some(next),
        Terminator::Branch {
            condition,
            then,
            otherwise,
        } if condition.is(Opcode::ICmp) => (condition, then, otherwise),
        _ => return None,
    };
    let predicate = condition.int_predicate();
    let (next, passes) = match (panics(then), panics(otherwise)) {
        (false, true) => (then, predicate),
        (true, false) => (otherwise, predicate.negated()),
        _ => return None,
    };
    let mut sides = [condition.operand(0), condition.operand(1)];
    if sides.iter().all(|&side| is_uniform(side, MOST_LEVELS)) {
        return Some(next);
    }
    let index = match passes {
        Ult | Ule => 0,
        Ugt | Uge => 1,
        _ => return None,
    };
    if !is_uniform(sides[1 - index], MOST_LEVELS) {
        return None;
    }
    let builder = Builder::before(module, block.last_instruction());
    sides[index] = greatest(&builder, rank, sides[index], MOST_LEVELS)?;
    block
        .last_instruction()
        .set_condition(builder.icmp(predicate, sides[0], sides[1]));
    Some(next)
}

fn is_uniform(value: Value, levels: u32) -> bool {
    match value.opcode() {
        None => true,
        Some(opcode) if opcode.is_binary() || opcode.is_cast() => {
            levels > 0
                && value
                    .operands()
                    .into_iter()
                    .all(|operand| is_uniform(operand, levels - 1))
        }
        Some(_) => matches!(
            intrinsic(value),
            Some(Intrinsic::Coordinate(Coordinate::GlobalSize, _))
        ),
    }
}

/// What `value` is in the last work-item, if it is greater in no other.
fn greatest<'c>(
    builder: &Builder<'_, 'c>,
    rank: u8,
    value: Value<'c>,
    levels: u32,
) -> Option<Value<'c>> {
    let ty = value.ty();
    let size = |axis| {
        builder.call_named(
            &Intrinsic::Coordinate(Coordinate::GlobalSize, axis).symbol(),
            ty,
            &[],
        )
    };
    let part = |index| greatest(builder, rank, value.operand(index), levels.checked_sub(1)?);
    let end = match (value.opcode(), intrinsic(value)) {
        _ if is_uniform(value, levels) => return Some(value),
        (Some(opcode @ (Opcode::Add | Opcode::Mul | Opcode::Shl)), _) if value.has_nuw() => {
            return Some(builder.binary(opcode, part(0)?, part(1)?));
        }
        (_, Some(Intrinsic::Coordinate(Coordinate::GlobalId, axis))) => size(axis),
        (_, Some(Intrinsic::LinearId)) => (0..rank.into())
            .map(size)
            .reduce(|left, right| builder.mul(left, right))?,
        _ => return None,
    };
    Some(builder.sub(end, ty.constant(1)))
}
