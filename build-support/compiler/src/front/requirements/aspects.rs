//! Infers the aspects that code uses, and checks them against `#[device_has]`.
//!
//! Code uses `fp16` or `fp64` if it computes in that type, and `atomic64` if it has an atomic access of 64 bits.
//! Loading, storing or passing a value is no use. `#[uses_aspects]` and `#[device_has]` add the aspects that they list.
//!
//! It reads flattened code whose conditions are answered, so a use in a branch that constants rule out does not count.
//! Each use is checked against the `#[device_has]` of every function that it was inlined through.

use super::scopes::{AttributeScopes, Mark};
use crate::diagnostic::Diagnostic;
use crate::ir::intrinsics::intrinsic_of;
use crate::transform::soft_fp64::Conversion;
use aptus_core::aspect::{Aspect, Aspects};
use aptus_core::marker::Marker;
use aptus_core::requirements::Needed;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Type, TypeKind, Value};
use std::collections::HashSet;

/// Each aspect that the code uses or declares, with the first line that does.
///
/// `granted` are the aspects that conditions have found the device to have. A use of one is not checked here: if no
/// condition guards it, it is also in the variant without that aspect, and is reported there.
pub(crate) fn infer_aspects(
    scopes: &AttributeScopes,
    granted: Aspects,
    emulate_fp64_conversions: bool,
    errors: &mut Vec<Diagnostic>,
) -> Vec<Needed<Aspect>> {
    let computed = (scopes.instructions.iter())
        .map(|&instruction| (instruction, used_by(instruction)))
        .filter(|&(instruction, used)| {
            !(used.is_empty() || emulate_fp64_conversions && Conversion::of(instruction).is_some())
        });
    let marked = scopes.marks.iter().filter_map(|mark| match mark.marker {
        Marker::UsesAspects(aspects) => Some((mark.call, aspects)),
        _ => None,
    });
    let (mut needs, mut needed) = (Vec::new(), Aspects::NONE);
    let mut need = |aspects: Aspects, instruction| {
        for value in aspects.difference(needed).iter() {
            needs.push(Needed {
                value,
                at: scopes.tracer.user_location(instruction),
            });
        }
        needed = needed.union(aspects);
    };
    let (mut checked, mut reported) = (HashSet::new(), HashSet::new());
    for (instruction, used) in computed.chain(marked) {
        need(used, instruction);
        let unguarded = used.difference(granted);
        for frame in scopes.frames(instruction) {
            if !checked.insert((frame, unguarded)) {
                break;
            }
            for &mark in scopes.marks_of(frame) {
                let Marker::DeviceHas(listed) = mark.marker else {
                    continue;
                };
                for aspect in unguarded.difference(listed).iter() {
                    if reported.insert((scopes.tracer.user_location(mark.call), aspect)) {
                        errors.push(unlisted(scopes, mark, instruction, aspect));
                    }
                }
            }
        }
    }
    for mark in &scopes.marks {
        if let Marker::DeviceHas(listed) = mark.marker {
            need(listed, mark.call);
        }
    }
    needs
}

fn unlisted<'c>(
    scopes: &AttributeScopes<'c>,
    mark: Mark<'c>,
    user: Value<'c>,
    aspect: Aspect,
) -> Diagnostic {
    let outside = scopes.tracer.trace(mark.call).count().saturating_sub(1);
    let mut frames: Vec<_> = scopes.tracer.trace(user).collect();
    frames.truncate(frames.len().saturating_sub(outside));
    frames.reverse();
    let function = frames.first().map_or(String::new(), |it| it.function());
    let title =
        format!("`{function}` uses aspect `{aspect}`, which its `#[device_has]` does not list");
    Diagnostic::error(title, scopes.tracer.user_location(mark.call))
        .label(format!("`{aspect}` is not listed"))
        .chain(&frames, &format!("uses `{aspect}`"))
        .help(format!(
            "list `{aspect}`, remove the use, or guard it with `if_device_has!`"
        ))
}

/// The aspects that one instruction needs. Moving a value needs none.
fn used_by<'c>(instruction: Value<'c>) -> Aspects {
    use Opcode::*;
    let atomic = |ty: Type| match ty.kind() {
        TypeKind::Int(64..) | TypeKind::Float(64..) | TypeKind::Pointer { .. } => {
            Aspects::of(&[Aspect::Atomic64])
        }
        _ => Aspects::NONE,
    };
    let computed = |mut values: Vec<Value<'c>>| {
        values.push(instruction);
        values
            .iter()
            .filter_map(|it| float_aspect(it.ty()))
            .collect()
    };
    match instruction.opcode() {
        Some(
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FpExt | FpTrunc | FpToSi | FpToUi
            | SiToFp | UiToFp,
        ) => computed(instruction.operands()),
        Some(Load) if instruction.is_atomic_access() => atomic(instruction.ty()),
        Some(Store) if instruction.is_atomic_access() => atomic(instruction.operand(0).ty()),
        Some(AtomicRmw | CmpXchg) => atomic(instruction.operand(1).ty()),
        Some(Call) if instruction.callee().is_some_and(|it| it.is_declaration()) => {
            match intrinsic_of(instruction) {
                Some(Intrinsic::F16ToF32 | Intrinsic::F32ToF16) => Aspects::of(&[Aspect::Fp16]),
                Some(Intrinsic::AtomicAddF64) => Aspects::of(&[Aspect::Fp64, Aspect::Atomic64]),
                _ => computed(instruction.arguments()),
            }
        }
        _ => Aspects::NONE,
    }
}

fn float_aspect(ty: Type) -> Option<Aspect> {
    match ty.scalar().kind() {
        TypeKind::Float(16) => Some(Aspect::Fp16),
        TypeKind::Float(64) => Some(Aspect::Fp64),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{drawn, mark, with_lines, with_module};

    /// The aspects of `body` with their lines, and the errors.
    fn infer(body: &str, granted: Aspects, emulates: bool) -> (Vec<(Aspect, u32)>, String) {
        let ir = format!("define void @aptus.kernel(ptr %p, double %x) {{\n{body}\nret void\n}}");
        let mut errors = Vec::new();
        let needs = with_module(&with_lines(&ir), |ir| {
            infer_aspects(&AttributeScopes::new(ir), granted, emulates, &mut errors)
        });
        (
            Vec::from_iter(needs.iter().map(|it| (it.value, it.at.line))),
            drawn(errors),
        )
    }

    #[test]
    fn computing_is_a_use_and_moving_is_not() {
        let body = "store double %x, ptr %p ; kernel:12
            %narrow = fptrunc double %x to float ; kernel:13
            %old = atomicrmw add ptr %p, i64 1 monotonic ; helper:21";
        assert_eq!(
            infer(body, Aspects::NONE, false).0,
            [(Aspect::Fp64, 13), (Aspect::Atomic64, 21)]
        );
        assert_eq!(infer(body, Aspects::NONE, true).0, [(Aspect::Atomic64, 21)]);
    }

    #[test]
    fn a_use_that_device_has_does_not_list_is_an_error_unless_it_is_guarded() {
        let nothing = mark(Marker::DeviceHas(Aspects::NONE));
        let body = format!(
            "{nothing} ; kernel:10
            %sum = fadd double %x, %x ; helper:21"
        );
        insta::assert_snapshot!(infer(&body, Aspects::NONE, false).1, @r"
        error: `kernel` uses aspect `fp64`, which its `#[device_has]` does not list
        --> demo.rs:10:1
         |
        note: `kernel` calls `helper`
        --> demo.rs:11:1
        note: `helper` uses `fp64`
        --> demo.rs:21:1
        help: list `fp64`, remove the use, or guard it with `if_device_has!`
        ");
        assert_eq!(infer(&body, Aspects::of(&[Aspect::Fp64]), false).1, "");
    }
}
