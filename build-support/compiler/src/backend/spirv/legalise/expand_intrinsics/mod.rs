//! The pass `expand-intrinsics`: replaces each call to an intrinsic of LLVM with plain arithmetic or an OpenCL built-in.
//!
//! `llc` aborts on many intrinsics, and maps others to built-ins that treat NaNs differently from Rust.
//!
//! It needs scalar operands, and block moves and overflow checks to have been expanded. It guarantees that no call to
//! an intrinsic is left: hints are dropped, and one that it does not know is an error. It adds no blocks, and it keeps
//! the width of each integer, so `expand-integers` must follow.
//!
//! ```text
//! %m = call i32 @llvm.umin.i32(i32 %x, i32 %y)    =>    %c = icmp ult i32 %x, %y
//!                                                       %m = select i1 %c, i32 %x, i32 %y
//! ```

mod floats;
mod integers;
#[cfg(test)]
mod tests;

use crate::backend::spirv::unsupported;
use crate::error::Result;
use crate::ir::intrinsics::is_hint;
use aptus_llvm::{Builder, Module};

pub(crate) fn expand_intrinsics(module: &mut Module) -> Result<()> {
    for call in module.instructions() {
        let Some(name) = call.called_intrinsic() else {
            continue;
        };
        let name = name.trim_start_matches("llvm.");
        if is_hint(name) || name == "prefetch" {
            call.erase();
            continue;
        }
        let (b, arguments) = (Builder::before(module, call), call.arguments());
        let result = integers::expand(&b, name, call.ty(), &arguments)
            .or_else(|| floats::expand(&b, name, call.ty(), &arguments));
        call.replace(result.ok_or_else(|| unsupported(call))?);
    }
    Ok(())
}
