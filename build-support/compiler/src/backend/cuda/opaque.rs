//! Hides values from LLVM while it optimises the entries.
//!
//! LLVM would move the uses of a guarded load into the guard's branch, where the thread has to wait for the load. So the
//! result goes through an identity function that LLVM cannot see into. The pass [`erase_opaque_calls`] must run between
//! the last optimisation and the code generator, and leaves none of those functions.
//!
//! ```text
//! %y = call i32 @aptus.cuda.opaque.i32(i32 %x)   =>   store i32 %x, ptr %p
//! store i32 %y, ptr %p
//! ```

use aptus_llvm::{Builder, Module, Value};

const PREFIX: &str = "aptus.cuda.opaque.";

pub(super) fn opaque<'c>(builder: &Builder<'_, 'c>, value: Value<'c>) -> Value<'c> {
    let name = format!("{PREFIX}{:?}", value.ty());
    let call = builder.call_named(&name, value.ty(), &[value]);
    call.with_no_effect()
}

pub(super) fn erase_opaque_calls(module: &mut Module) {
    for function in module.functions() {
        if function.name().starts_with(PREFIX) {
            for call in function.calls() {
                call.replace(call.operand(0));
            }
            function.erase();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_opaque_calls_give_way_to_their_operands() {
        let ir = "define i32 @aptus.kernel(i32 %x) {
              %y = call i32 @aptus.cuda.opaque.i32(i32 %x)
              %z = call i32 @llvm.ctpop.i32(i32 %y)
              ret i32 %z
            }";
        insta::assert_snapshot!(after(ir, erase_opaque_calls), @r"
        define i32 @aptus.kernel(i32 %x) {
          %z = call i32 @llvm.ctpop.i32(i32 %x)
          ret i32 %z
        }
        ");
    }
}
