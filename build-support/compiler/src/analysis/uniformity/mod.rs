//! Divergence analysis: which values and branches differ between work-items.
//!
//! A value is *uniform* if all the work-items of some [`Scope`] have the same, and a branch on any other value is
//! *divergent*. [`shape`] has the lattice of values, [`solver`] the fixed point over the control-flow graph, and
//! [`sub_group`] a finer analysis for the ids that are uniform only within a sub-group.
//!
//! One analysis serves two ends. With the scopes in this file it finds the barriers that only some work-items reach.
//! With scopes of their own, back ends learn from it how to run several work-items side by side.

mod bits;
mod shape;
mod solver;
mod sub_group;
#[cfg(test)]
mod tests;

pub(crate) use shape::{Linear, Shape};
pub(crate) use solver::{Scope, Uniformity};

use super::cfg::{Callee, Cfg, Inst};
use super::provenance::{Provenance, provenances};
use crate::ir::intrinsics::{Variance, properties};
use aptus_core::abi::{Param, ParamKind};
use aptus_core::requirements::Requirements;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{DebugLocation, Module, Opcode};
use sub_group::{Geometry, SubGroupScope};

const BARRIERS: &[Intrinsic] = &[Intrinsic::Barrier];
const EXCHANGES: &[Intrinsic] = &[Intrinsic::Shuffle, Intrinsic::Ballot];

/// Every size of sub-group that a device can have, since a ballot has 64 bits. A kernel that requires another
/// is invalid on every target.
const SUB_GROUP_SIZES: [u32; 7] = [64, 32, 16, 8, 4, 2, 1];

/// A barrier or a sub-group operation that only some of the work-items which must take part in it may reach.
pub(crate) struct Divergence<'c> {
    pub(crate) collective: Intrinsic,
    pub(crate) location: Option<DebugLocation<'c>>,
    /// The branch at which the work-items diverge.
    pub(crate) branch: Option<DebugLocation<'c>>,
}

/// Whether a kernel has anything for [`divergent_collectives`] to check.
pub(crate) fn has_collectives(module: &Module) -> bool {
    (BARRIERS.iter().chain(EXCHANGES))
        .any(|intrinsic| !module.calls_to(&intrinsic.symbol()).is_empty())
}

/// Checks a flattened kernel in canonical form, whose panics are calls to `aptus.panic`.
pub(crate) fn divergent_collectives<'c>(
    module: &'c Module<'c>,
    rank: u8,
    params: &[Param],
    requirements: &Requirements,
) -> Vec<Divergence<'c>> {
    let cfg = Cfg::of_kernel(module);
    let provenances = provenances(&cfg);
    let collective_scope = |group| CollectiveScope {
        group,
        params,
        provenances: &provenances,
    };
    let find = |scope: &dyn Scope, collectives| {
        divergences(&cfg, &Uniformity::new(module, &cfg, scope), collectives)
    };

    let mut found = find(&collective_scope(GroupKind::WorkGroup), BARRIERS);
    let sub_group = collective_scope(GroupKind::SubGroup);
    // Following bits is slow, so it is kept for the kernels that need it.
    if !find(&sub_group, EXCHANGES).is_empty() {
        let is_possible = |&size: &u32| requirements.sub_group_size().is_none_or(|it| it == size);
        let at_size = |size: u32| {
            let geometry = Geometry {
                rank: rank.into(),
                work_group: requirements.work_group_size(),
                sub_group: size.into(),
            };
            find(&SubGroupScope::new(&sub_group, &cfg, geometry), EXCHANGES)
        };
        let mut at_each_size = SUB_GROUP_SIZES.into_iter().filter(is_possible).map(at_size);
        found.extend(at_each_size.find(|it| !it.is_empty()).unwrap_or_default());
    }
    found
}

/// The calls to `collectives` from which some work-items may be absent.
fn divergences<'c>(
    cfg: &Cfg<'c>,
    analysis: &Uniformity,
    collectives: &[Intrinsic],
) -> Vec<Divergence<'c>> {
    let divergence = |inst: &Inst<'c>| {
        let is_called = |&&collective: &&Intrinsic| inst.callee == Callee::Aptus(collective);
        let collective = *collectives.iter().find(is_called)?;
        let block = &cfg.blocks[analysis.divergence_at(cfg, inst.block)?.diverged_at];
        let condition = block.exit.condition().filter(|it| it.inst.is_some());
        Some(Divergence {
            collective,
            location: inst.value.debug_location(),
            branch: (block.basic_block.last_instruction().debug_location())
                .filter(|location| location.line() != 0)
                .or_else(|| condition?.value.debug_location()),
        })
    };
    cfg.insts.iter().filter_map(divergence).collect()
}

/// What is the same for a whole work-group.
pub(crate) fn analyse_work_group<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    params: &[Param],
) -> Uniformity {
    let scope = CollectiveScope {
        group: GroupKind::WorkGroup,
        params,
        provenances: &provenances(cfg),
    };
    Uniformity::new(module, cfg, &scope)
}

#[derive(Clone, Copy, PartialEq)]
enum GroupKind {
    WorkGroup,
    SubGroup,
}

/// The work-items that take part in a collective. Between collectives they need not run in lockstep.
struct CollectiveScope<'a> {
    group: GroupKind,
    params: &'a [Param],
    provenances: &'a [Provenance],
}

impl Scope for CollectiveScope<'_> {
    fn shape_of(&self, inst: &Inst, operands: &[Shape]) -> Option<Shape> {
        let in_sub_group = self.group == GroupKind::SubGroup;
        let uniform = match inst.callee {
            Callee::Aptus(intrinsic) => match properties(intrinsic).variance {
                Variance::Operands => return None,
                Variance::WorkGroup => true,
                Variance::SubGroup => in_sub_group,
                Variance::Axis(_) | Variance::Linear | Variance::Lane | Variance::Unique => false,
                Variance::Exchange => {
                    operands[0].is_uniform() || in_sub_group && operands[1].is_uniform()
                }
            },
            _ if inst.opcode == Opcode::Alloca => false,
            // Memory that can change may do so between two work-items' reads.
            _ if inst.opcode == Opcode::Load => {
                operands[0].is_uniform()
                    && match Provenance::of(inst.operands[0], self.provenances) {
                        Provenance::Constant => true,
                        Provenance::Param(index) => {
                            matches!(self.params[index].kind, ParamKind::Value | ParamKind::Slice)
                        }
                        _ => false,
                    }
            }
            _ => return None,
        };
        Some(match uniform {
            true => Shape::UNIFORM,
            false => Shape::Varying,
        })
    }
}
