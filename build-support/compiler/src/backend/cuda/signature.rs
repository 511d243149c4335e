//! Declares the parameters and the launch bounds of an entry.

use super::facts::{KernelFacts, starts_early};
use aptus_core::abi::{Param, ParamKind};
use aptus_core::cuda::{Header, Passing, passing};
use aptus_llvm::{Attribute, Function, Module, Slot, Value};

/// LLVM's number for the calling convention of entries.
const PTX_KERNEL: u32 = 71;

/// The alignment that a parameter can count on.
pub(super) const PARAM_ALIGN: u64 = 16;

pub(super) fn declare<'c>(module: &Module<'c>, name: &str, kernel: &KernelFacts) -> Function<'c> {
    let context = module.context();
    let (pointer, i64) = (context.pointer(), context.int(64));
    let header = Param {
        kind: ParamKind::Value,
        size: Header::size(kernel.portable.rank.into()) as u64,
        align: 8,
    };
    let (mut types, mut pointers) = (Vec::new(), Vec::new());
    for param in std::iter::once(&header).chain(&kernel.portable.params) {
        let slots: &[_] = match passing(param) {
            Passing::Nothing => continue,
            Passing::Bytes => &[pointer],
            Passing::AddressAndLen if param.kind == ParamKind::LocalSlice => &[i64, i64],
            Passing::AddressAndLen => &[pointer, i64],
        };
        if slots[0] == pointer {
            pointers.push((types.len(), param));
        }
        types.extend(slots);
    }
    let function = module.add_function(name, context.void().function(&types));
    function.set_calling_convention(PTX_KERNEL);
    function.add_flag("convergent");
    function.add_flag("nounwind");
    for (index, param) in pointers {
        let add = |attribute| function.add_attribute(Slot::Param(index), attribute);
        let mut align = param.align;
        if param.kind == ParamKind::Value {
            function.pass_by_value(index, context.int(8).array(param.size));
            align = align.min(PARAM_ALIGN);
        }
        if matches!(param.kind, ParamKind::Slice | ParamKind::Element) {
            add(Attribute::Flag("noalias"));
        }
        // With `noalias` this gives non-coherent loads, which the wait for the previous kernel would not hold back.
        if param.kind == ParamKind::Slice && !starts_early(kernel.capability) {
            add(Attribute::Flag("readonly"));
        }
        add(Attribute::Int("align", align));
    }
    function
}

/// States the launch bounds, from which `ptxas` knows how many registers a thread may take.
pub(super) fn bound_block<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &KernelFacts,
    most_threads: u64,
) {
    let context = module.context();
    let annotate = |in_llvm_20: &str, attribute: &str, value: u64| {
        if context.llvm().version() <= 20 {
            let [entry, value] =
                [entry.value(), context.int(32).constant(value)].map(Value::as_metadata);
            let block = context.metadata_node(&[entry, context.metadata_text(in_llvm_20), value]);
            module.add_named_metadata("nvvm.annotations", block);
        } else {
            let value = value.to_string();
            entry.add_attribute(Slot::Function, Attribute::Text(attribute, &value));
        }
    };
    annotate("maxntidx", "nvvm.maxntid", most_threads);
    // Without this, `ptxas` saves registers by issuing the loads of an unrolled loop one at a time.
    if kernel.cfg.has_loops() && !kernel.portable.uses_work_group {
        annotate("minctasm", "nvvm.minctasm", 1);
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{group_kernel, ptx};
    use crate::testing::kernel;

    #[test]
    fn the_launch_bound_is_the_largest_block_that_the_kernel_can_get() {
        let bounds = |portable| {
            let ptx = ptx("define void @aptus.kernel() { ret void }", &portable, 80).unwrap();
            let bound = |rest: &str| {
                rest.split([',', '\n'])
                    .next()
                    .unwrap()
                    .parse::<u32>()
                    .unwrap()
            };
            Vec::from_iter(ptx.split(".maxntid ").skip(1).map(bound))
        };
        assert_eq!(bounds(kernel(&[])), [256]);
        assert_eq!(bounds(group_kernel(&[], None)), [1024]);
        assert_eq!(bounds(group_kernel(&[], Some(512))), [512, 64]);
        for (limit, bound) in [([8, 16], 128), ([1024, 1024], 1024)] {
            let mut limited = group_kernel(&[], None);
            limited.max_work_group_size = aptus_core::requirements::Extents::new(&limit);
            assert_eq!(bounds(limited), [bound]);
        }
        // Four work-groups of one warp share a block.
        assert_eq!(bounds(group_kernel(&[], Some(256))), [256, 128]);
    }
}
