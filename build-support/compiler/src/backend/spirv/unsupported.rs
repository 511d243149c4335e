//! Says in Rust's words what the back end cannot translate.

use crate::error::Error;
use crate::ir::describe;
use aptus_llvm::{Opcode, TypeKind, Value};

/// `value` is an instruction or a constant that no pass has a translation for.
pub(super) fn unsupported(value: Value) -> Error {
    use Opcode::*;
    let subject = match value.operation() {
        Some(Store | ICmp | FCmp) => value.operand(0),
        _ => value,
    };
    let of = describe(subject.ty());
    let what = match value.operation() {
        Some(Call) => match value.called_intrinsic() {
            Some(name) => format!("the intrinsic `{}`", name.trim_start_matches("llvm.")),
            None => "a call that could not be inlined".to_owned(),
        },
        Some(Load) => format!("a read of {of}"),
        Some(Store) => format!("a write of {of}"),
        Some(AtomicRmw | CmpXchg) => format!("an atomic update of {of}"),
        Some(ICmp | FCmp) => format!("a comparison of {of}"),
        Some(Alloca) => "a variable whose size is not constant".to_owned(),
        Some(opcode) if opcode.is_cast() => {
            let from = describe(value.operand(0).ty());
            format!("a conversion of {from} to {of}")
        }
        _ if subject.ty().kind() == TypeKind::Void => "a jump of an unusual kind".to_owned(),
        _ if value.is_constant() => format!("a constant that is {of}"),
        _ => format!("an operation on {of}"),
    };
    Error::Unsupported(format!("has {what}, which cannot be translated to SPIR-V"))
}
