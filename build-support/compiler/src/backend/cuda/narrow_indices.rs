//! Computes indices, loop counters and their comparisons in 32 bits, where a launch can show that they fit.
//!
//! A GPU has no 64-bit integer unit: a sum or a comparison takes two instructions, a minimum or a product four.
//!
//! The pass needs a portable kernel in canonical form, and adds what it relies on to the kernel's
//! [proof](crate::analysis::ranges). It asks only about values that lead to an address, a comparison or a division, since
//! a hash or a key would fail that proof. The wide instructions are left for dead-code elimination.
//!
//! ```text
//! %row = mul i64 %y, %width                  %row = mul nsw i32 %y32, %width32
//! %index = add i64 %row, %x           =>     %index32 = add nsw i32 %row, %x32
//!                                            %index = sext i32 %index32 to i64
//! ```

use crate::analysis::cfg::{Cfg, Inst, InstId, Operand};
use crate::analysis::ranges::{Claim, Ranges};
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};
use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

const SIGNED: RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;
const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i32::MAX as i64;
const UNSIGNED: RangeInclusive<i64> = 0..=u32::MAX as i64;

/// The instructions that can do with the low halves of their operands.
pub(super) fn find_narrow<'c>(cfg: &Cfg<'c>, ranges: &mut Ranges<'_, 'c>) -> BTreeSet<InstId> {
    let (mut narrow, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (id, inst) in cfg.insts.iter().enumerate().rev() {
        match inst.opcode {
            _ if !inst.value.is_used() => {}
            Opcode::Gep => pending.extend(inst.operands[1..].iter().filter_map(|it| it.inst)),
            Opcode::ICmp | Opcode::UDiv | Opcode::URem | Opcode::UiToFp => pending.push(id),
            _ => {}
        }
    }
    while let Some(id) = pending.pop() {
        let inst = &cfg.insts[id];
        if seen.insert(id)
            && let Some(claims) = claims(cfg, ranges, id)
            && claims.iter().all(|claim| ranges.grant(claim))
        {
            narrow.insert(id);
            pending.extend(wide_operands(inst).filter_map(|it| it.inst));
        }
    }
    narrow
}

fn is_wide(value: Value) -> bool {
    value.ty().kind() == TypeKind::Int(64)
}

fn wide_operands<'c>(inst: &Inst<'c>) -> impl Iterator<Item = Operand<'c>> {
    inst.operands.iter().copied().filter(|it| is_wide(it.value))
}

/// What must hold for the instruction to work in 32 bits.
fn claims<'c>(cfg: &Cfg<'c>, ranges: &mut Ranges<'_, 'c>, id: InstId) -> Option<Vec<Claim>> {
    use {IntPredicate::*, Opcode::*};
    let inst = &cfg.insts[id];
    wide_operands(inst).next()?;
    let mut operands_in = |range: RangeInclusive<i64>| {
        let claim = |operand| ranges.claim(operand, inst.block, range.clone());
        wide_operands(inst).map(claim).collect::<Option<Vec<_>>>()
    };
    let is_short_shift = || inst.operands[1].value.as_u64().is_some_and(|it| it < 32);
    let mut claims = match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        (ICmp, _) => {
            let is_signed = matches!(inst.value.int_predicate(), Slt | Sle | Sgt | Sge);
            return operands_in(SIGNED).or_else(|| operands_in(UNSIGNED).filter(|_| !is_signed));
        }
        (UiToFp, _) => return operands_in(UNSIGNED),
        (UDiv | URem, _) => return operands_in(NOT_NEGATIVE),
        (LShr, _) if is_short_shift() => return operands_in(NOT_NEGATIVE),
        (And | Or | Xor, _) | (_, "umin" | "umax" | "smin" | "smax") => return operands_in(SIGNED),
        (_, "usub.sat") => return operands_in(NOT_NEGATIVE),
        (Shl, _) if is_short_shift() => operands_in(SIGNED)?,
        (Add | Sub | Mul, _) => operands_in(SIGNED)?,
        (Phi | Select, _) => Vec::new(),
        _ => return None,
    };
    let result = Operand {
        value: inst.value,
        inst: Some(id),
    };
    claims.push(ranges.claim(result, inst.block, SIGNED)?);
    Some(claims)
}

/// Rewrites the instructions that [`find_narrow`] has found.
pub(super) fn narrow_indices<'c>(module: &Module<'c>, cfg: &Cfg<'c>, narrow: &BTreeSet<InstId>) {
    let i32 = module.context().int(32);
    let mut halves = HashMap::new();
    let half =
        |halves: &HashMap<_, _>, value: Value<'c>, before: Value<'c>| match halves.get(&value) {
            Some(&half) => half,
            None if is_wide(value) => Builder::before(module, before).resize(value, i32),
            None => value,
        };
    let insts = || narrow.iter().map(|&id| &cfg.insts[id]);
    for inst in insts() {
        let builder = Builder::before(module, inst.value);
        let operand = |index: usize| half(&halves, inst.operands[index].value, inst.value);
        let new = match inst.opcode {
            Opcode::Phi => builder.phi(i32),
            Opcode::ICmp => builder.icmp(inst.value.int_predicate(), operand(0), operand(1)),
            Opcode::UiToFp => builder.cast(inst.opcode, operand(0), inst.value.ty()),
            Opcode::Select => builder.select(inst.operands[0].value, operand(1), operand(2)),
            Opcode::Call => {
                let name = format!("llvm.{}", inst.llvm_intrinsic().unwrap_or_default());
                builder.intrinsic(&name, &[i32], &[operand(0), operand(1)])
            }
            Opcode::Or if inst.value.is_disjoint_or() => {
                builder.add(operand(0), operand(1)).with_nsw()
            }
            opcode => builder.binary(opcode, operand(0), operand(1)).with_nsw(),
        };
        halves.insert(inst.value, new);
    }
    for phi in insts().filter(|it| it.opcode == Opcode::Phi) {
        for (value, from) in phi.value.incoming() {
            halves[&phi.value].add_incoming(half(&halves, value, from.last_instruction()), from);
        }
    }
    for inst in insts() {
        let (new, block) = (halves[&inst.value], inst.value.block());
        let place = match inst.opcode {
            Opcode::Phi => block.instructions()[block.phis().len()],
            _ => inst.value,
        };
        inst.value.replace_uses(match is_wide(inst.value) {
            true => Builder::before(module, place).cast(Opcode::SExt, new, inst.value.ty()),
            false => new,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, kernel};
    use aptus_core::abi::ParamKind;

    fn narrowed(ir: &str) -> String {
        after(ir, |module| {
            let (cfg, kernel) = (Cfg::of_kernel(module), kernel(&[ParamKind::Scatter]));
            let narrow = find_narrow(&cfg, &mut Ranges::new(module, &cfg, &kernel));
            narrow_indices(module, &cfg, &narrow);
            module.run_passes("function(adce)", None).unwrap();
        })
    }

    #[test]
    fn a_counter_and_the_index_that_follows_from_it_get_32_bits() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %len) {
            entry:
              %id = call i64 @aptus.global_id.0()
              br label %loop
            loop:
              %k = phi i64 [ 0, %entry ], [ %next, %loop ]
              %row = mul i64 %k, %len
              %index = add i64 %row, %id
              %element = getelementptr i32, ptr %p, i64 %index
              store i32 0, ptr %element
              %next = add i64 %k, 1
              %more = icmp ult i64 %next, 9
              br i1 %more, label %loop, label %exit
            exit:
              ret void
            }";
        insta::assert_snapshot!(narrowed(ir), @r"
        define void @aptus.kernel(ptr %p, i64 %len) {
        entry:
          %id = call i64 @aptus.global_id.0()
          br label %loop
        loop:
          %0 = phi i32 [ 0, %entry ], [ %6, %loop ]
          %1 = trunc i64 %len to i32
          %2 = mul nsw i32 %0, %1
          %3 = trunc i64 %id to i32
          %4 = add nsw i32 %2, %3
          %5 = sext i32 %4 to i64
          %element = getelementptr i32, ptr %p, i64 %5
          store i32 0, ptr %element, align 4
          %6 = add nsw i32 %0, 1
          %7 = icmp ult i32 %6, 9
          br i1 %7, label %loop, label %exit
        exit:
          ret void
        }
        ");
    }

    #[test]
    fn what_follows_from_wide_data_or_a_hash_stays_wide() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %len) {
              %id = call i64 @aptus.global_id.0()
              %key = load i64, ptr %p
              %hash = mul i64 %id, 2654435761
              %is_same = icmp eq i64 %key, %len
              %index = select i1 %is_same, i64 %hash, i64 %key
              %element = getelementptr i32, ptr %p, i64 %index
              store i32 0, ptr %element
              ret void
            }";
        assert_eq!(narrowed(ir), after(ir, |_| ()));
    }
}
