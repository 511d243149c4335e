//! Which values and branches differ between work-items.
//!
//! One analysis serves two ends: it finds the barriers that only some work-items reach, and it
//! tells the CPU back end how to run work-items side by side.

mod analysis;
mod flow;
mod order;
mod origin;
mod shape;

pub(crate) use analysis::{Analysis, Scope};
pub(crate) use flow::{Callee, Exit, Flow, NodeId, Operand, Step, StepId, is_hint};
pub(crate) use origin::{LANE_MEMORY, Origin, origins};
pub(crate) use shape::{Linear, Shape, gep_scales};

use crate::llvm::{Block, DebugLocation, Function, LlvmError, Module, Opcode};
use aptus_core::abi::{Param, ParamKind};
use aptus_core::symbols::{Coordinate, Intrinsic};
use std::collections::HashMap;

/// Puts every function in the form that [`Flow`] reads.
pub(crate) fn canonicalise(module: &Module) -> Result<(), LlvmError> {
    let is_reducible = |function: Function| {
        let blocks = function.blocks();
        let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors = |block: &Block| {
            block
                .successors()
                .iter()
                .map(|next| numbers[next])
                .collect()
        };
        blocks.is_empty() || order::is_reducible(&blocks.iter().map(successors).collect::<Vec<_>>())
    };
    // Where loops with several ways in are nested, `fix-irreducible` leaves phis incomplete, so it gets none.
    let mend = match module.functions().into_iter().all(is_reducible) {
        true => "",
        false => "reg2mem,fix-irreducible,mem2reg,instsimplify,",
    };
    module.run_passes(
        &format!("function(lower-switch,{mend}loop-simplify,lcssa)"),
        None,
    )
}

/// A barrier or a sub-group operation that only some of the work-items which meet at it may reach.
pub(crate) struct Divergence<'c> {
    pub(crate) collective: Intrinsic,
    pub(crate) location: Option<DebugLocation<'c>>,
    /// The branch at which the work-items part.
    pub(crate) branch: Option<DebugLocation<'c>>,
}

/// Checks a flattened kernel, whose panics are calls to `aptus.panic`.
pub(crate) fn divergent_collectives<'c>(
    module: &Module<'c>,
    kernel: Function<'c>,
    params: &[Param],
) -> Result<Vec<Divergence<'c>>, LlvmError> {
    let called = |intrinsic: &Intrinsic| {
        let function = module.function(&intrinsic.symbol());
        function.is_some_and(|function| function.value().is_used())
    };
    let meetings = [
        (Party::WorkGroup, &[Intrinsic::Barrier][..]),
        (Party::SubGroup, &[Intrinsic::Shuffle, Intrinsic::Ballot]),
    ];
    if !meetings.iter().flat_map(|meeting| meeting.1).any(called) {
        return Ok(Vec::new());
    }
    let (module, name) = (module.clone(), kernel.name());
    canonicalise(&module)?;
    let flow = Flow::new(module.function(&name).expect("a copy has every function"));
    let origins = origins(&flow);

    let mut divergences = Vec::new();
    for (party, collectives) in meetings {
        let scope = Meeting {
            party,
            params,
            origins: &origins,
        };
        let analysis = Analysis::new(&module, &flow, &scope);
        for step in &flow.steps {
            let Callee::Aptus(collective) = step.callee else {
                continue;
            };
            let absent = analysis.absent(&flow, step.node);
            if let Some(absent) = absent.filter(|_| collectives.contains(&collective)) {
                let node = &flow.nodes[absent.parted_at];
                let condition = node
                    .exit
                    .condition()
                    .filter(|condition| condition.step.is_some());
                divergences.push(Divergence {
                    collective,
                    location: step.value.debug_location(),
                    branch: (node.block.last_instruction().debug_location())
                        .filter(|location| location.line() != 0)
                        .or_else(|| condition?.value.debug_location()),
                });
            }
        }
    }
    Ok(divergences)
}

/// What is the same for a whole work-group.
pub(crate) fn analyse_work_group<'c>(
    module: &Module<'c>,
    flow: &Flow<'c>,
    params: &[Param],
) -> Analysis {
    Analysis::new(
        module,
        flow,
        &Meeting {
            party: Party::WorkGroup,
            params,
            origins: &origins(flow),
        },
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Party {
    WorkGroup,
    SubGroup,
}

/// Work-items that meet at a collective, and otherwise run at their own pace.
struct Meeting<'a> {
    party: Party,
    params: &'a [Param],
    origins: &'a [Origin],
}

impl Scope for Meeting<'_> {
    fn shape_of(&self, step: &Step, operands: &[Shape]) -> Option<Shape> {
        use Intrinsic::*;
        let in_sub_group = self.party == Party::SubGroup;
        let uniform = match step.callee {
            Callee::Aptus(Coordinate(coordinate, _)) => !matches!(
                coordinate,
                self::Coordinate::GlobalId | self::Coordinate::LocalId
            ),
            Callee::Aptus(
                LinearId | LocalLinearId | SubGroupLane | AtomicAddF32 | AtomicAddF64,
            ) => false,
            Callee::Aptus(GroupUniform) => true,
            Callee::Aptus(SubGroupId | Ballot) => in_sub_group,
            Callee::Aptus(Shuffle) => {
                operands[0].is_uniform() || in_sub_group && operands[1].is_uniform()
            }
            _ if step.opcode == Opcode::Alloca => false,
            // Memory that can change may do so between two work-items' reads.
            _ if step.opcode == Opcode::Load => {
                operands[0].is_uniform()
                    && match Origin::of(step.operands[0], self.origins) {
                        Origin::Constant => true,
                        Origin::Param(index) => {
                            matches!(self.params[index].kind, ParamKind::Value | ParamKind::Slice)
                        }
                        _ => false,
                    }
            }
            _ => return None,
        };
        Some(if uniform {
            Shape::UNIFORM
        } else {
            Shape::Varying
        })
    }
}
