//! The parameters and launch bounds of an entry.

use super::Kernel;
use aptus_core::abi::{Param, ParamKind};
use aptus_core::cuda::{Header, Passing, passing};
use aptus_llvm::{Attribute, Function, Module, Slot, Value};

const PTX_KERNEL: u32 = 71;

/// The alignment that a parameter can count on.
pub(super) const PARAM_ALIGN: u64 = 16;

pub(super) fn declare<'c>(module: &Module<'c>, name: &str, kernel: &Kernel) -> Function<'c> {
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
    for flag in ["convergent", "nounwind"] {
        function.add_attribute(Slot::Function, Attribute::Flag(flag));
    }
    for (index, param) in pointers {
        let add = |attribute| function.add_attribute(Slot::Param(index), attribute);
        match param.kind {
            ParamKind::Value => {
                function.pass_by_value(index, context.int(8).array(param.size));
                add(Attribute::Int("align", param.align.min(PARAM_ALIGN)));
                continue;
            }
            // Together these two give non-coherent loads, which no wait would hold back.
            ParamKind::Slice if !kernel.starts_early() => ["noalias", "readonly"]
                .map(Attribute::Flag)
                .into_iter()
                .for_each(add),
            ParamKind::Slice | ParamKind::Element => add(Attribute::Flag("noalias")),
            _ => {}
        }
        add(Attribute::Int("align", param.align));
    }
    function
}

/// Tells `ptxas` how many registers a thread may take.
pub(super) fn bound_block<'c>(
    module: &Module<'c>,
    entry: Function<'c>,
    kernel: &Kernel,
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
            entry.add_attribute(
                Slot::Function,
                Attribute::Text(attribute, &value.to_string()),
            );
        }
    };
    annotate("maxntidx", "nvvm.maxntid", most_threads);
    // Otherwise it saves registers by issuing the loads of an unrolled loop one at a time.
    if kernel.cfg.has_loops() && !kernel.portable.uses_work_group {
        annotate("minctasm", "nvvm.minctasm", 1);
    }
}
