//! Binds each math operation to the accuracy level in force, and applies `#[fp_relax]`.

use crate::front::requirements::Scopes;
use crate::ir::intrinsics::declare_facts;
use crate::ir::libm::math_function;
use crate::options::AccuracyChoice;
use crate::target::MathUse;
use aptus_core::accuracy::{Accuracy, MathFunction, Relaxation};
use aptus_core::marker::Marker;
use aptus_core::symbols;
use aptus_llvm::{Builder, FastMath, Module, Opcode, TypeKind, Value};
use std::collections::HashMap;

/// The instructions of `scopes` are stale afterwards.
pub(crate) fn bind_math<'c>(
    module: &Module<'c>,
    scopes: &Scopes<'c>,
    crate_choice: &AccuracyChoice,
) -> MathUse {
    let math: HashMap<_, _> = (module.functions().into_iter())
        .filter_map(|function| Some((function, math_function(function)?)))
        .collect();
    let relaxes = (scopes.marks.iter()).any(|mark| matches!(mark.marker, Marker::Relax(_)));
    let (mut reached, mut bindings) = (MathUse::new(), Vec::new());
    for &instruction in &scopes.instructions {
        let (function, bits) = match (instruction.opcode(), instruction.ty()) {
            (Some(Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FNeg), _) if relaxes => {
                relax(instruction, scopes);
                continue;
            }
            (Some(Opcode::FDiv), ty) => match ty.kind() {
                TypeKind::Float(bits) => (MathFunction::Fdiv, bits),
                _ => continue,
            },
            (Some(Opcode::Call), _) => {
                match instruction.callee().and_then(|callee| math.get(&callee)) {
                    Some(&found) => found,
                    None => continue,
                }
            }
            _ => continue,
        };
        let level = level_at(instruction, function, scopes, crate_choice);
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
            let call = Builder::before(module, instruction).call_named(
                &symbol,
                instruction.ty(),
                &arguments,
            );
            call.callee().map(declare_facts);
            instruction.replace(call);
        }
    }
    reached
}

/// The nearest choice wins.
fn level_at<'c>(
    instruction: Value<'c>,
    function: MathFunction,
    scopes: &Scopes<'c>,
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

fn relax<'c>(instruction: Value<'c>, scopes: &Scopes<'c>) {
    for frame in scopes.frames(instruction) {
        for mark in scopes.marks_of(frame) {
            match mark.marker {
                Marker::Relax(Relaxation::Contract) => {
                    instruction.add_fast_math(FastMath::CONTRACT)
                }
                Marker::Relax(Relaxation::Reassociate) => {
                    instruction.add_fast_math(FastMath::REASSOCIATE)
                }
                _ => {}
            }
        }
        if scopes.is_contested(frame) {
            break;
        }
    }
}
