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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::{kernel, with_module};
    use aptus_core::requirements::Extents;

    /// The triple and the metadata of a kernel that requires work-groups of 4 rows of 8.
    fn annotations(uses_work_group: bool, native_sub_group: Option<u32>) -> String {
        let mut kernel = kernel(&[]);
        kernel.work_group_size = Extents::new(&[4, 8]);
        kernel.uses_work_group = uses_work_group;
        with_module("define void @aptus.kernel() { ret void }", |module| {
            annotate_entry(module, kernel_function(module), &kernel, native_sub_group);
            let text = module.to_string();
            let is_annotation = |line: &&str| line.contains('!') || line.contains("triple");
            Vec::from_iter(text.lines().filter(is_annotation)).join("\n")
        })
    }

    #[test]
    fn a_size_is_required_only_if_the_kernel_can_tell() {
        insta::assert_snapshot!(annotations(true, None), @r#"
        target triple = "spirv64v1.2-unknown-unknown"
        define void @aptus.kernel() !reqd_work_group_size !0 {
        !0 = !{i32 8, i32 4, i32 1}
        "#);
        insta::assert_snapshot!(annotations(false, None), @r#"target triple = "spirv64v1.2-unknown-unknown""#);
    }

    #[test]
    fn native_sub_groups_make_the_work_group_one_row() {
        insta::assert_snapshot!(annotations(true, Some(16)), @r#"
        target triple = "spirv64v1.3-unknown-unknown"
        define void @aptus.kernel() !reqd_work_group_size !0 !intel_reqd_sub_group_size !1 {
        !0 = !{i32 32, i32 1, i32 1}
        !1 = !{i32 16}
        "#);
    }
}
