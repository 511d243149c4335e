//! Chooses how many work-items of a phase run side by side.

use super::Source;
use super::cost::{Costs, costs};
use super::gang::{Form, Gang};
use super::prepare::Tiling;
use crate::analysis::cfg::{Callee, Exit, Inst};
use crate::error::Error;
use crate::ir::describe;
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Type, TypeKind};

/// Limits on the instructions of one form, which keep a build short.
const MOST_SIZE: usize = 30_000;
const MOST_INTERLEAVED_SIZE: usize = 1_200;
const MOST_UNROLLED_SIZE: usize = 1_500;
/// A gang's arrays should stay in the second-level cache.
const MOST_PRIVATE_BYTES: u64 = 256 << 10;

pub(super) struct Plan {
    /// For gangs that are full and guess right, where it pays to have a form for them.
    pub(super) fast: Option<Form>,
    pub(super) general: Form,
    /// Whether each gang of a work-group gets code of its own, in which local ids are constants.
    pub(super) unrolled: bool,
    pub(super) not_vectorised: Option<String>,
}

impl Plan {
    pub(super) fn lanes(&self) -> u32 {
        self.fast.as_ref().unwrap_or(&self.general).gang.lanes()
    }

    fn of(fast: Option<Form>, general: Form) -> Self {
        Self {
            fast,
            general,
            unrolled: false,
            not_vectorised: None,
        }
    }
}

pub(super) fn choose(source: &Source) -> Result<Plan, Error> {
    let scalar = |reason| Plan {
        not_vectorised: Some(reason),
        ..Plan::of(None, Form::new(source, Gang::SCALAR))
    };
    let needs_lanes = source.cfg.calls(|intrinsic| {
        matches!(
            intrinsic,
            Intrinsic::Shuffle | Intrinsic::Ballot | Intrinsic::SubGroupLane
        )
    });
    if let Some(ty) = composite_type(source) {
        let reason = format!("holds {}, which cannot be split into scalars", describe(ty));
        return match needs_lanes {
            true => Err(Error::Unsupported(format!("uses sub-groups and {reason}"))),
            false => Ok(scalar(format!("it {reason}"))),
        };
    }
    let width = source
        .prepared
        .sub_group_size
        .filter(|_| needs_lanes)
        .unwrap_or_else(|| width(source));
    let form = |packs, partial, guesses| {
        Form::new(
            source,
            Gang {
                width,
                packs,
                partial,
                guesses,
            },
        )
    };
    let probe = form(1, false, true);
    let costs = costs(source, &probe);
    if !needs_lanes && let Some(reason) = reason_against(source, &costs, width) {
        return Ok(scalar(reason));
    }
    let (packs, has_masks) = (
        packs(source, &probe, &costs),
        source.isa.masked_from.is_some(),
    );
    let guesses = (0..source.cfg.insts.len()).any(|id| probe.analysis.is_speculated(id));

    if !source.kernel.uses_work_group {
        return Ok(match has_masks {
            true if !guesses && packs == 1 && costs.size > 100 => {
                Plan::of(None, form(1, true, false))
            }
            true => Plan::of(Some(form(packs, false, true)), form(1, true, false)),
            // A few work-items are better run singly than with masks in software.
            false => Plan::of(
                Some(form(packs, false, true)),
                Form::new(source, Gang::SCALAR),
            ),
        });
    }
    let Some(all_packs) = source
        .kernel
        .group_items()
        .filter(|items| items % width == 0)
        .map(|items| items / width)
    else {
        let fast = (has_masks && costs.size <= MOST_INTERLEAVED_SIZE)
            .then(|| form(packs.min(4), false, true));
        return Ok(Plan::of(fast, form(1, true, false)));
    };
    let packs = packs.min(1 << all_packs.trailing_zeros());
    let is_modern = source.isa.name != CpuIsa::Sse2;
    Ok(
        if is_modern
            && costs.size * all_packs as usize <= MOST_UNROLLED_SIZE
            && decides_by_local_id(source)
        {
            Plan {
                unrolled: true,
                ..Plan::of(None, form(packs, false, false))
            }
        } else if is_modern && guesses {
            Plan::of(Some(form(packs, false, true)), form(1, false, false))
        } else {
            Plan::of(None, form(packs, false, false))
        },
    )
}

fn width(source: &Source) -> u32 {
    let native = source.isa.width;
    let row = source
        .kernel
        .work_group_size
        .filter(|_| source.prepared.tiling == Tiling::Group);
    // A pack that stays within a row reads and writes adjacent memory.
    let within_row = row.map(|size| 1 << size.axes()[0].trailing_zeros().min(native.ilog2()));
    within_row.filter(|&width| width >= 4).unwrap_or(native)
}

/// Whether some comparison follows from the local id alone, as those of a tree reduction do.
fn decides_by_local_id(source: &Source) -> bool {
    let mut is_fixed: Vec<bool> = Vec::new();
    source.cfg.insts.iter().any(|inst| {
        let fixed = match inst.callee {
            Callee::Aptus(intrinsic) => intrinsic == Intrinsic::LocalLinearId,
            _ if matches!(inst.opcode, Opcode::Phi | Opcode::Load | Opcode::Call) => false,
            _ => (inst.operands.iter()).all(|operand| {
                operand
                    .inst
                    .map_or(operand.value.is_constant(), |id| is_fixed[id])
            }),
        };
        is_fixed.push(fixed);
        fixed && inst.opcode == Opcode::ICmp
    })
}

fn composite_type<'c>(source: &Source<'_, 'c>) -> Option<Type<'c>> {
    let is_composite = |ty: &Type| {
        matches!(
            ty.kind(),
            TypeKind::Vector(..) | TypeKind::Array(..) | TypeKind::Struct
        )
    };
    source.cfg.insts.iter().find_map(|inst| match inst.opcode {
        Opcode::CmpXchg => None,
        Opcode::Store | Opcode::ExtractElement | Opcode::BitCast | Opcode::Call
            if !inst.operands.is_empty() =>
        {
            [inst.value.ty(), inst.operands[0].value.ty()]
                .into_iter()
                .find(is_composite)
        }
        _ => Some(inst.value.ty()).filter(is_composite),
    })
}

/// Why one work-item at a time is better.
fn reason_against(source: &Source, costs: &Costs, width: u32) -> Option<String> {
    let (cfg, private) = (&source.cfg, source.prepared.private.bytes);
    let in_loop = |block: usize| cfg.blocks[block].loop_header.is_some();
    // The baseline is for processors that few still use, so only a clear gain is worth the longer build.
    let (least_gain, most_size) = match source.isa.name {
        CpuIsa::Sse2 => (2.0, MOST_INTERLEAVED_SIZE / 2),
        _ => (1.2, MOST_SIZE),
    };
    if cfg
        .insts
        .iter()
        .any(|inst| inst.opcode == Opcode::CmpXchg && in_loop(inst.block))
    {
        Some(
            "it has a compare-and-swap loop, in which lanes would undo each other's work"
                .to_owned(),
        )
    } else if private * u64::from(width) > MOST_PRIVATE_BYTES {
        Some(format!(
            "its arrays take {private} bytes for each work-item"
        ))
    } else if costs.size > most_size {
        Some(format!(
            "it would take about {} instructions, and the limit is {most_size}",
            costs.size
        ))
    } else if costs.gain < least_gain && costs.size > 4 {
        Some(
            "most of its work, such as gathers, atomics or wide integers, has no fast vector form"
                .to_owned(),
        )
    } else {
        None
    }
}

/// Whether packs load single values from local memory, as the rows of a tile do.
fn shares_loads(source: &Source, probe: &Form) -> bool {
    let is_single = |&(id, inst): &(usize, &Inst)| {
        inst.opcode == Opcode::Load && probe.analysis.inst_shape(id).is_per_pack()
    };
    source.kernel.uses_work_group
        && source
            .cfg
            .insts
            .iter()
            .enumerate()
            .filter(is_single)
            .count()
            >= 8
}

/// Several packs in flight hide the latency of each, as long as their values nearly fit the registers.
fn packs(source: &Source, probe: &Form, costs: &Costs) -> u32 {
    let (cfg, isa) = (&source.cfg, source.isa);
    let branches = cfg.blocks.iter().any(|block| {
        matches!(block.exit, Exit::Branch { .. }) && probe.analysis.is_divergent(block.exit)
    });
    let is_tile = shares_loads(source, probe) && !branches;
    let is_long_chain = !cfg.has_loops() && costs.size > 30 && !is_tile;
    let useful = match cfg.has_loops() {
        true if costs.gathering > 0.5 => 2,
        false if costs.gathering > 0.5 => 1,
        _ if is_tile => 8,
        // Neighbours in a work-group tend to share cache lines, which one turn of a loop should use up.
        true if source.kernel.uses_work_group => 8,
        false if !source.kernel.uses_work_group && !is_long_chain => 2,
        _ => 4,
    };
    let private = (source.prepared.private.bytes * u64::from(probe.gang.width)).max(1);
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
