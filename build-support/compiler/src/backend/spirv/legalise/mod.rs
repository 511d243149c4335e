//! Replaces the types and operations that SPIR-V, `llc` or some driver lacks.

mod atomics;
mod bits;
mod floats;
mod integers;
mod negation;

pub(super) use bits::width;
pub(super) use floats::{all_may_fuse, computes_in_f64};

use super::{kernel_function, unsupported};
use crate::error::Error;
use crate::ir::intrinsics::is_hint;
use crate::transform::split_composites::split_composites;
use aptus_llvm::{Builder, Module};

/// Leaves only scalars of the widths that OpenCL has, two-way branches, and no intrinsic of LLVM.
pub(super) fn legalise(module: &mut Module) -> Result<(), Error> {
    split_composites(module, kernel_function(module))?;
    module.run_passes("function(lower-expect,lower-switch)", None)?;
    for function in module.functions() {
        let name = function.intrinsic_name().unwrap_or_default();
        let Some(name) = name.strip_prefix("llvm.") else {
            continue;
        };
        for call in function.calls() {
            if is_hint(name) || name == "prefetch" {
                call.erase();
                continue;
            }
            let (builder, arguments) = (Builder::before(module, call), call.arguments());
            let result = bits::expand(&builder, name, call.ty(), &arguments)
                .or_else(|| floats::expand(&builder, name, call.ty(), &arguments));
            call.replace(result.ok_or_else(|| unsupported(call))?);
        }
    }
    floats::contract(module, kernel_function(module));
    floats::avoid_needless_f64(module, kernel_function(module));
    negation::hide(module, kernel_function(module));
    integers::split(module, kernel_function(module))?;
    atomics::expand(module);
    Ok(module.run_passes("function(adce,instsimplify,early-cse,adce)", None)?)
}
