//! What is true of most gangs, though not of those at the edges of the data.
//!
//! Away from an edge, a clamp does nothing, a cast does not wrap, and all lanes are on one side of
//! a bound. The fast form of a kernel assumes so and tests each guess with scalar instructions. It
//! guesses only before it writes what it has read, so a gang that is wrong can start again in the general form.

use crate::analysis::cfg::{Cfg, Exit, Inst, InstId};
use crate::analysis::uniformity::{Linear, Shape, Uniformity};
use aptus_llvm::{IntPredicate, Opcode, TypeKind, Value};

/// Indices with longer strides are too likely to be hashes.
const LONGEST_STRIDE: u64 = 64;
/// A gang is unlikely to lie within one multiple of a smaller divisor.
const LEAST_DIVISOR: u64 = 256;

#[derive(Clone, Copy, Debug)]
pub(super) enum Guess {
    /// All lanes get one answer from a comparison.
    Agree,
    /// The first operand stands in this relation to the second, in all lanes.
    Relation(IntPredicate),
    /// The operand of an extension does not wrap between lanes.
    NoWrap { signed: bool },
    /// All lanes have one quotient, so a remainder advances as the dividend does.
    SameQuotient { signed: bool, remainder: bool },
    /// The condition of a `select` has this value.
    Picks(bool),
}

/// The guess that would keep a varying instruction linear, in packs of `width` lanes.
pub(super) fn guess(
    cfg: &Cfg,
    analysis: &Uniformity,
    id: InstId,
    width: u32,
) -> Option<(Guess, Shape)> {
    use {IntPredicate::*, Opcode::*};
    let inst = &cfg.insts[id];
    if !matches!(
        inst.opcode,
        ICmp | ZExt | SExt | UDiv | SDiv | URem | SRem | LShr | And | Select | Call
    ) {
        return None;
    }
    let mut shapes = Vec::new();
    for &operand in &inst.operands {
        let fits = matches!(operand.value.ty().kind(), TypeKind::Int(..=64));
        let linear = analysis.shape(operand).linear();
        shapes.push(linear.filter(|linear| fits && linear.lane.unsigned_abs() <= LONGEST_STRIDE)?);
    }
    let moving = shapes.iter().position(|shape| shape.lane != 0)?;
    let alone = shapes.iter().filter(|shape| shape.lane != 0).count() == 1;
    // What is tested pack by pack says nothing of the instruction from one pack to the next.
    let one_run = shapes.iter().all(|shape| is_one_run(*shape, width));
    let like = |linear: Linear| {
        Shape::Linear(Linear {
            pack: linear.pack.filter(|_| one_run),
            zeros: 0,
            ..linear
        })
    };
    let block = &cfg.blocks[inst.block];

    match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        // In a loop, lanes tend to disagree sooner or later. A check has a cheaper test of its own.
        (ICmp, _)
            if (block.loop_header.is_none() || only_clamps(inst)) && !only_checks(cfg, id) =>
        {
            Some((Guess::Agree, Shape::UNIFORM))
        }
        (ZExt | SExt, _) => Some((
            Guess::NoWrap {
                signed: inst.opcode == SExt,
            },
            like(shapes[0]),
        )),
        (UDiv | SDiv | URem | SRem | LShr | And, _)
            if moving == 0 && Shape::Linear(shapes[1]).is_uniform() =>
        {
            let (signed, remainder) = (
                matches!(inst.opcode, SDiv | SRem),
                matches!(inst.opcode, URem | SRem | And),
            );
            let likely = match (inst.opcode, inst.operands[1].value.as_u64()) {
                (LShr, shift) => shift.is_none_or(|shift| shift >= LEAST_DIVISOR.ilog2().into()),
                (And, Some(mask)) => mask >= LEAST_DIVISOR - 1 && mask & mask.wrapping_add(1) == 0,
                (And, None) => inst.operands[1].value.is(Add),
                (_, divisor) => divisor.is_none_or(|divisor| divisor >= LEAST_DIVISOR),
            };
            // A signed division could trap in an idle lane.
            let safe = !signed || analysis.waiting(inst.block).is_empty();
            let shape = like(if remainder {
                shapes[0]
            } else {
                Linear::UNIFORM
            });
            (likely && safe).then_some((Guess::SameQuotient { signed, remainder }, shape))
        }
        (Select, _)
            if alone
                && inst.operands[0]
                    .inst
                    .is_some_and(|condition| analysis.is_speculated(condition)) =>
        {
            Some((Guess::Picks(moving == 1), like(shapes[moving])))
        }
        (Call, "usub.sat") => Some((
            Guess::Relation(Uge),
            like(shapes[0].plus(shapes[1].times(-1))),
        )),
        (Call, name @ ("umin" | "umax" | "smin" | "smax")) if alone => {
            let relation = match (
                name.starts_with('s'),
                name.ends_with("min") == (moving == 0),
            ) {
                (false, true) => Ule,
                (false, false) => Uge,
                (true, true) => Sle,
                (true, false) => Sge,
            };
            Some((Guess::Relation(relation), like(shapes[moving])))
        }
        _ => None,
    }
}

/// Whether a comparison is of order, and serves only to choose between integers.
fn only_clamps(inst: &Inst) -> bool {
    let chooses =
        |user: Value| user.is(Opcode::Select) && matches!(user.ty().kind(), TypeKind::Int(8..));
    !matches!(
        inst.value.int_predicate(),
        IntPredicate::Eq | IntPredicate::Ne
    ) && inst.value.users().into_iter().all(chooses)
}

/// Whether each pack goes on where the last ended.
pub(super) fn is_one_run(linear: Linear, width: u32) -> bool {
    linear.pack == linear.lane.checked_mul(width.into())
}

/// Whether the instruction's one use is the check that ends its block.
pub(super) fn only_checks(cfg: &Cfg, id: InstId) -> bool {
    let inst = &cfg.insts[id];
    matches!(cfg.blocks[inst.block].exit, Exit::Check { condition, .. } if condition.inst == Some(id))
        && inst.value.users().len() == 1
}
