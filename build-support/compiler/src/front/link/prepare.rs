//! Turns freshly linked host code into device code, before any pass can misjudge it.

use super::{detection, substitute, volatile};
use crate::diagnostic::rust_path;
use crate::ir::intrinsics::declare_facts;
use aptus_core::symbols::{DESCRIBE, MARK};
use aptus_llvm::{Attribute, Function, LlvmError, Module, Slot};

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

pub(super) fn prepare(module: &mut Module) -> Result<(), LlvmError> {
    module.resolve_aliases();
    for global in module.globals() {
        // What the host may change is unknown here, and is an error if the kernel still uses it in the end.
        if !global.is_read_only() && !detection::settle_cache(module, global) {
            global.remove_initializer();
        }
    }
    for function in module.functions() {
        // Markers have empty bodies, so that a `const fn` can hold one.
        let is_marker = [MARK, DESCRIBE].contains(&function.name().as_str());
        if !function.is_declaration() && (is_marker || is_panic(function)) {
            remove_body(module, function);
        } else {
            substitute::substitute(module, function);
        }
    }
    let mut defined = Vec::new();
    for function in module.functions() {
        if function.intrinsic_name().is_some() {
            continue;
        }
        for attribute in HOST_ATTRIBUTES {
            function.remove_attribute(Slot::Function, attribute);
        }
        function.add_attribute(Slot::Function, Attribute::Flag("nounwind"));
        if function.is_declaration() {
            declare_facts(function);
        } else {
            // Any function may hold a barrier, which no pass may copy into the arms of a branch.
            function.add_attribute(Slot::Function, Attribute::Flag("convergent"));
            defined.push(function);
        }
    }
    for &function in &defined {
        volatile::copy_large_reads(module, function);
    }
    for call in defined.iter().flat_map(|function| function.instructions()) {
        match call.called_value() {
            Some(callee) if callee.as_function().is_some() => {
                call.remove_call_attribute(Slot::Function, "noinline")
            }
            Some(_) => call.add_call_attribute(Slot::Function, Attribute::Flag("convergent")),
            None => {}
        }
    }
    module.run_passes(
        "function(lower-invoke,lower-expect,simplifycfg<no-speculate-blocks>)",
        None,
    )?;
    module
        .functions()
        .into_iter()
        .for_each(Function::remove_personality);
    Ok(())
}

/// Whether `function` is one of the standard library's ways to start a panic or to abort.
pub(crate) fn is_panic(function: Function) -> bool {
    let has = |attribute| function.has_attribute(Slot::Function, attribute);
    // What is meant to be inlined, such as `unreachable_unchecked`, is looked into.
    if !has("noreturn") || !(function.is_declaration() || has("noinline")) {
        return false;
    }
    let path = rust_path(&function.name());
    let is_in_std = ["core::", "std::", "alloc::"]
        .iter()
        .any(|root| path.trim_start_matches('<').starts_with(root));
    // A method of a primitive type, as in `<f32>::clamp::do_panic`, has no crate in its path.
    let is_primitive = path.starts_with('<') && function.name().contains("4core");
    (is_in_std || is_primitive || path == "llvm.trap") && path != "std::process::exit"
}

fn remove_body<'c>(module: &Module<'c>, function: Function<'c>) {
    let never_returns = function.has_attribute(Slot::Function, "noreturn");
    let empty = substitute::empty(module, function);
    if never_returns {
        empty.add_attribute(Slot::Function, Attribute::Flag("noreturn"));
    }
}
