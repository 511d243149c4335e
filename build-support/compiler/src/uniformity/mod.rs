//! Which values and branches differ between work-items.
//!
//! One analysis serves two ends: it finds the barriers that only some work-items reach, and it
//! tells the CPU back end how to run work-items side by side.

mod analysis;
mod bits;
mod flow;
mod order;
mod origin;
mod shape;
mod sub_group;

pub(crate) use analysis::{Analysis, Scope};
pub(crate) use flow::{Callee, Exit, Flow, NodeId, Operand, Step, StepId, is_hint};
pub(crate) use origin::{LANE_MEMORY, Origin, origins};
pub(crate) use shape::{Linear, Shape, gep_scales};

use super::analyse::Header;
use aptus_core::abi::{Param, ParamKind};
use aptus_core::requirements::Requirements;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Block, DebugLocation, Function, LlvmError, Module, Opcode};
use std::collections::HashMap;
use sub_group::{Geometry, SubGroupScope};

const BARRIERS: &[Intrinsic] = &[Intrinsic::Barrier];
const EXCHANGES: &[Intrinsic] = &[Intrinsic::Shuffle, Intrinsic::Ballot];

/// Every size that a device can have, since a ballot has 64 bits. A kernel that requires another
/// is invalid on every target.
const SUB_GROUP_SIZES: [u32; 7] = [64, 32, 16, 8, 4, 2, 1];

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
    header: &Header,
    requirements: &Requirements,
) -> Result<Vec<Divergence<'c>>, LlvmError> {
    let called = |intrinsic: &Intrinsic| {
        let function = module.function(&intrinsic.symbol());
        function.is_some_and(|function| function.value().is_used())
    };
    if !BARRIERS.iter().chain(EXCHANGES).any(called) {
        return Ok(Vec::new());
    }
    let (module, name) = (module.clone(), kernel.name());
    canonicalise(&module)?;
    let flow = Flow::new(module.function(&name).expect("a copy has every function"));
    let origins = origins(&flow);
    let meeting = |party| Meeting {
        party,
        params: &header.params,
        origins: &origins,
    };
    let find = |scope: &dyn Scope, collectives| {
        divergences(&flow, &Analysis::new(&module, &flow, scope), collectives)
    };

    let mut found = find(&meeting(Party::WorkGroup), BARRIERS);
    let sub_group = meeting(Party::SubGroup);
    // Following bits is slow, so it is kept for the kernels that need it.
    if !find(&sub_group, EXCHANGES).is_empty() {
        let is_possible = |&size: &u32| requirements.sub_group_size().is_none_or(|it| it == size);
        let at_size = |size: u32| {
            let geometry = Geometry {
                rank: header.rank.into(),
                work_group: requirements.work_group_size(),
                sub_group: size.into(),
            };
            find(&SubGroupScope::new(&sub_group, &flow, geometry), EXCHANGES)
        };
        let mut at_each_size = SUB_GROUP_SIZES.into_iter().filter(is_possible).map(at_size);
        found.extend(at_each_size.find(|it| !it.is_empty()).unwrap_or_default());
    }
    Ok(found)
}

/// The calls to `collectives` from which some work-items may be absent.
fn divergences<'c>(
    flow: &Flow<'c>,
    analysis: &Analysis,
    collectives: &[Intrinsic],
) -> Vec<Divergence<'c>> {
    let divergence = |step: &Step<'c>| {
        let is_called = |&&collective: &&Intrinsic| step.callee == Callee::Aptus(collective);
        let collective = *collectives.iter().find(is_called)?;
        let node = &flow.nodes[analysis.absent(flow, step.node)?.parted_at];
        let condition = node
            .exit
            .condition()
            .filter(|condition| condition.step.is_some());
        Some(Divergence {
            collective,
            location: step.value.debug_location(),
            branch: (node.block.last_instruction().debug_location())
                .filter(|location| location.line() != 0)
                .or_else(|| condition?.value.debug_location()),
        })
    };
    flow.steps.iter().filter_map(divergence).collect()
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
