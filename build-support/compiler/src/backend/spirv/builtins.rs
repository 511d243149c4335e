//! OpenCL's built-in functions, which `llc` knows by their mangled names.

use aptus_core::opencl::Switch;
use aptus_llvm::{Attribute, Builder, Slot, Type, TypeKind, Value};

/// LLVM's number for the calling convention `spir_func`.
const SPIR_FUNCTION: u32 = 75;

/// Calls a built-in that has no effect but its result.
pub(super) fn pure<'c>(
    builder: &Builder<'_, 'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let call = builtin(builder, name, result, arguments);
    let function = call.callee().expect("the call is direct");
    function.add_attribute(Slot::Function, Attribute::NO_MEMORY);
    function.add_flag("willreturn");
    function.add_flag("nounwind");
    call
}

/// A specialisation constant, which is false unless the runtime sets it.
pub(super) fn switch<'c>(builder: &Builder<'_, 'c>, switch: Switch) -> Value<'c> {
    let (id, bool) = (builder.context().int(32), builder.context().int(1));
    let arguments = [id.constant(switch as u32), bool.zero()];
    pure(builder, "__spirv_SpecConstant", bool, &arguments)
}

/// Calls a built-in. Integers count as unsigned, and a pointer leads to the type of the result or
/// else of the last argument.
pub(super) fn builtin<'c>(
    builder: &Builder<'_, 'c>,
    name: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let pointee = match (result.kind(), arguments.last()) {
        (TypeKind::Void, Some(last)) => last.ty(),
        _ => result,
    };
    let types = String::from_iter(arguments.iter().map(|it| mangle(it.ty(), pointee)));
    let symbol = format!("_Z{}{name}{types}", name.len());
    by_symbol(builder, &symbol, result, arguments)
}

/// Calls a built-in whose name is already mangled.
pub(super) fn by_symbol<'c>(
    builder: &Builder<'_, 'c>,
    symbol: &str,
    result: Type<'c>,
    arguments: &[Value<'c>],
) -> Value<'c> {
    let call = builder.call_named(symbol, result, arguments);
    call.set_call_convention(SPIR_FUNCTION);
    (call.callee().expect("the call is direct")).set_calling_convention(SPIR_FUNCTION);
    call
}

pub(super) fn is_builtin(symbol: &str) -> bool {
    symbol.starts_with("_Z")
}

/// Whether the built-in asks about the launch, as `get_local_id` does.
pub(super) fn is_work_item_query(symbol: &str) -> bool {
    is_builtin(symbol) && symbol.contains("get_")
}

fn mangle(ty: Type, pointee: Type) -> String {
    match ty.kind() {
        TypeKind::Pointer { address_space } => {
            return format!("PU3AS{address_space}{}", mangle(pointee, pointee));
        }
        TypeKind::Int(1) => "b",
        TypeKind::Int(32) => "j",
        TypeKind::Int(64) => "m",
        TypeKind::Float(32) => "f",
        TypeKind::Float(64) => "d",
        _ => unreachable!("no built-in is called with {ty:?}"),
    }
    .to_owned()
}
