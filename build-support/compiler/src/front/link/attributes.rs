//! Replaces the host's function attributes with those that device code needs.
//!
//! Attributes that name a processor would stop functions from being inlined into each other, and those that ask for
//! less optimisation would stop flattening. Afterwards no function unwinds, and each intrinsic of aptus says what
//! it can do.
//!
//! Every definition and indirect call becomes `convergent`. Any of them may hold a barrier, and LLVM would otherwise
//! be free to copy the call into the arms of a branch.
//!
//! ```text
//! define void @f() noinline "target-cpu"="znver4"    =>    define void @f() convergent nounwind
//! ```

use crate::ir::intrinsics::declare_facts;
use aptus_llvm::{Attribute, Module, Slot};

/// What ties a function to the host, or keeps it from being inlined and optimised.
const HOST_ATTRIBUTES: &[&str] = &[
    "target-cpu",
    "target-features",
    "probe-stack",
    "frame-pointer",
    "nonlazybind",
    "uwtable",
    "noinline",
    "optnone",
    "optsize",
    "minsize",
    "cold",
];

pub(super) fn set_device_attributes(module: &Module) {
    for function in module.functions() {
        if function.intrinsic_name().is_some() {
            continue;
        }
        for attribute in HOST_ATTRIBUTES {
            function.remove_attribute(Slot::Function, attribute);
        }
        function.add_flag("nounwind");
        match function.is_declaration() {
            true => declare_facts(function),
            false => function.add_flag("convergent"),
        }
    }
    for call in module.instructions() {
        if call.callee().is_some() {
            call.remove_call_attribute(Slot::Function, "noinline");
        } else if call.called_value().is_some() {
            call.add_call_attribute(Slot::Function, Attribute::Flag("convergent"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_module;

    #[test]
    fn a_function_loses_what_ties_it_to_the_host() {
        let ir = r#"define void @f() noinline cold norecurse "target-cpu"="znver4" { ret void }"#;
        let text = with_module(ir, |module| {
            set_device_attributes(module);
            module.to_string()
        });
        assert!(
            text.contains("= { convergent norecurse nounwind }"),
            "{text}"
        );
    }
}
