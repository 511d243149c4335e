//! Checks that optimisation keeps what work-items share, when `APTUS_VERIFY_IR` is set.
//!
//! LLVM's passes are made for one thread, and some of what they do is right for that and ruinous for many. No result shows
//! such a fault, and the time may show it only in kernels that no benchmark has. So two promises are checked:
//!
//! - An instruction around which every loop was uniform does not end up in a divergent loop.
//! - A load or store whose address was uniform keeps a uniform address.
//!
//! Each instruction gets a number as metadata, which its copies inherit. One that a pass replaces is not followed.

use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst, canonicalise};
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use crate::error::{Error, Result};
use crate::ir::intrinsics::{Variance, properties};
use crate::pipeline::Pipeline;
use aptus_llvm::{Module, Opcode, Value};
use std::collections::HashSet;
use std::ops::RangeInclusive;

const NUMBER: &str = "aptus.number";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Promise {
    UniformLoops,
    UniformAddress,
}

/// Runs `passes`, and fails if they break a promise. A kernel that still has calls is not checked, nor one whose
/// inline assembly can jump: neither has a graph to analyse.
pub(crate) fn verify_uniformity<'c>(
    pipeline: &Pipeline,
    module: &mut Module<'c>,
    passes: impl FnOnce(&mut Module<'c>) -> Result<()>,
) -> Result<()> {
    let jumps = |it: &Value| it.is(Opcode::CallBr);
    if module.definitions().len() > 1 || module.instructions().iter().any(jumps) {
        return passes(module);
    }
    let context = module.context();
    for (instruction, number) in module.instructions().into_iter().zip(0u32..) {
        let number = context.int(32).constant(number).as_metadata();
        instruction.set_metadata(NUMBER, context.metadata_node(&[number]));
    }
    let mut promised = HashSet::new();
    survey(module, |inst, promise, holds| {
        promised.extend(
            number_of(inst)
                .filter(|_| holds)
                .map(|number| (number, promise)),
        );
    })?;
    passes(module)?;
    let mut broken = None;
    survey(module, |inst, promise, holds| {
        if !holds && number_of(inst).is_some_and(|number| promised.contains(&(number, promise))) {
            broken.get_or_insert_with(|| match promise {
                Promise::UniformLoops => format!("a loop around `{:?}` divergent", inst.value),
                Promise::UniformAddress => format!("the address of `{:?}` vary", inst.value),
            });
        }
    })?;
    (module.instructions().into_iter()).for_each(|it| it.remove_metadata(NUMBER));
    broken.map_or(Ok(()), |what| {
        Err(Error::Failed(format!(
            "in `{}`, optimisation has made {what}",
            pipeline.kernel()
        )))
    })
}

fn number_of(inst: &Inst) -> Option<u64> {
    inst.value.metadata_numbers(NUMBER).first().copied()
}

/// Tells `visit` whether each promise holds of each instruction.
fn survey(module: &Module, mut visit: impl FnMut(&Inst, Promise, bool)) -> Result<()> {
    let module = &mut module.clone();
    canonicalise(module)?;
    let cfg = Cfg::of_kernel(module);
    let uniformity = Uniformity::new(module, &cfg, &Lockstep);
    // A work-item that is bound to panic ends the launch, so it may leave when it likes.
    let leaves = |blocks: &RangeInclusive<BlockId>, exit: Exit| {
        let mut outside = exit
            .successors()
            .into_iter()
            .filter(|it| !blocks.contains(it));
        uniformity.is_divergent(exit) && outside.any(|it| cfg.blocks[it].can_finish)
    };
    let divergent =
        (cfg.loops()).filter(|blocks| blocks.clone().any(|it| leaves(blocks, cfg.blocks[it].exit)));
    let divergent = HashSet::<_>::from_iter(divergent.flatten());
    for inst in &cfg.insts {
        visit(
            inst,
            Promise::UniformLoops,
            !divergent.contains(&inst.block),
        );
        if let Some(index) = inst.address_index() {
            visit(
                inst,
                Promise::UniformAddress,
                uniformity.shape(inst.operands[index]).is_uniform(),
            );
        }
    }
    Ok(())
}

/// Work-items of one group that run side by side, and so read one value from one address.
struct Lockstep;

impl Scope for Lockstep {
    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        let varies = match inst.callee {
            Callee::Aptus(intrinsic) => !matches!(
                properties(intrinsic).variance,
                Variance::Operands | Variance::WorkGroup
            ),
            _ => inst.opcode == Opcode::Alloca,
        };
        varies.then_some(Shape::Varying)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Params;
    use crate::testing::{pipeline, with_module};
    use crate::transform::optimise::optimise_functions;

    /// A `for` loop over shared marks, which ends with `if mark < least { least = mark }`.
    const LEAST: &str = "define float @aptus.kernel(ptr %marks, i64 %n) {
        entry:
          %id = call i64 @aptus.global_id.0()
          %mine = uitofp i64 %id to float
          br label %loop
        loop:
          %k = phi i64 [ 0, %entry ], [ %next, %body ], [ %next, %then ]
          %least = phi float [ %mine, %entry ], [ %least, %body ], [ %mark, %then ]
          %more = icmp ult i64 %k, %n
          br i1 %more, label %body, label %exit
        body:
          %next = add i64 %k, 1
          %address = getelementptr float, ptr %marks, i64 %k
          %mark = load float, ptr %address
          %is_less = fcmp olt float %mark, %least
          br i1 %is_less, label %then, label %loop
        then:
          br label %loop
        exit:
          ret float %least
        }";

    #[test]
    fn a_loop_that_llvm_splits_in_two_is_caught() {
        let split = |ir: &mut Module| Ok(ir.run_passes("function(loop-simplify)", None)?);
        let error = with_module(LEAST, |ir| verify_uniformity(&pipeline(), ir, split)).unwrap_err();
        assert!(error.to_string().contains("divergent"), "{error}");
    }

    #[test]
    fn the_shared_optimiser_keeps_that_loop_uniform() {
        with_module(LEAST, |ir| {
            verify_uniformity(&pipeline(), ir, |ir| {
                optimise_functions(&pipeline(), ir, Params::NONE)
            })
        })
        .unwrap();
    }
}
