//! Keeps masks in lanes of 32 bits, as comparisons make them and blends take them.
//!
//! Without mask registers, LLVM packs a vector of booleans into 16-bit lanes whenever it leaves its
//! block. This runs after the optimiser, which would undo it.

use aptus_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value};
use std::collections::HashMap;

pub(super) fn widen_masks<'c>(module: &Module<'c>, function: Function<'c>) {
    let is_mask = |value: &Value| matches!(value.ty().kind(), TypeKind::Vector(lane, _) if lane.kind() == TypeKind::Int(1));
    let masks: Vec<_> = function
        .instructions()
        .into_iter()
        .filter(is_mask)
        .collect();
    let users: Vec<_> = masks.iter().map(|mask| mask.users()).collect();
    let mut widener = Widener {
        module,
        wide: HashMap::new(),
    };
    for (&mask, users) in masks.iter().zip(users) {
        for user in users
            .into_iter()
            .filter(|&user| !(is_mask(&user) && is_logic(user)))
        {
            if is_logic(mask) || user.block() != mask.block() {
                let wide = widener.widen(mask);
                let narrow =
                    Builder::before(module, user).icmp(IntPredicate::Slt, wide, wide.ty().zero());
                let positions = user
                    .operands()
                    .into_iter()
                    .enumerate()
                    .filter(|operand| operand.1 == mask);
                positions.for_each(|(position, _)| user.set_operand(position, narrow));
            }
        }
    }
}

/// Whether a mask is made of other masks in a way that works for lanes of any width.
fn is_logic(mask: Value) -> bool {
    use Opcode::*;
    matches!(mask.opcode(), Some(And | Or | Xor | Select | Freeze | Phi))
}

struct Widener<'m, 'c> {
    module: &'m Module<'c>,
    wide: HashMap<Value<'c>, Value<'c>>,
}

impl<'c> Widener<'_, 'c> {
    fn wide_type(&self, mask: Value<'c>) -> Type<'c> {
        let TypeKind::Vector(_, lanes) = mask.ty().kind() else {
            unreachable!("a mask is a vector");
        };
        self.module.context().int(32).vector(lanes)
    }

    fn widen(&mut self, mask: Value<'c>) -> Value<'c> {
        if let Some(&wide) = self.wide.get(&mask) {
            return wide;
        }
        let ty = self.wide_type(mask);
        let Some(opcode) = mask.opcode() else {
            let lane = |index| {
                Some(
                    ty.scalar()
                        .constant(-i128::from(mask.element(index)?.as_u64().unwrap_or(0))),
                )
            };
            return Value::vector(&(0..).map_while(lane).collect::<Vec<_>>());
        };
        let b = Builder::before(self.module, mask);
        let wide = match opcode {
            Opcode::Phi => {
                let phi = b.phi(ty);
                self.wide.insert(mask, phi);
                for (value, from) in mask.incoming() {
                    phi.add_incoming(self.widen(value), from);
                }
                phi
            }
            Opcode::Select if mask.operand(0).ty() != mask.ty() => b.select(
                mask.operand(0),
                self.widen(mask.operand(1)),
                self.widen(mask.operand(2)),
            ),
            Opcode::Select => {
                let [condition, then, otherwise] =
                    [0, 1, 2].map(|position| self.widen(mask.operand(position)));
                match (then == ty.all_ones(), otherwise == ty.zero()) {
                    (true, _) => b.or(condition, b.freeze(otherwise)),
                    (_, true) => b.and(condition, b.freeze(then)),
                    _ => b.or(
                        b.and(condition, b.freeze(then)),
                        b.and(b.not(condition), b.freeze(otherwise)),
                    ),
                }
            }
            Opcode::Freeze => b.freeze(self.widen(mask.operand(0))),
            _ if is_logic(mask) => b.binary(
                opcode,
                self.widen(mask.operand(0)),
                self.widen(mask.operand(1)),
            ),
            _ => {
                b.move_before(
                    mask.next_instruction()
                        .expect("a block ends in a terminator"),
                );
                b.cast(Opcode::SExt, mask, ty)
            }
        };
        // A loop may have led back here.
        *self.wide.entry(mask).or_insert(wide)
    }
}
