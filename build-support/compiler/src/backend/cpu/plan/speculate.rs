//! Speculation: what is true of most gangs, though not of those at the edges of the data.
//!
//! Away from an edge, a clamp does nothing, a cast does not wrap, and all lanes are on one side of a bound. The fast
//! version of a phase assumes so, which keeps indices linear and branches uniform, and tests each assumption with
//! scalar instructions. It speculates only before its commit point, so a gang that is wrong can start again in the
//! general version. A wrong assumption therefore costs time, and never changes a result.
//!
//! ```text
//! %j = umin(%i, %last)              if the last lane's %i is above %last, go to the general version
//! gather x[%j]                =>    load a vector at x[%i]
//! ```

use crate::analysis::cfg::{Callee, Cfg, Exit, Inst, InstId};
use crate::analysis::uniformity::{Linear, Shape, Uniformity};
use aptus_core::symbols::{Coordinate::GlobalId, Intrinsic};
use aptus_llvm::{IntPredicate, Opcode, TypeKind, Value};

/// Indices with longer strides are too likely to be hashes.
const LONGEST_STRIDE: u64 = 64;
/// A gang is unlikely to lie within one multiple of a smaller divisor.
const LEAST_DIVISOR: u64 = 256;

/// What a gang assumes of one instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Assumption {
    /// All lanes get one answer from a comparison.
    LanesAgree,
    /// The first operand stands in this relation to the second, in all lanes.
    Relation(IntPredicate),
    /// The operand of an extension does not wrap between lanes.
    NoWrap { signed: bool },
    /// All lanes have one quotient, so a remainder advances as the dividend does.
    SameQuotient { signed: bool, remainder: bool },
    /// The condition of a `select` has this value.
    Selects(bool),
}

/// The assumption that would keep a varying instruction linear in packs of `width` lanes, and the shape that it gives.
pub(crate) fn speculate(
    cfg: &Cfg,
    uniformity: &Uniformity,
    id: InstId,
    width: u32,
) -> Option<(Assumption, Shape)> {
    use {Assumption::*, IntPredicate::*, Opcode::*};
    let inst = &cfg.insts[id];
    // The analysis may not have reached the operands of a phi.
    if inst.opcode == Phi {
        return None;
    }
    let mut shapes = Vec::new();
    for &operand in &inst.operands {
        let linear = uniformity.shape(operand).linear()?;
        let fits = matches!(operand.value.ty().kind(), TypeKind::Int(..=64));
        shapes.push((fits && linear.lane.unsigned_abs() <= LONGEST_STRIDE).then_some(linear)?);
    }
    let strided = shapes.iter().position(|shape| shape.lane != 0)?;
    let is_alone = shapes.iter().filter(|shape| shape.lane != 0).count() == 1;
    let signed = matches!(inst.opcode, SExt | SDiv | SRem);
    let in_loop = cfg.blocks[inst.block].loop_header.is_some();
    let (first, is_speculated) = (inst.operands[0], |id| uniformity.is_speculated(id));

    let (assumption, linear) = match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        // In a loop, lanes tend to disagree sooner or later. A check has a cheaper test of its own.
        (ICmp, _) if (!in_loop || only_clamps(inst)) && !only_feeds_check(cfg, id) => {
            return Some((LanesAgree, Shape::UNIFORM));
        }
        (ZExt | SExt, _) => (NoWrap { signed }, shapes[0]),
        // A signed division could trap in an inactive lane.
        (SDiv | SRem, _) if !uniformity.waiting(inst.block).is_empty() => return None,
        (UDiv | SDiv | URem | SRem | LShr | And, _)
            if Shape::Linear(shapes[1]).is_uniform() && has_large_divisor(inst) =>
        {
            let remainder = matches!(inst.opcode, URem | SRem | And);
            let linear = if remainder {
                shapes[0]
            } else {
                Linear::UNIFORM
            };
            (SameQuotient { signed, remainder }, linear)
        }
        // A launch is cut into whole packs, so each lies within a short row, though a gang does not.
        (UDiv | URem | LShr | And, _) if divides_id_into_packs(cfg, inst, width) => {
            let remainder = matches!(inst.opcode, URem | And);
            let linear = Linear {
                lane: remainder.into(),
                pack: None,
                zeros: 0,
            };
            (SameQuotient { signed, remainder }, linear)
        }
        (Select, _) if is_alone && first.inst.is_some_and(is_speculated) => {
            (Selects(strided == 1), shapes[strided])
        }
        (Call, "usub.sat") => (Relation(Uge), shapes[0].plus(shapes[1].times(-1))),
        (Call, name @ ("umin" | "umax" | "smin" | "smax")) => {
            let winner = likely_winner(inst, &shapes, name.ends_with("min"))?;
            let first_is_less = name.ends_with("min") == (winner == 0);
            let relations = if first_is_less {
                [Ule, Sle]
            } else {
                [Uge, Sge]
            };
            (
                Relation(relations[usize::from(name.starts_with('s'))]),
                shapes[winner],
            )
        }
        _ => return None,
    };
    // A test of each pack by itself says nothing of the step from one pack to the next.
    let tests_whole_gang = shapes.iter().all(|&shape| is_one_range(shape, width))
        || shapes.iter().all(|shape| shape.pack == Some(0));
    let (lane, pack, zeros) = (linear.lane, linear.pack.filter(|_| tests_whole_gang), 0);
    Some((assumption, Shape::Linear(Linear { lane, pack, zeros })))
}

/// The operand that a minimum or a maximum gives far from the edges of the data.
fn likely_winner(inst: &Inst, shapes: &[Linear], is_min: bool) -> Option<usize> {
    let strided = shapes.iter().position(|shape| shape.lane != 0)?;
    let adds_to = |sum: usize| {
        let [sum, part] = [sum, 1 - sum].map(|at| inst.operands[at].value);
        sum.is(Opcode::Add) && sum.operands().contains(&part)
    };
    if shapes[1 - strided].lane != 0 {
        // A sum is unlikely to wrap.
        let greater = (0..2).find(|&sum| adds_to(sum))?;
        return Some(if is_min { 1 - greater } else { greater });
    }
    // An index is within its bounds. What is left of a slice after that index is longer than what is taken from it.
    let is_rest = is_min && shapes[strided].lane < 0 && !is_index(inst.value);
    let is_length = !is_min && inst.operands[1 - strided].value.is_argument();
    Some(if is_rest || is_length {
        1 - strided
    } else {
        strided
    })
}

/// Whether an integer picks an element, as a mirrored index does, and is no count.
fn is_index(value: Value) -> bool {
    let is_address = |user: &Value| user.is(Opcode::Gep);
    value.users().iter().any(is_address)
}

/// Whether a division, or a shift or mask that amounts to one, is likely to have a divisor that is longer than a gang.
fn has_large_divisor(inst: &Inst) -> bool {
    let divisor = inst.operands[1].value;
    match (inst.opcode, divisor.as_u64()) {
        (Opcode::LShr, shift) => shift.is_none_or(|shift| shift >= LEAST_DIVISOR.ilog2().into()),
        (Opcode::And, Some(mask)) => mask >= LEAST_DIVISOR - 1 && mask & mask.wrapping_add(1) == 0,
        // The usual mask is a power of two less one.
        (Opcode::And, None) => divisor.is(Opcode::Add),
        (_, divisor) => divisor.is_none_or(|divisor| divisor >= LEAST_DIVISOR),
    }
}

/// Whether an instruction divides the work-item's own index by a constant multiple of `width`.
fn divides_id_into_packs(cfg: &Cfg, inst: &Inst, width: u32) -> bool {
    let divisor = inst.operands[1]
        .value
        .as_u64()
        .and_then(|constant| match inst.opcode {
            Opcode::LShr => 1u64.checked_shl(constant.try_into().ok()?),
            Opcode::And => constant.checked_add(1).filter(|it| it.is_power_of_two()),
            _ => Some(constant),
        });
    let dividend = inst.operands[0].inst.map(|id| &cfg.insts[id].callee);
    matches!(
        dividend,
        Some(Callee::Aptus(
            Intrinsic::LinearId | Intrinsic::Coordinate(GlobalId, 0)
        ))
    ) && divisor.is_some_and(|divisor| divisor != 0 && divisor % u64::from(width) == 0)
}

/// Whether a comparison is of order, and serves only to choose between integers.
fn only_clamps(inst: &Inst) -> bool {
    use IntPredicate::{Eq, Ne};
    let chooses = |it: Value| it.is(Opcode::Select) && matches!(it.ty().kind(), TypeKind::Int(8..));
    !matches!(inst.value.int_predicate(), Eq | Ne) && inst.value.users().into_iter().all(chooses)
}

/// Whether each pack goes on where the last ended, so that the gang is one range of values.
pub(crate) fn is_one_range(linear: Linear, width: u32) -> bool {
    linear.pack == linear.lane.checked_mul(width.into())
}

/// Whether the instruction's one use is the check that ends its block.
pub(crate) fn only_feeds_check(cfg: &Cfg, id: InstId) -> bool {
    let inst = &cfg.insts[id];
    matches!(cfg.blocks[inst.block].exit, Exit::Check { condition, .. } if condition.inst == Some(id))
        && inst.value.users().len() == 1
}
