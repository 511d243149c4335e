//! The pass `remove-freezes`: replaces each `freeze` with its operand.
//!
//! LLVM's builder folds an operation on constants into a constant expression, which `llc` may abort on. So the passes
//! from `lower-to-spir` on wrap such constants in a `freeze`. Setting an operand folds nothing, so it can now go.
//!
//! It needs a module in which no `freeze` has its usual meaning, as `lower-to-spir` leaves it, and must be the last
//! pass that changes instructions.
//!
//! ```text
//! %t = freeze ptr @table                     =>    %p = getelementptr i8, ptr @table, i64 8
//! %p = getelementptr i8, ptr %t, i64 8
//! ```

use aptus_llvm::{Module, Opcode};

pub(super) fn remove_freezes(module: &mut Module) {
    for it in module.instructions() {
        if it.is(Opcode::Freeze) {
            it.replace(it.operand(0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn an_instruction_on_a_constant_does_not_become_an_expression() {
        let ir = "@table = global [4 x i64] zeroinitializer
            define ptr @aptus.kernel() {
              %frozen = freeze ptr @table
              %second = getelementptr i8, ptr %frozen, i64 8
              ret ptr %second
            }";
        insta::assert_snapshot!(after(ir, remove_freezes), @r"
        @table = global [4 x i64] zeroinitializer
        define ptr @aptus.kernel() {
          %second = getelementptr i8, ptr @table, i64 8
          ret ptr %second
        }
        ");
    }
}
