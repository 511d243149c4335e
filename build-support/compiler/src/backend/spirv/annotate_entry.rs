//! The pass `annotate-entry`: tells `llc` the sizes that the entry requires, and which release of SPIR-V to write.
//!
//! It needs the output of `lower-to-spir`, and changes no instruction. With the driver's own sub-groups, the driver
//! gets each work-group as one row, so that a sub-group can span the rows of the real one.
//!
//! ```text
//! define void @k()    =>    target triple = "spirv64v1.2-unknown-unknown"
//!                           define void @k() !reqd_work_group_size !{i32 8, i32 4, i32 1}
//! ```

use crate::ir::PortableKernel;
use aptus_llvm::{Function, Module};

/// `native_sub_group` is the size of a sub-group, if the kernel uses the driver's own.
pub(super) fn annotate_entry<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &PortableKernel,
    native_sub_group: Option<u32>,
) {
    let context = module.context();
    let require = |kind, numbers: &[u64]| {
        let operand = |&number| context.int(32).constant(number).as_metadata();
        let node = context.metadata_node(&Vec::from_iter(numbers.iter().map(operand)));
        entry.value().set_function_metadata(kind, node);
    };
    if let Some(size) = kernel.work_group_size.filter(|_| kernel.uses_work_group) {
        let row = [size.axes().iter().product(), 1, 1];
        require(
            "reqd_work_group_size",
            &native_sub_group.map_or(size.axes(), |_| row),
        );
    }
    // Every driver that takes SPIR-V takes 1.2. Shuffles and ballots came with 1.3.
    module.set_triple("spirv64v1.2-unknown-unknown");
    if let Some(size) = native_sub_group {
        require("intel_reqd_sub_group_size", &[size.into()]);
        module.set_triple("spirv64v1.3-unknown-unknown");
    }
}
