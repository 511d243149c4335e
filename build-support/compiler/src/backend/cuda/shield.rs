//! Keeps LLVM from two changes that make slower machine code here.

use aptus_llvm::{Builder, Module, Opcode, TypeKind, Value};

const OPAQUE: &str = "aptus.cuda.opaque.";

/// The result of a guarded load, hidden until [`finish`]. LLVM would move its uses under the guard,
/// where the thread has to wait for the load.
pub(super) fn opaque<'c>(builder: &Builder<'_, 'c>, value: Value<'c>) -> Value<'c> {
    let name = format!("{OPAQUE}{:?}", value.ty());
    builder
        .call_named(&name, value.ty(), &[value])
        .with_no_effect()
}

/// Readies an optimised module for the code generator.
pub(super) fn finish(module: &Module) {
    for function in module.functions() {
        if function.name().starts_with(OPAQUE) {
            function
                .calls()
                .into_iter()
                .for_each(|call| call.replace(call.operand(0)));
            function.erase();
        } else {
            function
                .instructions()
                .into_iter()
                .for_each(|instruction| keep_comparisons(module, instruction));
        }
    }
}

/// The code generator turns `a < n && b < n` into `max(a, b) < n`, but a 64-bit maximum takes
/// twice the instructions of a comparison.
fn keep_comparisons<'c>(module: &Module<'c>, instruction: Value<'c>) {
    if instruction.ty().kind() != TypeKind::Int(1) {
        return;
    }
    let Some((opcode, sides)) = instruction.connective() else {
        return;
    };
    let operation = if opcode == Opcode::And { "and" } else { "or" };
    let [left, right] = sides.map(|index| instruction.operand(index));
    let is_wide =
        |value: Value| value.is(Opcode::ICmp) && value.operand(0).ty().kind() == TypeKind::Int(64);
    if is_wide(left)
        && is_wide(right)
        && left
            .operands()
            .iter()
            .any(|operand| right.operands().contains(operand))
    {
        let (builder, text) = (
            Builder::before(module, instruction),
            format!("{operation}.pred $0, $1, $2;"),
        );
        instruction.replace(builder.pure_assembly(
            &text,
            "=b,b,b",
            instruction.ty(),
            &[left, right],
        ));
    }
}
