//! Infers the aspects that code uses, and checks them against `#[device_has]`.

use super::scopes::{Mark, Scopes};
use crate::diagnostic::Diagnostic;
use crate::transform::soft_fp64::Conversion;
use aptus_core::aspect::{Aspect, Aspects};
use aptus_core::marker::Marker;
use aptus_core::requirements::Needed;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Ordering, Type, TypeKind, Value};
use std::collections::HashSet;

/// Each aspect that the code uses or declares, with the first line that does.
///
/// `granted` are the aspects that conditions have found the device to have. A use of one is
/// guarded, or else it is in the variant without that aspect too, and is reported there.
pub(crate) fn infer(
    scopes: &Scopes,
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
    scopes: &Scopes<'c>,
    mark: Mark<'c>,
    user: Value<'c>,
    aspect: Aspect,
) -> Diagnostic {
    let outside = scopes.tracer.trace(mark.call).count().saturating_sub(1);
    let mut frames: Vec<_> = scopes.tracer.trace(user).collect();
    frames.truncate(frames.len().saturating_sub(outside));
    frames.reverse();
    let function = frames
        .first()
        .map(|frame| frame.function())
        .unwrap_or_default();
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
fn used_by(instruction: Value) -> Aspects {
    use Opcode::*;
    let atomic = |ty: Type| match ty.kind() {
        TypeKind::Int(64..) | TypeKind::Float(64..) | TypeKind::Pointer { .. } => {
            Aspects::of(&[Aspect::Atomic64])
        }
        _ => Aspects::NONE,
    };
    let computed = |operands: &[Value]| {
        let types = operands
            .iter()
            .map(|operand| operand.ty())
            .chain([instruction.ty()]);
        types.filter_map(float_aspect).collect()
    };
    match instruction.opcode() {
        Some(
            FAdd | FSub | FMul | FDiv | FRem | FNeg | FCmp | FpExt | FpTrunc | FpToSi | FpToUi
            | SiToFp | UiToFp,
        ) => computed(&[instruction.operand(0)]),
        Some(Load) if instruction.ordering() != Ordering::NotAtomic => atomic(instruction.ty()),
        Some(Store) if instruction.ordering() != Ordering::NotAtomic => {
            atomic(instruction.operand(0).ty())
        }
        Some(AtomicRmw | CmpXchg) => atomic(instruction.operand(1).ty()),
        Some(Call) => match instruction
            .callee()
            .filter(|callee| callee.is_declaration())
        {
            Some(callee) => match Intrinsic::from_symbol(&callee.name()) {
                Some(Intrinsic::F16ToF32 | Intrinsic::F32ToF16) => Aspects::of(&[Aspect::Fp16]),
                Some(Intrinsic::AtomicAddF64) => Aspects::of(&[Aspect::Fp64, Aspect::Atomic64]),
                _ => computed(&instruction.arguments()),
            },
            None => Aspects::NONE,
        },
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
