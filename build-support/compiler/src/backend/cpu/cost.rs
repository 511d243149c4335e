//! Rough counts of instructions and registers, by which the plan is chosen.

use super::Source;
use super::gang::{Form, Layout, butterfly, has_vector_form, layout};
use crate::analysis::cfg::{BlockId, Callee, Inst, InstId};
use crate::analysis::uniformity::Shape;
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Type, TypeKind};

/// The lanes of a loop that they leave at different turns are busy for only part of it.
const UNEVEN_LOOP: f32 = 1.4;
const RARE: f32 = 0.001;

/// The costs of a form with one pack.
pub(super) struct Costs {
    /// The instructions of a pack's code.
    pub(super) size: usize,
    /// The time for one work-item at a time, over that for a pack.
    pub(super) gain: f32,
    /// The most vector registers that a pack needs at once.
    pub(super) pressure: u32,
    /// The share of the time that goes on gathers, and on other work that is spelled out for each lane.
    pub(super) gathering: f32,
}

pub(super) fn costs(source: &Source, form: &Form) -> Costs {
    let (cfg, width) = (&source.cfg, form.gang.width);
    let (often, mut idle) = (cfg.frequencies(), vec![1.0; cfg.blocks.len()]);
    for blocks in cfg.loops() {
        let is_uneven = form.analysis.is_divergent_loop(cfg, &blocks);
        idle[blocks].fill(if is_uneven { UNEVEN_LOOP } else { 1.0 });
    }
    let rare = rare_blocks(source);
    let (mut size, mut scalar, mut vector, mut gathering) = (0, 0.0, 0.0, 0.0);
    for (id, inst) in cfg.insts.iter().enumerate() {
        let often = if rare[inst.block] {
            RARE
        } else {
            often[inst.block]
        };
        let (count, by_lane) = match form.analysis.inst_shape(id) {
            _ if inst.opcode == Opcode::Phi => (0, false),
            Shape::Linear(_) => (1, false),
            Shape::Varying => instructions(source, form, id),
        };
        size += count as usize;
        scalar += often * (width * scalar_instructions(inst)) as f32;
        vector += often * idle[inst.block] * count as f32;
        gathering += if by_lane {
            often * idle[inst.block] * count as f32
        } else {
            0.0
        };
    }
    let vector = f32::max(vector, 1.0);
    Costs {
        size,
        gain: scalar / vector,
        pressure: pressure(source, form, &rare),
        gathering: gathering / vector,
    }
}

/// The blocks that work-items come to only through a branch that they seldom take.
fn rare_blocks(source: &Source) -> Vec<bool> {
    let mut rare: Vec<bool> = Vec::new();
    for (id, block) in source.cfg.blocks.iter().enumerate() {
        let mut earlier = block.predecessors.iter().filter(|&&from| from < id);
        rare.push(id > 0 && (source.cfg.is_rare(id) || earlier.all(|&from| rare[from])));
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

fn registers(source: &Source, form: &Form, bits: u32) -> u32 {
    (bits.max(32) * form.gang.width).div_ceil(32 * source.isa.width)
}

fn scalar_instructions(inst: &Inst) -> u32 {
    match inst.opcode {
        Opcode::Phi | Opcode::Gep | Opcode::ZExt | Opcode::Trunc => 0,
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem | Opcode::AtomicRmw => 4,
        _ => lane_bits(inst.value.ty()).div_ceil(64).max(1),
    }
}

/// The instructions for a pack of a varying instruction, and whether they deal with one lane after another.
fn instructions(source: &Source, form: &Form, id: InstId) -> (u32, bool) {
    use Opcode::*;
    let (isa, inst) = (source.isa, &source.cfg.insts[id]);
    let operands = inst.operands.iter().map(|operand| operand.value.ty());
    let values = operands
        .chain([inst.value.ty()])
        .filter(|ty| !matches!(ty.kind(), TypeKind::Pointer { .. }));
    let widest = values.map(lane_bits).max().unwrap_or(64);
    let each_lane = |count: u32| (count * form.gang.width, true);
    let each_register = |count: u32| (count * registers(source, form, widest), false);
    if let Some(position) = inst.address_index() {
        return match layout(source, id, form.analysis.shape(inst.operands[position])) {
            Some(Layout::Strided { stride, fields }) => each_register(
                (2 * stride.unsigned_abs() as u32 - 1).div_ceil(fields.len().min(2) as u32),
            ),
            Some(Layout::Scattered) if butterfly(source, form, inst).is_some() => each_register(2),
            Some(Layout::Scattered) if isa.predicates && widest >= 32 => {
                (3 * form.gang.width / 2, true)
            }
            Some(Layout::Scattered) => each_lane(3),
            None => each_lane(2 + scalar_instructions(inst)),
        };
    }
    let (is_long, is_baseline) = (widest > 32, isa.name == CpuIsa::Sse2);
    let is_linear =
        |position: usize| form.analysis.shape(inst.operands[position]) != Shape::Varying;
    let has_long_integer = |ty: Type| matches!(ty.kind(), TypeKind::Int(33..));
    match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        _ if widest > 64 => each_lane(4),

        (UDiv | SDiv | URem | SRem, _) => each_register(8),
        (UiToFp | SiToFp | FpToUi | FpToSi, _) | (_, "fptosi.sat" | "fptoui.sat") => {
            let is_long =
                has_long_integer(inst.value.ty()) || has_long_integer(inst.operands[0].value.ty());
            if is_long && !isa.converts_long {
                each_register(5)
            } else {
                each_register(3)
            }
        }
        // A check of linear values is scalar.
        (ICmp, _) if is_linear(0) && is_linear(1) => (2, false),
        (Mul | ICmp, _) if is_long && is_baseline => each_register(6),
        (Mul, _) if is_long && !isa.predicates => each_register(6),
        (Shl | LShr | AShr, _) if is_baseline && !is_linear(1) => each_register(6),
        (_, "ctlz" | "cttz" | "ctpop" | "bitreverse") => each_register(8),
        (Call, _) if inst.callee == Callee::Aptus(Intrinsic::Shuffle) => each_register(2),
        (Call, name) if !name.is_empty() && !has_vector_form(name) => each_lane(4),
        _ => each_register(1),
    }
}

fn pressure(source: &Source, form: &Form, rare: &[bool]) -> u32 {
    let cfg = &source.cfg;
    let loops: Vec<_> = cfg.loops().collect();
    let end_of = |block: BlockId| cfg.blocks[block].insts.end;
    // A value that a loop uses, and does not make, lives through all of the loop.
    let mut last_use: Vec<InstId> = (0..cfg.insts.len()).collect();
    for (user, inst) in cfg.insts.iter().enumerate() {
        for (position, operand) in inst.operands.iter().enumerate() {
            let Some(id) = operand.inst else { continue };
            let (block, at) = inst
                .incoming
                .get(position)
                .map_or((inst.block, user), |&from| (from, end_of(from)));
            let around = loops
                .iter()
                .filter(|blocks| blocks.contains(&block) && *blocks.start() > cfg.insts[id].block);
            last_use[id] = around
                .map(|blocks| end_of(*blocks.end()))
                .fold(last_use[id].max(at), InstId::max);
        }
    }
    let (mut freed, mut live, mut most) = (vec![0; cfg.insts.len() + 1], 0, 1);
    for (id, inst) in cfg.insts.iter().enumerate() {
        // An address is used up as soon as it is made.
        let (bits, is_pointer) = (lane_bits(inst.value.ty()), inst.opcode == Opcode::Gep);
        if form.analysis.inst_shape(id) == Shape::Varying && bits > 1 && !is_pointer {
            live += registers(source, form, bits);
            freed[last_use[id]] += registers(source, form, bits);
        }
        let is_hot =
            !rare[inst.block] && (loops.is_empty() || cfg.blocks[inst.block].loop_header.is_some());
        most = most.max(if is_hot { live } else { 0 });
        live -= freed[id];
    }
    most
}
