//! Binds each math operation to the accuracy level in force, and applies `#[fp_relax]`.
//!
//! The level is that of the nearest `#[fp_accuracy]` around the operation, or else the crate's. It becomes part of
//! the name of a routine, so it survives optimisation, and a back end links that routine later. Division and square root
//! stay instructions at the levels at which they are correctly rounded.
//!
//! The pass reads the markers and debug locations, so it must run before `erase-markers` and before any optimisation.
//!
//! ```text
//! %y = call float @sinf(float %x)    =>    %y = call float @aptus.math.sin.f32.high(float %x)
//! ```

use crate::front::requirements::AttributeScopes;
use crate::ir::intrinsics::call_with_facts;
use crate::ir::libm::math_function;
use crate::options::AccuracyChoice;
use crate::target::MathUse;
use aptus_core::accuracy::{Accuracy, MathFunction, Relaxation};
use aptus_core::marker::Marker;
use aptus_core::symbols;
use aptus_llvm::{Builder, FastMath, Module, Opcode, TypeKind, Value};
use std::collections::HashMap;

/// Returns what the kernel uses. It consumes `scopes`, since it erases instructions that those refer to.
pub(crate) fn bind_math<'c>(
    module: &Module<'c>,
    scopes: AttributeScopes<'c>,
    crate_choice: &AccuracyChoice,
) -> MathUse {
    let math: HashMap<_, _> = (module.functions().into_iter())
        .filter_map(|function| Some((function, math_function(function)?)))
        .collect();
    let relaxes = (scopes.marks.iter()).any(|mark| matches!(mark.marker, Marker::Relax(_)));
    let (mut reached, mut bindings) = (MathUse::new(), Vec::new());
    for &instruction in &scopes.instructions {
        let found = match instruction.opcode() {
            Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FNeg) if relaxes => {
                relax(instruction, &scopes);
                None
            }
            // A constant power becomes products, which keep its flags.
            Some(Opcode::Call)
                if relaxes && instruction.called_intrinsic().as_deref() == Some("llvm.powi") =>
            {
                relax(instruction, &scopes);
                None
            }
            Some(Opcode::FDiv) => match instruction.ty().kind() {
                TypeKind::Float(bits) => Some((MathFunction::Fdiv, bits)),
                _ => None,
            },
            Some(Opcode::Call) => instruction.callee().and_then(|it| math.get(&it).copied()),
            _ => None,
        };
        let Some((function, bits)) = found else {
            continue;
        };
        let level = level_at(instruction, function, &scopes, crate_choice);
        let symbol = symbols::math(function, bits, level);
        // Only the looser levels have anything quicker than the correctly rounded instruction.
        let is_instruction = matches!(function, MathFunction::Fdiv | MathFunction::Sqrt);
        if is_instruction && matches!(level, Accuracy::High | Accuracy::Medium) {
            continue;
        }
        (reached.entry((function, level)))
            .or_insert_with(|| scopes.tracer.user_location(instruction));
        bindings.push((instruction, function, bits, symbol));
    }
    for (instruction, function, bits, symbol) in bindings {
        let arguments = match function {
            MathFunction::Fdiv => instruction.operands(),
            _ => instruction.arguments(),
        };
        if function == MathFunction::Fdiv && bits == 32 && arguments[1].is_constant() {
            // A product with the rounded reciprocal is within 1.5 ULP.
            instruction.add_fast_math(FastMath::RECIPROCAL);
        } else {
            let b = Builder::before(module, instruction);
            instruction.replace(call_with_facts(&b, &symbol, instruction.ty(), &arguments));
        }
    }
    reached
}

/// The nearest choice wins. A function whose callers disagree gets the highest level, which satisfies them all.
fn level_at<'c>(
    instruction: Value<'c>,
    function: MathFunction,
    scopes: &AttributeScopes<'c>,
    crate_choice: &AccuracyChoice,
) -> Accuracy {
    let chosen = scopes.frames(instruction).find_map(|frame| {
        let mut choice = AccuracyChoice::default();
        for mark in scopes.marks_of(frame) {
            if let Marker::Accuracy(level, function) = mark.marker {
                choice.set(level, function);
            }
        }
        (choice.level_of(function)).or(scopes.is_contested(frame).then_some(Accuracy::High))
    });
    chosen
        .or_else(|| crate_choice.level_of(function))
        .unwrap_or(Accuracy::High)
}

fn relax<'c>(instruction: Value<'c>, scopes: &AttributeScopes<'c>) {
    for frame in scopes.frames(instruction) {
        for mark in scopes.marks_of(frame) {
            instruction.add_fast_math(match mark.marker {
                Marker::Relax(Relaxation::Contract) => FastMath::CONTRACT,
                Marker::Relax(Relaxation::Reassociate) => FastMath::REASSOCIATE,
                _ => continue,
            });
        }
        if scopes.is_contested(frame) {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, mark, with_lines};

    use crate::front::requirements::erase_markers;

    #[test]
    fn attributes_apply_only_within_their_function() {
        let low = mark(Marker::Accuracy(Accuracy::Low, None));
        let contract = mark(Marker::Relax(Relaxation::Contract));
        let ir = with_lines(&format!(
            "define void @aptus.kernel(float %x) {{
              %1 = call float @sinf(float %x) ; kernel:10
              %2 = fdiv float %1, %x ; kernel:10
              {low} ; helper:20
              {contract} ; helper:20
              %3 = call float @sinf(float %2) ; helper:21
              %4 = fdiv float %3, %x ; helper:21
              %5 = fadd float %4, %x ; helper:21
              %6 = fadd float %5, %x ; kernel:12
              ret void
            }}"
        ));
        let pass = |ir: &mut Module| {
            bind_math(ir, AttributeScopes::new(ir), &AccuracyChoice::default());
            erase_markers(ir);
        };
        insta::assert_snapshot!(after(&ir, pass), @r"
        define void @aptus.kernel(float %x) {
          %1 = call float @aptus.math.sin.f32.high(float %x)
          %2 = fdiv float %1, %x
          %3 = call float @aptus.math.sin.f32.low(float %2)
          %4 = call float @aptus.math.fdiv.f32.low(float %3, float %x)
          %5 = fadd contract float %4, %x
          %6 = fadd float %5, %x
          ret void
        }
        ");
    }
}
