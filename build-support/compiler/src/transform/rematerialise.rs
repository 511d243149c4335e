//! Rematerialisation: computes a cheap value again where it is used, so that it need not be kept until then.
//!
//! A value that is kept across a barrier goes through memory or a phi, and then a vectoriser can no longer see that it
//! is uniform, or that neighbouring work-items have neighbouring ones. A copy of its arithmetic shows that again.
//!
//! [`candidates`] finds the values that are cheap enough, and [`rematerialise`] copies those that the back end picks.
//! The instructions must have no effect and be unable to trap. A block gets one copy of each value, before its first
//! use. Control flow does not change.
//!
//! ```text
//! %id = call @aptus.local_id.0()
//! %at = shl %id, 2                      call @aptus.barrier()
//! call @aptus.barrier()           =>    %id = call @aptus.local_id.0()
//! store %x, %at                         %at = shl %id, 2
//!                                       store %x, %at
//! ```

use crate::ir::blocks::reverse_postorder;
use crate::ir::intrinsics::{Effect, properties};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Function, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// What becomes of the instructions that are copied.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Originals {
    /// Phis go on using them, and a copy serves the whole of its block.
    Keep,
    /// Phis get copies too, and no copy is used across a barrier.
    Erase,
}

/// Whether an instruction is an id, or index arithmetic that is cheap on every device.
pub(crate) fn is_cheap(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(Add | Sub | Mul | Shl | LShr | And | Or | Xor | Gep | ICmp | ZExt | SExt | Trunc) => {
            true
        }
        _ => effect(instruction) == Some(Effect::None) && instruction.arguments().is_empty(),
    }
}

fn effect(instruction: Value) -> Option<Effect> {
    let intrinsic = Intrinsic::from_symbol(&instruction.callee()?.name())?;
    Some(properties(intrinsic).effect)
}

/// Those of `cheap` that take at most `limit` instructions to compute from constants, parameters and the instructions
/// that are available everywhere. `cheap` must list definitions before their uses.
pub(crate) fn candidates<'c>(
    cheap: &[Value<'c>],
    is_available: &dyn Fn(Value<'c>) -> bool,
    limit: u32,
) -> HashSet<Value<'c>> {
    let mut costs = HashMap::new();
    for &instruction in cheap {
        let cost_of = |operand: Value<'c>| match costs.get(&operand) {
            Some(&cost) => Some(cost),
            None => (operand.opcode().is_none() || is_available(operand)).then_some(0),
        };
        let operands: Option<u32> = instruction.operands().into_iter().map(cost_of).sum();
        if let Some(operands) = operands.filter(|&operands| operands < limit) {
            costs.insert(instruction, operands + 1);
        }
    }
    costs.into_keys().collect()
}

/// Gives each user of `values` a copy in its own block.
pub(crate) fn rematerialise<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    values: &HashSet<Value<'c>>,
    originals: Originals,
) {
    let mut copied = Vec::new();
    for block in reverse_postorder(function) {
        let mut copies = HashMap::new();
        for user in block.instructions() {
            if values.contains(&user) {
                copied.push(user);
            } else if originals == Originals::Erase && effect(user) == Some(Effect::Barrier) {
                copies.clear();
            } else if !user.is(Opcode::Phi) {
                for (index, operand) in user.operands().into_iter().enumerate() {
                    if values.contains(&operand) {
                        let builder = Builder::before(module, user);
                        user.set_operand(index, copy(&builder, operand, values, &mut copies));
                    }
                }
            }
        }
        if originals == Originals::Erase {
            let builder = Builder::before(module, block.last_instruction());
            for phi in block.successors().into_iter().flat_map(|next| next.phis()) {
                for (index, (input, from)) in phi.incoming().into_iter().enumerate() {
                    if from == block {
                        phi.set_operand(index, copy(&builder, input, values, &mut copies));
                    }
                }
            }
        }
    }
    if originals == Originals::Erase {
        // Only the other originals, and blocks that cannot be reached, still use them.
        for original in copied {
            original.replace(original.ty().poison());
        }
    }
}

fn copy<'c>(
    builder: &Builder<'_, 'c>,
    value: Value<'c>,
    values: &HashSet<Value<'c>>,
    copies: &mut HashMap<Value<'c>, Value<'c>>,
) -> Value<'c> {
    if values.contains(&value) && !copies.contains_key(&value) {
        let new = builder.copy(value, |operand| copy(builder, operand, values, copies));
        copies.insert(value, new);
    }
    copies.get(&value).copied().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::after;

    fn run(originals: Originals, limit: u32) -> String {
        let ir = "define void @aptus.kernel(ptr %p) {
            entry:
              %id = call i64 @aptus.local_id.0()
              %at = getelementptr i64, ptr %p, i64 %id
              %loaded = load i64, ptr %at
              %sum = add i64 %loaded, 1
              call void @aptus.barrier()
              store i64 %sum, ptr %at
              br label %exit
            exit:
              %merged = phi i64 [ %id, %entry ]
              ret void
            }";
        after(ir, |module| {
            let function = kernel_function(module);
            let mut cheap = function.instructions();
            cheap.retain(|&it| is_cheap(it));
            let values = candidates(&cheap, &|_| false, limit);
            rematerialise(module, function, &values, originals);
        })
    }

    #[test]
    fn an_address_is_computed_again_after_a_barrier_but_a_loaded_value_is_not() {
        insta::assert_snapshot!(run(Originals::Erase, 2), @r"
        define void @aptus.kernel(ptr %p) {
        entry:
          %0 = call i64 @aptus.local_id.0()
          %1 = getelementptr i64, ptr %p, i64 %0
          %loaded = load i64, ptr %1, align 8
          %sum = add i64 %loaded, 1
          call void @aptus.barrier()
          %2 = call i64 @aptus.local_id.0()
          %3 = getelementptr i64, ptr %p, i64 %2
          store i64 %sum, ptr %3, align 8
          br label %exit
        exit:
          %merged = phi i64 [ %2, %entry ]
          ret void
        }
        ");
    }

    #[test]
    fn a_value_over_the_limit_stays_and_a_phi_may_keep_the_original() {
        insta::assert_snapshot!(run(Originals::Keep, 1), @r"
        define void @aptus.kernel(ptr %p) {
        entry:
          %id = call i64 @aptus.local_id.0()
          %0 = call i64 @aptus.local_id.0()
          %at = getelementptr i64, ptr %p, i64 %0
          %loaded = load i64, ptr %at, align 8
          %sum = add i64 %loaded, 1
          call void @aptus.barrier()
          store i64 %sum, ptr %at, align 8
          br label %exit
        exit:
          %merged = phi i64 [ %id, %entry ]
          ret void
        }
        ");
    }
}
