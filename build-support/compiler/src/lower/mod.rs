//! Turns an analysed variant into the portable kernel.

mod emulate;
mod facts;
mod floats;
mod host;
mod optimise;
mod private_atomics;
mod speculate;

pub(super) use emulate::{Conversion, emulate_conversions};
pub(super) use facts::{apply_facts, uses_work_group};
pub(super) use floats::{MathUse, bind_math};
pub(super) use host::replace_host_instructions;
pub(super) use optimise::{Recursion, function_passes, number_panics, optimise, optimise_routine};
pub(super) use private_atomics::updated;
pub(super) use speculate::speculate_unneeded;

use aptus_core::symbols::{DESCRIBE, MARK};
use aptus_llvm::{Function, Module, Value};

pub(super) fn erase_markers(module: &Module) {
    let markers = [MARK, DESCRIBE]
        .into_iter()
        .filter_map(|name| module.function(name));
    markers.flat_map(Function::calls).for_each(Value::erase);
}
