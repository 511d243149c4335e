//! The analysis `plan-gangs` chooses how many work-items of each phase run side by side, and which versions it gets.
//!
//! It needs prepared phases, and changes no IR. It prices a trial version of one pack, and from that chooses between
//! one work-item at a time and a gang of up to eight packs. The choice affects only speed, with one exception: a phase
//! with sub-group operations always gets packs of the sub-group's size, and is an error if it cannot be vectorised.
//!
//! ```text
//! y[i] = a * x[i]  with AVX2     =>   fast: 2 packs of 8 lanes; general: 1 partial pack
//! a compare-and-swap loop        =>   general: 1 lane, and the reason why
//! ```

mod access_pattern;
mod cost;
mod loop_sum;
mod speculate;
#[cfg(test)]
mod tests;
mod version;
mod window;

pub(super) use access_pattern::{AccessPattern, access_pattern};
pub(super) use loop_sum::LoopSum;
pub(super) use speculate::{Assumption, is_one_range, only_feeds_check, speculate};
pub(super) use version::{Gang, GangKind, Version};
pub(super) use window::Window;

use super::phase::AnalysedPhase;
use super::prepare::Tiling;
use crate::analysis::cfg::{Callee, Inst, Operand};
use crate::error::{Error, Result};
use crate::ir::describe;
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Type, TypeKind};
use cost::Costs;

/// Limits on the instructions of one version, which keep a build short.
const MOST_SIZE: usize = 30_000;
const MOST_INTERLEAVED_SIZE: usize = 1_200;
const MOST_UNROLLED_SIZE: usize = 1_500;
/// A gang's arrays should stay in the second-level cache.
const MOST_PRIVATE_BYTES: u64 = 256 << 10;

pub(super) struct GangPlan {
    /// The version for full gangs whose speculation holds, where it pays to have one.
    pub(super) fast: Option<Version>,
    /// The version for all other work-items.
    pub(super) general: Version,
    /// Whether each gang of a work-group gets code of its own, in which local ids are constants.
    pub(super) is_unrolled: bool,
    /// Why work-items run one at a time, if they do.
    pub(super) not_vectorised: Option<String>,
    /// Whether they do so and have loops of their own.
    pub(super) has_scalar_loops: bool,
}

impl GangPlan {
    pub(super) fn new(phase: &AnalysedPhase, fast: Option<Gang>, general: Gang) -> Self {
        Self {
            fast: fast.map(|gang| Version::new(phase, gang)),
            general: Version::new(phase, general),
            is_unrolled: false,
            not_vectorised: None,
            has_scalar_loops: false,
        }
    }

    fn scalar(phase: &AnalysedPhase, reason: String) -> Self {
        Self {
            not_vectorised: Some(reason),
            has_scalar_loops: phase.cfg.has_loops(),
            ..Self::new(phase, None, Gang::SCALAR)
        }
    }

    /// The most work-items that run at once.
    pub(super) fn lanes(&self) -> u32 {
        self.fast.as_ref().unwrap_or(&self.general).gang.lanes()
    }
}

pub(super) fn plan_gangs(phases: &[AnalysedPhase]) -> Result<Vec<GangPlan>> {
    phases.iter().map(plan).collect()
}

fn plan(phase: &AnalysedPhase) -> Result<GangPlan> {
    use Intrinsic::{Ballot, Shuffle, SubGroupLane};
    let (cfg, kernel) = (&phase.cfg, phase.kernel);
    let needs_lanes = cfg.calls(|it| matches!(it, Shuffle | Ballot | SubGroupLane));
    if let Some(ty) = cfg.insts.iter().find_map(composite_type) {
        let reason = format!("holds {}, which cannot be split into scalars", describe(ty));
        return match needs_lanes {
            true => Err(Error::Unsupported(format!("uses sub-groups and {reason}"))),
            false => Ok(GangPlan::scalar(phase, format!("it {reason}"))),
        };
    }
    let sub_group_size = phase.prepared.sub_group_size.filter(|_| needs_lanes);
    let width = sub_group_size.unwrap_or_else(|| pack_width(phase));
    let trial = Version::new(phase, Gang::speculative(width, 1));
    let costs = Costs::of(phase, &trial);
    if !needs_lanes && let Some(reason) = reason_against(phase, &costs, width) {
        return Ok(GangPlan::scalar(phase, reason));
    }

    let packs = pack_count(phase, &trial, &costs);
    let speculates = (0..cfg.insts.len()).any(|id| trial.uniformity.is_speculated(id));
    let has_masks = phase.isa.narrowest_masked.is_some();
    let is_modern = phase.isa.name != CpuIsa::Sse2;
    let (fast, partial) = (
        |packs| Some(Gang::speculative(width, packs)),
        Gang::partial(width),
    );
    let mut is_unrolled = false;
    let (fast, general) = match kernel.group_items().filter(|items| items % width == 0) {
        _ if !kernel.uses_work_group => match has_masks {
            // A second version of so long a kernel would gain too little for its build time.
            true if !speculates && packs == 1 && costs.size > 100 => (None, partial),
            true => (fast(packs), partial),
            // A few work-items are better run singly than with masks in software.
            false => (fast(packs), Gang::SCALAR),
        },
        None if has_masks && costs.size <= MOST_INTERLEAVED_SIZE => (fast(packs.min(4)), partial),
        None => (None, partial),
        // Whole gangs cover the work-group, so none needs a mask for its last lanes.
        Some(items) => {
            let packs = packs.min(1 << (items / width).trailing_zeros());
            let is_short = costs.size * (items / width) as usize <= MOST_UNROLLED_SIZE;
            is_unrolled = is_modern && is_short && compares_local_id(phase);
            match is_modern && speculates && !is_unrolled {
                true => (fast(packs), Gang::full(width, 1)),
                false => (None, Gang::full(width, packs)),
            }
        }
    };
    Ok(GangPlan {
        is_unrolled,
        ..GangPlan::new(phase, fast, general)
    })
}

/// A register's width, or less if that keeps a pack within a row of its work-group, and so in adjacent memory.
fn pack_width(phase: &AnalysedPhase) -> u32 {
    let (native, size) = (phase.isa.width, phase.kernel.work_group_size);
    let size = size.filter(|_| phase.prepared.tiling == Tiling::Group);
    let within_row = size.map(|size| 1 << size.axes()[0].trailing_zeros().min(native.ilog2()));
    within_row.filter(|&width| width >= 4).unwrap_or(native)
}

/// Whether some comparison follows from the local id alone, as those of a tree reduction do.
fn compares_local_id(phase: &AnalysedPhase) -> bool {
    // For each instruction so far, whether it is a constant once the local id is.
    let mut folds: Vec<bool> = Vec::new();
    phase.cfg.insts.iter().any(|inst| {
        let is_known = |it: &Operand| it.inst.map_or(it.value.is_constant(), |id| folds[id]);
        let is_folded = match inst.callee {
            Callee::Aptus(intrinsic) => intrinsic == Intrinsic::LocalLinearId,
            _ if matches!(inst.opcode, Opcode::Phi | Opcode::Load | Opcode::Call) => false,
            _ => inst.operands.iter().all(is_known),
        };
        folds.push(is_folded);
        is_folded && inst.opcode == Opcode::ICmp
    })
}

/// A vector, array or struct that an instruction makes or takes. A lane cannot hold one.
fn composite_type<'c>(inst: &Inst<'c>) -> Option<Type<'c>> {
    use {Opcode::*, TypeKind::*};
    let taken = match inst.opcode {
        // Its pair is only ever taken apart, so lanes hold just the old value.
        CmpXchg => return None,
        Store | ExtractElement | BitCast | Call => inst.operands.first(),
        _ => None,
    };
    let types = [Some(inst.value.ty()), taken.map(|it| it.value.ty())];
    (types.into_iter().flatten()).find(|ty| matches!(ty.kind(), Vector(..) | Array(..) | Struct))
}

/// Why one work-item at a time is better, if it is.
fn reason_against(phase: &AnalysedPhase, costs: &Costs, width: u32) -> Option<String> {
    let (cfg, private, size) = (&phase.cfg, phase.prepared.private.bytes, costs.size);
    let in_loop = |inst: &Inst| cfg.blocks[inst.block].loop_header.is_some();
    let is_retried = |inst: &Inst| inst.opcode == Opcode::CmpXchg && in_loop(inst);
    // The baseline is for processors that few still use, so only a clear gain is worth the longer build.
    let (least_gain, most_size) = match phase.isa.name {
        CpuIsa::Sse2 => (2.0, MOST_INTERLEAVED_SIZE / 2),
        _ => (1.2, MOST_SIZE),
    };
    Some(if cfg.insts.iter().any(is_retried) {
        "it has a compare-and-swap loop, in which lanes would undo each other's work".into()
    } else if private * u64::from(width) > MOST_PRIVATE_BYTES {
        format!("its arrays take {private} bytes for each work-item")
    } else if size > most_size {
        format!("it would take about {size} instructions, and the limit is {most_size}")
    } else if costs.gain < least_gain && size > 4 {
        "most of its work, such as gathers, atomics or wide integers, has no fast vector form"
            .into()
    } else {
        return None;
    })
}

/// Several packs in flight hide the latency of each, as long as their values nearly fit the registers.
fn pack_count(phase: &AnalysedPhase, trial: &Version, costs: &Costs) -> u32 {
    let (cfg, isa, uniformity) = (&phase.cfg, phase.isa, &trial.uniformity);
    let (has_loops, in_group) = (cfg.has_loops(), phase.kernel.uses_work_group);
    let diverges = cfg.blocks.iter().any(|it| uniformity.is_divergent(it.exit));
    // A tiled kernel loads many values that a whole pack shares, and further packs can often share them too.
    let loads = (0..cfg.insts.len()).filter(|&id| cfg.insts[id].opcode == Opcode::Load);
    let shared_loads = loads.filter(|&id| uniformity.inst_shape(id).is_per_pack());
    let is_tiled = in_group && shared_loads.count() >= 8 && !diverges;
    let is_long_chain = !has_loops && costs.size > 30 && !is_tiled;
    let useful = match has_loops {
        true if costs.scalarised_share > 0.5 => 2,
        false if costs.scalarised_share > 0.5 => 1,
        _ if is_tiled => 8,
        // Neighbours in a work-group tend to share cache lines, which one iteration should use up.
        true if in_group => 8,
        false if !in_group && !is_long_chain => 2,
        _ => 4,
    };
    let private = (phase.prepared.private.bytes * u64::from(trial.gang.width)).max(1);
    let limits = [
        useful,
        isa.most_packs,
        // In a long straight run, a spill costs less than waiting on one chain.
        isa.registers * if is_long_chain { 6 } else { 3 } / 2 / costs.pressure,
        (MOST_INTERLEAVED_SIZE / costs.size.max(1)) as u32,
        (MOST_PRIVATE_BYTES / 8 / private) as u32,
    ];
    1 << limits.into_iter().fold(u32::MAX, u32::min).max(1).ilog2()
}
