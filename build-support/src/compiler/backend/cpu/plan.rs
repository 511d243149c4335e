//! Chooses how many work-items run side by side.

use super::Source;
use super::gang::{Form, Gang, runs_lane_by_lane};
use super::prepare::Tiling;
use crate::compiler::backend::BackendError;
use crate::compiler::uniformity::{Callee, Shape, StepId};
use crate::llvm::{Opcode, Type, TypeKind};
use aptus_core::symbols::Intrinsic;

/// Limits on the vector instructions of one form of a kernel, which keep its build short.
const MOST_STEPS: usize = 20_000;
const MOST_INTERLEAVED_STEPS: usize = 1_600;
const MOST_WHOLE_GROUP_STEPS: usize = 10_000;
/// A gang's arrays should stay in the second-level cache.
const MOST_PRIVATE_BYTES: u64 = 256 << 10;

pub(super) struct Plan {
    /// For full gangs, where it pays to have a form for them.
    pub(super) fast: Option<Form>,
    pub(super) general: Form,
    pub(super) not_vectorised: Option<String>,
}

impl Plan {
    pub(super) fn lanes(&self) -> u32 {
        self.fast.as_ref().unwrap_or(&self.general).gang.lanes()
    }
}

pub(super) fn choose(source: &Source) -> Result<Plan, BackendError> {
    let (isa, steps) = (source.isa, source.flow.steps.len());
    let form = |gang| Form::new(source, gang);
    let scalar = |reason| Plan {
        fast: None,
        general: form(Gang::SCALAR),
        not_vectorised: Some(reason),
    };
    let needs_lanes = source.prepared.sub_group_size.is_some();
    if let Some(ty) = composite_type(source) {
        let reason =
            format!("holds a value of LLVM type `{ty:?}`, which cannot be split into scalars");
        return match needs_lanes {
            true => Err(BackendError::Unsupported(format!(
                "uses sub-groups and {reason}"
            ))),
            false => Ok(scalar(format!("it {reason}"))),
        };
    }
    let width = width(source);
    let probe = form(Gang {
        width,
        packs: 1,
        partial: true,
        guesses: false,
    });
    if !needs_lanes && let Some(reason) = reason_against(source, &probe) {
        return Ok(scalar(reason));
    }
    let packs = packs(source, &probe);
    let full = |packs, guesses| {
        form(Gang {
            width,
            packs,
            partial: false,
            guesses,
        })
    };

    let (fast, general) = match source.prepared.tiling {
        // Without masked loads and stores, a few work-items are better run singly.
        Tiling::Launch | Tiling::LaunchRows if isa.masked_from.is_none() => {
            (Some(full(packs, true)), form(Gang::SCALAR))
        }
        Tiling::Launch | Tiling::LaunchRows => (
            (steps <= MOST_INTERLEAVED_STEPS).then(|| full(packs, true)),
            probe,
        ),
        Tiling::Group | Tiling::GroupRows => {
            match source.group_items().filter(|items| items % width == 0) {
                Some(items) if fits_registers(source, items / width) => {
                    (None, full(items / width, false))
                }
                Some(items) => (
                    None,
                    full(packs.min(1 << (items / width).trailing_zeros()), false),
                ),
                None => (None, probe),
            }
        }
    };
    Ok(Plan {
        fast,
        general,
        not_vectorised: None,
    })
}

impl Source<'_, '_> {
    /// The work-items of a work-group, if the kernel requires a size.
    pub(super) fn group_items(&self) -> Option<u32> {
        u32::try_from(self.kernel.work_group_size?.product()?).ok()
    }
}

fn width(source: &Source) -> u32 {
    let native = source.isa.width;
    let row = source
        .kernel
        .work_group_size
        .filter(|_| source.prepared.tiling == Tiling::Group);
    // A pack that stays within a row reads and writes adjacent memory.
    let within_row = row.map(|size| 1 << size.axes()[0].trailing_zeros().min(native.ilog2()));
    (source.prepared.sub_group_size)
        .or(within_row.filter(|&width| width >= 4))
        .unwrap_or(native)
}

/// Whether a whole work-group should be one gang, whose values stay in registers across barriers.
fn fits_registers(source: &Source, packs: u32) -> bool {
    source.flow.has_barriers()
        && source.isa.predicates
        && packs <= source.isa.registers / 2
        && source.flow.steps.len() * packs as usize <= MOST_WHOLE_GROUP_STEPS
        && source.prepared.private_bytes * u64::from(packs * source.isa.width) <= MOST_PRIVATE_BYTES
}

fn composite_type<'c>(source: &Source<'_, 'c>) -> Option<Type<'c>> {
    let is_composite = |ty: &Type| {
        matches!(
            ty.kind(),
            TypeKind::Vector(..) | TypeKind::Array(..) | TypeKind::Struct
        )
    };
    source.flow.steps.iter().find_map(|step| match step.opcode {
        Opcode::CmpXchg => None,
        Opcode::Store | Opcode::ExtractElement | Opcode::BitCast | Opcode::Call
            if !step.operands.is_empty() =>
        {
            [step.value.ty(), step.operands[0].value.ty()]
                .into_iter()
                .find(is_composite)
        }
        _ => Some(step.value.ty()).filter(is_composite),
    })
}

/// Why one work-item at a time is better.
fn reason_against(source: &Source, probe: &Form) -> Option<String> {
    let (steps, private) = (&source.flow.steps, source.prepared.private_bytes);
    if steps.len() > MOST_STEPS {
        return Some(format!(
            "it has {} instructions, and the limit is {MOST_STEPS}",
            steps.len()
        ));
    }
    if private * u64::from(probe.gang.width) > MOST_PRIVATE_BYTES {
        return Some(format!(
            "its arrays take {private} bytes for each work-item"
        ));
    }
    let retries = |node: usize| source.flow.nodes[node].loop_header.is_some();
    if steps
        .iter()
        .any(|step| step.opcode == Opcode::CmpXchg && retries(step.node))
    {
        return Some(
            "it has a compare-and-swap loop, in which lanes would undo each other's work"
                .to_owned(),
        );
    }
    let varying: Vec<_> = (0..steps.len())
        .filter(|&id| !probe.analysis.step_shape(id).is_uniform())
        .collect();
    let wide = varying
        .iter()
        .filter(|&&id| matches!(steps[id].value.ty().kind(), TypeKind::Int(65..)))
        .count();
    (wide > 16 && 3 * wide > varying.len())
        .then(|| "it works mostly on integers wider than 64 bits, which no vector holds".to_owned())
}

/// Several packs in flight hide the latency of each, as long as their values fit the registers.
fn packs(source: &Source, probe: &Form) -> u32 {
    let (flow, isa) = (&source.flow, source.isa);
    let is_vector = |id: StepId| probe.analysis.step_shape(id) == Shape::Varying;
    let registers = |id: StepId| match flow.steps[id].value.ty().kind() {
        TypeKind::Int(1) | TypeKind::Void => 0,
        TypeKind::Int(bits) | TypeKind::Float(bits) => {
            (bits * probe.gang.width).div_ceil(32 * isa.width)
        }
        _ => (2 * probe.gang.width).div_ceil(isa.width),
    };
    let mut carried = 0;
    for header in (0..flow.nodes.len()).filter(|&node| flow.nodes[node].loop_header == Some(node)) {
        carried = carried.max(
            flow.phis(header)
                .filter(|&id| is_vector(id))
                .map(registers)
                .sum(),
        );
    }
    let slow = (0..flow.steps.len())
        .filter(|&id| runs_lane_by_lane(source, probe, id))
        .count();
    let vectors = (0..flow.steps.len()).filter(|&id| is_vector(id)).count();
    let meets = flow
        .steps
        .iter()
        .any(|step| step.callee == Callee::Aptus(Intrinsic::Barrier));
    let wanted = match carried {
        _ if slow * 8 > vectors => 1,
        0 if meets => 4,
        0 if vectors < 8 => 1,
        0 => 2,
        carried => isa.registers / (carried + 2),
    };
    let by_size = MOST_INTERLEAVED_STEPS / flow.steps.len().max(1);
    let by_memory = MOST_PRIVATE_BYTES
        / 8
        / (source.prepared.private_bytes * u64::from(probe.gang.width)).max(1);
    1 << wanted
        .min(isa.most_packs)
        .min(by_size as u32)
        .min(by_memory as u32)
        .max(1)
        .ilog2()
}
