//! The pass `widen-masks` keeps masks in lanes of 32 bits, as comparisons make them and blends take them.
//!
//! On a processor without mask registers, LLVM squeezes a vector of booleans into 16-bit lanes whenever it leaves its
//! block, and spreads it out again at each use. This pass does the logic on masks, and carries them between blocks, as
//! vectors of `i32` that are 0 or -1. Each use gets the booleans back by testing the sign, which costs no instruction.
//!
//! It must run after the optimiser, which would undo it. It does not touch a mask that goes straight from a comparison
//! to a use in the same block, and it leaves the narrow logic behind as dead code.
//!
//! ```text
//! %c = icmp ult <8 x i32> %x, %y          %c = icmp ult <8 x i32> %x, %y
//! br label %next                          %wide = sext <8 x i1> %c to <8 x i32>
//!                                  =>     br label %next
//! next:                                   next:
//! select <8 x i1> %c, ...                 %sign = icmp slt <8 x i32> %wide, zeroinitializer
//!                                         select <8 x i1> %sign, ...
//! ```

use aptus_llvm::{Builder, IntPredicate, Module, Opcode, TypeKind, Value};
use std::collections::HashMap;

pub(super) fn widen_masks(module: &Module) {
    // The uses are listed first, because widening adds others.
    let masks = (module.instructions().into_iter()).filter(|&value| mask_lanes(value).is_some());
    let uses = Vec::from_iter(masks.map(|mask| (mask, mask.users())));
    let mut widened = HashMap::new();
    for (mask, users) in uses {
        for user in users {
            if !is_mask_logic(user) && (is_mask_logic(mask) || user.block() != mask.block()) {
                let wide = widen(module, &mut widened, mask);
                let b = Builder::before(module, user);
                let narrow = b.icmp(IntPredicate::Slt, wide, wide.ty().zero());
                for position in (0..user.operands().len()).filter(|&at| user.operand(at) == mask) {
                    user.set_operand(position, narrow);
                }
            }
        }
    }
}

/// The number of lanes, if `value` is a mask.
fn mask_lanes(value: Value) -> Option<u32> {
    match value.ty().kind() {
        TypeKind::Vector(lane, lanes) if lane.kind() == TypeKind::Int(1) => Some(lanes),
        _ => None,
    }
}

/// Whether `value` is a mask that is made of other masks in a way that works for lanes of any width.
fn is_mask_logic(value: Value) -> bool {
    use Opcode::*;
    let is_logic = matches!(value.opcode(), Some(And | Or | Xor | Select | Freeze | Phi));
    is_logic && mask_lanes(value).is_some()
}

fn widen<'c>(
    module: &Module<'c>,
    widened: &mut HashMap<Value<'c>, Value<'c>>,
    mask: Value<'c>,
) -> Value<'c> {
    if let Some(&wide) = widened.get(&mask) {
        return wide;
    }
    let (int, lanes) = (module.context().int(32), mask_lanes(mask));
    let ty = int.vector(lanes.expect("only masks are widened"));
    let Some(opcode) = mask.opcode() else {
        let lane = |bit: Value| int.constant(-i128::from(bit.as_u64().unwrap_or(0)));
        let bits = (0..).map_while(|index| mask.element(index));
        return Value::vector(&Vec::from_iter(bits.map(lane)));
    };
    let b = Builder::before(module, mask);
    let mut operand = |position| widen(module, widened, mask.operand(position));
    let wide = match opcode {
        Opcode::Phi => {
            let phi = b.phi(ty);
            widened.insert(mask, phi);
            for (value, from) in mask.incoming() {
                phi.add_incoming(widen(module, widened, value), from);
            }
            phi
        }
        Opcode::Select if mask.operand(0).ty() != mask.ty() => {
            b.select(mask.operand(0), operand(1), operand(2))
        }
        // A `select` hides poison in the arm that it does not pick, and `and` and `or` do not.
        Opcode::Select => match [0, 1, 2].map(operand) {
            [test, then, otherwise] if then == ty.all_ones() => b.or(test, b.freeze(otherwise)),
            [test, then, otherwise] if otherwise == ty.zero() => b.and(test, b.freeze(then)),
            [test, then, otherwise] => {
                let picked = b.and(test, b.freeze(then));
                b.or(picked, b.and(b.not(test), b.freeze(otherwise)))
            }
        },
        Opcode::Freeze => b.freeze(operand(0)),
        _ if is_mask_logic(mask) => b.binary(opcode, operand(0), operand(1)),
        _ => {
            b.move_before(mask.next_instruction().expect("a mask ends no block"));
            b.cast(Opcode::SExt, mask, ty)
        }
    };
    // A loop may have led back here.
    *widened.entry(mask).or_insert(wide)
}

#[cfg(test)]
mod tests {
    use super::widen_masks;
    use crate::testing::after;

    #[test]
    fn logic_on_masks_and_a_mask_that_leaves_its_block_are_wide() {
        let ir = "define <4 x i32> @f(<4 x i32> %x, <4 x i32> %y) {
              %less = icmp ult <4 x i32> %x, %y
              %rest = xor <4 x i1> %less, splat (i1 true)
              br label %next
            next:
              %blend = select <4 x i1> %rest, <4 x i32> %x, <4 x i32> %y
              ret <4 x i32> %blend
            }";
        insta::assert_snapshot!(after(ir, |module| widen_masks(module)), @r"
        define <4 x i32> @f(<4 x i32> %x, <4 x i32> %y) {
          %less = icmp ult <4 x i32> %x, %y
          %1 = sext <4 x i1> %less to <4 x i32>
          %2 = xor <4 x i32> %1, splat (i32 -1)
          %rest = xor <4 x i1> %less, splat (i1 true)
          br label %next
        next:
          %3 = icmp slt <4 x i32> %2, zeroinitializer
          %blend = select <4 x i1> %3, <4 x i32> %x, <4 x i32> %y
          ret <4 x i32> %blend
        }
        ");
    }

    #[test]
    fn a_comparison_that_is_used_at_once_stays_as_it_is() {
        let ir = "define <4 x i32> @f(<4 x i32> %x, <4 x i32> %y) {
              %less = icmp ult <4 x i32> %x, %y
              %blend = select <4 x i1> %less, <4 x i32> %x, <4 x i32> %y
              ret <4 x i32> %blend
            }";
        assert_eq!(after(ir, |module| widen_masks(module)), after(ir, |_| ()));
    }
}
