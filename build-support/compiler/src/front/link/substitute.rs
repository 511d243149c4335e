//! Gives portable bodies to the functions that the host takes from its C library or its processor.

use super::{cmov, detection};
use crate::diagnostic::rust_path;
use crate::ir::libm::{exact_intrinsic, is_c_function, math_function};
use aptus_core::symbols::{self, ARCHITECTURE_IN, DEVICE_HAS, IF_OBSERVABLE, Intrinsic};
use aptus_llvm::{Builder, Function, Linkage, Module, Opcode, TypeKind, Value};

/// Whether the compiler or a back end implements a declared function, so that no crate need be searched.
pub(super) fn is_provided(function: Function) -> bool {
    let name = function.name();
    !name.starts_with("_R")
        && (name.starts_with("llvm.")
            || [
                "rust_eh_personality",
                "memcmp",
                "bcmp",
                DEVICE_HAS,
                ARCHITECTURE_IN,
                IF_OBSERVABLE,
            ]
            .contains(&name.as_str())
            || Intrinsic::from_symbol(&name).is_some()
            || math_function(function).is_some()
            || exact_intrinsic(function, &name).is_some()
            || is_c_function(function, &name, "fdim", 2))
}

pub(super) fn substitute<'c>(module: &Module<'c>, function: Function<'c>) {
    let (name, result) = (function.name(), function.result_type());
    let call_intrinsic = |intrinsic| {
        redefine(module, function, |builder, params| {
            builder.intrinsic(intrinsic, &[result], params)
        });
    };
    let call = |symbol: &str| {
        redefine(module, function, |builder, params| {
            builder.call_named(symbol, result, params)
        });
    };
    if function.is_declaration() && !name.starts_with("_R") {
        if let Some(intrinsic) = exact_intrinsic(function, &name) {
            call_intrinsic(intrinsic);
        } else if is_c_function(function, &name, "fmod", 2) {
            redefine(module, function, |builder, x| {
                builder.binary(Opcode::FRem, x[0], x[1])
            });
        } else if is_c_function(function, &name, "fdim", 2) {
            call(&symbols::soft(match name.as_str() {
                "fdimf" => "fdim.f32",
                _ => "fdim.f64",
            }));
        } else if name == "memcmp" || name == "bcmp" {
            call(&symbols::soft("memcmp"));
        }
    } else if matches!(result.kind(), TypeKind::Float(_)) {
        // Demangling is slow, so a piece of the mangled name is looked for first.
        if !["4libm4math", "5asinh", "5acosh", "5atanh", "8midpoint"]
            .iter()
            .any(|piece| name.contains(piece))
        {
            return;
        }
        let path = rust_path(&name);
        let Some((parent, last)) = path.rsplit_once("::") else {
            return;
        };
        if parent.starts_with("libm::math::") {
            // These choose between inline assembly and software by asking the processor.
            exact_intrinsic(function, last).map(call_intrinsic);
        } else if let (Some(suffix), "asinh" | "acosh" | "atanh") = (std_float_suffix(parent), last)
        {
            // std composes these from other functions, which would leave them without a bound.
            call(&format!("{last}{suffix}"));
        } else if (parent, last) == ("<f32>", "midpoint") {
            // `core` computes this in `f64`, because the host has that.
            call(&symbols::soft("midpoint.f32"));
        }
    } else if result.kind() == TypeKind::Int(1) && detection::is_question(&name) {
        redefine(module, function, |_, _| result.zero());
    } else if name.contains("4cmov") {
        cmov::substitute(module, function, &rust_path(&name));
    }
}

fn std_float_suffix(parent: &str) -> Option<&'static str> {
    match parent {
        "<f32>" => Some("f"),
        "<f64>" => Some(""),
        _ => None,
    }
}

/// Replaces `function` with a declaration of the same name.
pub(super) fn empty<'c>(module: &Module<'c>, function: Function<'c>) -> Function<'c> {
    let (name, empty) = (
        function.name(),
        module.add_function("", function.signature()),
    );
    function.value().replace_uses(empty.value());
    function.erase();
    empty.value().set_name(&name);
    empty
}

fn redefine<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    body: impl FnOnce(&Builder<'_, 'c>, &[Value<'c>]) -> Value<'c>,
) {
    let (builder, params) = rewrite(module, function);
    builder.ret(Some(body(&builder, &params)));
}

/// Starts a new body for `function`, and gives its parameters. The body has no debug information,
/// so it takes the location of each call that it is inlined at.
pub(super) fn rewrite<'m, 'c>(
    module: &'m Module<'c>,
    function: Function<'c>,
) -> (Builder<'m, 'c>, Vec<Value<'c>>) {
    let function = empty(module, function);
    function.value().set_name("");
    function.set_linkage(Linkage::Internal);
    (
        Builder::at_end(module, function.append_block()),
        function.params(),
    )
}
