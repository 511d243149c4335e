//! Type promotion: does the arithmetic on integers of 8 and 16 bits in 32.
//!
//! LLVM would use PTX's 16-bit registers, which no GPU has, and `ptxas` then spends an instruction on most moves between
//! them. Here a promoted value always has zeros above its own bits, and LLVM drops the masks that nothing needs.
//!
//! The pass takes any function. `instcombine` would undo it, so it runs after the last of those.
//!
//! ```text
//! %sum = add i8 %x, %y             %wide = add i32 %x32, %y32
//! %half = lshr i8 %sum, 1    =>    %sum = and i32 %wide, 255
//!                                  %half = lshr i32 %sum, 1
//! ```

use crate::ir::blocks::reverse_postorder;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};
use std::collections::HashMap;

/// Returns whether it changed anything. It leaves the narrow instructions for dead-code elimination.
pub(super) fn promote_integers(module: &mut Module) -> bool {
    let mut promoter = Promoter {
        module,
        wide: HashMap::new(),
    };
    let blocks = module.definitions().into_iter().flat_map(reverse_postorder);
    let mut promoted = Vec::new();
    for old in blocks.flat_map(|block| block.instructions()) {
        if let Some(new) = promoter.promote(old) {
            promoter.wide.insert(old, new);
            promoted.push((old, new));
        }
    }
    for &(old, new) in promoted.iter().filter(|it| it.0.is(Opcode::Phi)) {
        for (value, from) in old.incoming() {
            let builder = Builder::before(module, from.last_instruction());
            // A block that comes in twice must give the same value both times.
            let earlier = new.incoming().into_iter().find(|it| it.1 == from);
            new.add_incoming(
                earlier.map_or_else(|| promoter.unsigned(&builder, value), |it| it.0),
                from,
            );
        }
    }
    for &(old, new) in &promoted {
        let place = match old.is(Opcode::Phi) {
            true => old.block().instructions()[old.block().phis().len()],
            false => old,
        };
        old.replace_uses(match is_narrow(old) {
            true => Builder::before(module, place).resize(new, old.ty()),
            false => new,
        });
    }
    !promoted.is_empty()
}

fn is_narrow(value: Value) -> bool {
    matches!(value.ty().kind(), TypeKind::Int(8 | 16))
}

struct Promoter<'m, 'c> {
    module: &'m Module<'c>,
    wide: HashMap<Value<'c>, Value<'c>>,
}

impl<'c> Promoter<'_, 'c> {
    fn unsigned(&self, builder: &Builder<'_, 'c>, value: Value<'c>) -> Value<'c> {
        builder.resize(
            *self.wide.get(&value).unwrap_or(&value),
            builder.context().int(32),
        )
    }

    fn signed(&self, builder: &Builder<'_, 'c>, value: Value<'c>) -> Value<'c> {
        let unsigned = self.unsigned(builder, value);
        let spare = unsigned
            .ty()
            .constant(32 - value.ty().bits().expect("it is an integer"));
        builder.binary(
            Opcode::AShr,
            builder.binary(Opcode::Shl, unsigned, spare),
            spare,
        )
    }

    /// What replaces an instruction that takes or gives a narrow integer.
    fn promote(&self, old: Value<'c>) -> Option<Value<'c>> {
        use {IntPredicate::*, Opcode::*};
        let (opcode, operands) = (old.opcode()?, old.operands());
        (is_narrow(old) || operands.first().is_some_and(|&it| is_narrow(it))).then_some(())?;
        let (builder, word) = (
            &Builder::before(self.module, old),
            self.module.context().int(32),
        );
        let unsigned = |index: usize| self.unsigned(builder, operands[index]);
        let signed = |index: usize| self.signed(builder, operands[index]);
        let masked = |value| {
            builder.and(
                value,
                word.constant((1u32 << old.ty().bits().unwrap_or(0)) - 1),
            )
        };
        let call =
            |name: &str, operands: [Value<'c>; 2]| builder.intrinsic(name, &[word], &operands);
        Some(match (opcode, old.called_intrinsic().as_deref()) {
            (Phi, _) => builder.phi(word),
            (Select, _) => builder.select(operands[0], unsigned(1), unsigned(2)),
            (And | Or | Xor | LShr | UDiv | URem, _) => {
                builder.binary(opcode, unsigned(0), unsigned(1))
            }
            (Add | Sub | Mul | Shl, _) => masked(builder.binary(opcode, unsigned(0), unsigned(1))),
            (AShr, _) => masked(builder.binary(opcode, signed(0), unsigned(1))),
            (Trunc, _) if is_narrow(old) => masked(unsigned(0)),
            (ZExt, _) if is_narrow(old) => unsigned(0),
            (ZExt, _) => builder.resize(unsigned(0), old.ty()),
            (SExt, _) if old.ty() == word => signed(0),
            (UiToFp, _) => builder.cast(opcode, unsigned(0), old.ty()),
            (ICmp, _) => match old.int_predicate() {
                predicate @ (Slt | Sle | Sgt | Sge) => {
                    builder.icmp(predicate, signed(0), signed(1))
                }
                predicate => builder.icmp(predicate, unsigned(0), unsigned(1)),
            },
            (_, Some(name @ ("llvm.umin" | "llvm.umax" | "llvm.usub.sat"))) => {
                call(name, [unsigned(0), unsigned(1)])
            }
            (_, Some(name @ ("llvm.smin" | "llvm.smax"))) => {
                masked(call(name, [signed(0), signed(1)]))
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn bytes_stay_in_words_round_a_loop_and_are_masked_where_they_may_carry() {
        let ir = "define void @aptus.kernel(ptr %p) {
            entry:
              %first = load i8, ptr %p
              br label %loop
            loop:
              %x = phi i8 [ %first, %entry ], [ %mixed, %loop ]
              %sum = add i8 %x, -3
              %mixed = xor i8 %sum, %first
              store i8 %mixed, ptr %p
              %is_negative = icmp slt i8 %mixed, 0
              br i1 %is_negative, label %loop, label %exit
            exit:
              ret void
            }";
        let promote = |module: &mut Module| {
            assert!(promote_integers(module));
            module.run_passes("function(adce)", None).unwrap();
        };
        insta::assert_snapshot!(after(ir, promote), @r"
        define void @aptus.kernel(ptr %p) {
        entry:
          %first = load i8, ptr %p, align 1
          %0 = zext i8 %first to i32
          br label %loop
        loop:
          %1 = phi i32 [ %0, %entry ], [ %5, %loop ]
          %2 = add i32 %1, 253
          %3 = and i32 %2, 255
          %4 = zext i8 %first to i32
          %5 = xor i32 %3, %4
          %6 = trunc i32 %5 to i8
          store i8 %6, ptr %p, align 1
          %7 = shl i32 %5, 24
          %8 = ashr i32 %7, 24
          %9 = icmp slt i32 %8, 0
          br i1 %9, label %loop, label %exit
        exit:
          ret void
        }
        ");
    }
}
