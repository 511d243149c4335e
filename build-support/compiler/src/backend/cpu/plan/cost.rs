//! The cost model: rough counts of the instructions and registers of a version with one pack.

use super::access_pattern::{AccessPattern, access_pattern};
use super::version::Version;
use crate::analysis::cfg::{BlockId, Callee, Cfg, Inst, InstId};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::isa::vector_overloads;
use crate::backend::cpu::phase::AnalysedPhase;
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Type, TypeKind};

/// A divergent loop runs until its last lane is done, which is taken to be this much longer than the average lane.
const DIVERGENT_LOOP_OVERHEAD: f32 = 1.4;
/// How often a rare block is taken to run.
const RARE: f32 = 0.001;

pub(super) struct Costs {
    /// The instructions of a pack's code.
    pub(super) size: usize,
    /// The time for one work-item at a time, over that for a pack.
    pub(super) gain: f32,
    /// The most vector registers that a pack needs at once.
    pub(super) pressure: u32,
    /// The share of the time that goes on gathers, and on other work that is done for one lane after another.
    pub(super) scalarised_share: f32,
}

impl Costs {
    pub(super) fn of(phase: &AnalysedPhase, version: &Version) -> Self {
        let (cfg, uniformity) = (&phase.cfg, &version.uniformity);
        let (frequencies, rare) = (cfg.frequencies(), rare_blocks(cfg));
        let mut overheads = vec![1.0; cfg.blocks.len()];
        for blocks in cfg.loops() {
            let varies = uniformity.is_divergent_loop(cfg, &blocks);
            overheads[blocks].fill(if varies { DIVERGENT_LOOP_OVERHEAD } else { 1.0 });
        }
        let (mut size, mut scalar, mut vector, mut scalarised) = (0, 0.0, 0.0f32, 0.0);
        for (id, inst @ &Inst { block, .. }) in cfg.insts.iter().enumerate() {
            let often = if rare[block] {
                RARE
            } else {
                frequencies[block]
            };
            let (count, is_scalarised) = match uniformity.inst_shape(id) {
                _ if inst.opcode == Opcode::Phi => (0, false),
                Shape::Linear(_) => (1, false),
                Shape::Varying => vector_instructions(phase, version, id),
            };
            let time = often * overheads[block] * count as f32;
            size += count as usize;
            scalar += often * (version.gang.width * scalar_instructions(inst)) as f32;
            vector += time;
            scalarised += if is_scalarised { time } else { 0.0 };
        }
        Self {
            size,
            gain: scalar / vector.max(1.0),
            pressure: register_pressure(phase, version, &rare),
            scalarised_share: scalarised / vector.max(1.0),
        }
    }
}

/// For each block, whether work-items come to it only through a branch that they seldom take.
fn rare_blocks(cfg: &Cfg) -> Vec<bool> {
    let mut rare: Vec<bool> = Vec::new();
    for (id, block) in cfg.blocks.iter().enumerate() {
        let mut earlier = block.predecessors.iter().filter(|&&from| from < id);
        rare.push(id > 0 && (cfg.is_rare(id) || earlier.all(|&from| rare[from])));
    }
    rare
}

/// The bits of a lane. An address has 64.
fn lane_bits(ty: Type) -> u32 {
    match ty.kind() {
        TypeKind::Void => 0,
        _ => ty.bits().unwrap_or(64),
    }
}

/// The registers that hold a pack of lanes with this many bits.
fn registers(phase: &AnalysedPhase, version: &Version, bits: u32) -> u32 {
    (bits.max(32) * version.gang.width).div_ceil(32 * phase.isa.width)
}

fn scalar_instructions(inst: &Inst) -> u32 {
    match inst.opcode {
        Opcode::Phi | Opcode::Gep | Opcode::ZExt | Opcode::Trunc => 0,
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem | Opcode::AtomicRmw => 4,
        _ => lane_bits(inst.value.ty()).div_ceil(64).max(1),
    }
}

/// The instructions for a pack of a varying instruction, and whether they deal with one lane after another.
fn vector_instructions(phase: &AnalysedPhase, version: &Version, id: InstId) -> (u32, bool) {
    use {AccessPattern::*, Opcode::*};
    let (isa, inst, width) = (phase.isa, &phase.cfg.insts[id], version.gang.width);
    let operands = inst.operands.iter().map(|operand| operand.value.ty());
    let types = operands.chain([inst.value.ty()]);
    let numbers = types.clone().filter(|ty| !ty.is_pointer());
    let widest = numbers.map(lane_bits).max().unwrap_or(64);
    let each_lane = |count: u32| (count * width, true);
    let each_register = |count: u32| (count * registers(phase, version, widest), false);
    if inst.address_index().is_some() {
        return match access_pattern(phase, version, id) {
            Strided { stride, fields } => {
                let loads_and_shuffles = 2 * stride.unsigned_abs() as u32 - 1;
                each_register(loads_and_shuffles.div_ceil(fields.len().min(2) as u32))
            }
            Window(window) => (
                2 + window.bytes.div_ceil(4 * u64::from(width)) as u32,
                false,
            ),
            Row { .. } => each_register(5),
            Transposed { members, .. } => (3 + 2 * width / members.len() as u32, false),
            Scattered if isa.has_mask_registers && widest >= 32 => (3 * width / 2, true),
            Scattered => each_lane(3),
            Scalarised => each_lane(2 + scalar_instructions(inst)),
        };
    }
    let (is_long, is_baseline) = (widest > 32, isa.name == CpuIsa::Sse2);
    let is_linear = |at: usize| version.uniformity.shape(inst.operands[at]) != Shape::Varying;
    let has_i64 = types
        .clone()
        .any(|ty| matches!(ty.kind(), TypeKind::Int(33..)));
    match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        _ if widest > 64 => each_lane(4),
        (UDiv | SDiv | URem | SRem, _) => each_register(8),
        (UiToFp | SiToFp | FpToUi | FpToSi, _) | (_, "fptosi.sat" | "fptoui.sat") => {
            each_register(if has_i64 && !isa.converts_i64 { 5 } else { 3 })
        }
        // A check of linear values is scalar.
        (ICmp, _) if is_linear(0) && is_linear(1) => (2, false),
        (Mul | ICmp, _) if is_long && is_baseline => each_register(6),
        (Mul, _) if is_long && !isa.has_mask_registers => each_register(6),
        (Shl | LShr | AShr, _) if is_baseline && !is_linear(1) => each_register(6),
        (_, "ctlz" | "cttz" | "ctpop" | "bitreverse") => each_register(8),
        (Call, _) if inst.callee == Callee::Aptus(Intrinsic::Shuffle) => each_register(2),
        (Call, name) if !name.is_empty() && vector_overloads(name).is_none() => each_lane(4),
        _ => each_register(1),
    }
}

/// The most vector registers that are live at once where the phase spends its time.
fn register_pressure(phase: &AnalysedPhase, version: &Version, rare: &[bool]) -> u32 {
    let (cfg, loops) = (&phase.cfg, Vec::from_iter(phase.cfg.loops()));
    let end_of = |block: BlockId| cfg.blocks[block].insts.end;
    let mut last_use = Vec::from_iter(0..cfg.insts.len());
    for (user, inst) in cfg.insts.iter().enumerate() {
        for (position, operand) in inst.operands.iter().enumerate() {
            let Some(id) = operand.inst else { continue };
            // A phi uses its operand at the end of the block that it comes from.
            let from = inst.incoming.get(position).copied();
            last_use[id] = last_use[id].max(from.map_or(user, end_of));
            // A value that a loop uses, and does not make, lives through all of the loop.
            for blocks in loops.iter().filter(|it| *it.start() > cfg.insts[id].block) {
                if blocks.contains(&from.unwrap_or(inst.block)) {
                    last_use[id] = last_use[id].max(end_of(*blocks.end()));
                }
            }
        }
    }
    let (mut freed, mut live, mut most) = (vec![0; cfg.insts.len() + 1], 0, 1);
    for (id, inst) in cfg.insts.iter().enumerate() {
        // An address is used up as soon as it is made.
        let (bits, is_address) = (lane_bits(inst.value.ty()), inst.opcode == Opcode::Gep);
        if version.uniformity.inst_shape(id) == Shape::Varying && bits > 1 && !is_address {
            live += registers(phase, version, bits);
            freed[last_use[id]] += registers(phase, version, bits);
        }
        if !rare[inst.block] && (loops.is_empty() || cfg.blocks[inst.block].loop_header.is_some()) {
            most = most.max(live);
        }
        live -= freed[id];
    }
    most
}
