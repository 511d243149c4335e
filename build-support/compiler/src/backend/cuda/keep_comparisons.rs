//! Keeps the code generator from merging two 64-bit comparisons that share an operand.
//!
//! It would turn `a < n && b < n` into `max(a, b) < n`, but a 64-bit maximum takes twice the instructions of a comparison.
//! The pass joins such comparisons in inline assembly. LLVM cannot optimise through that, so this runs last.
//!
//! ```text
//! %x = icmp ult i64 %a, %n          %x = icmp ult i64 %a, %n
//! %y = icmp ult i64 %b, %n    =>    %y = icmp ult i64 %b, %n
//! %both = and i1 %x, %y             %both = call i1 asm "and.pred $0, $1, $2;", "=b,b,b"(i1 %x, i1 %y)
//! ```

use aptus_llvm::{Builder, Module, Opcode, TypeKind, Value};

pub(super) fn keep_comparisons(module: &mut Module) {
    let is_wide =
        |value: Value| value.is(Opcode::ICmp) && value.operand(0).ty().kind() == TypeKind::Int(64);
    for join in module.instructions() {
        if join.ty().kind() == TypeKind::Int(1)
            && let Some((opcode, sides)) = join.connective()
            && let sides @ [left, right] = sides.map(|index| join.operand(index))
            && sides.into_iter().all(is_wide)
            && (left.operands().iter()).any(|operand| right.operands().contains(operand))
        {
            let operation = if opcode == Opcode::And { "and" } else { "or" };
            let text = format!("{operation}.pred $0, $1, $2;");
            let builder = Builder::before(module, join);
            join.replace(builder.pure_assembly(&text, "=b,b,b", join.ty(), &sides));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_wide_comparisons_that_share_an_operand_are_joined_in_assembly() {
        let ir = "define void @aptus.kernel(i64 %a, i64 %b, i64 %n, i32 %c) {
              %a_n = icmp ult i64 %a, %n
              %b_n = icmp ult i64 %b, %n
              %b_9 = icmp ult i64 %b, 9
              %c_9 = icmp ult i32 %c, 9
              %both = and i1 %a_n, %b_n
              %either = select i1 %a_n, i1 true, i1 %b_n
              %unrelated = and i1 %a_n, %b_9
              %narrow = and i1 %c_9, %c_9
              ret void
            }";
        insta::assert_snapshot!(after(ir, keep_comparisons), @r#"
        define void @aptus.kernel(i64 %a, i64 %b, i64 %n, i32 %c) {
          %a_n = icmp ult i64 %a, %n
          %b_n = icmp ult i64 %b, %n
          %b_9 = icmp ult i64 %b, 9
          %c_9 = icmp ult i32 %c, 9
          %1 = call i1 asm "and.pred $0, $1, $2;", "=b,b,b"(i1 %a_n, i1 %b_n)
          %2 = call i1 asm "or.pred $0, $1, $2;", "=b,b,b"(i1 %a_n, i1 %b_n)
          %unrelated = and i1 %a_n, %b_9
          %narrow = and i1 %c_9, %c_9
          ret void
        }
        "#);
    }
}
