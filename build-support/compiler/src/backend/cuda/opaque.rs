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
