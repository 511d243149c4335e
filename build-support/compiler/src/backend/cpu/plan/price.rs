//! What one instruction costs in a version: rough figures that suit current x86-64 and AArch64 processors alike.

use super::access_pattern::{AccessPattern, access_pattern};
use super::version::Version;
use super::window::WindowKind;
use crate::analysis::cfg::{Callee, Inst, InstId};
use crate::analysis::uniformity::{Linear, Shape};
use crate::backend::cpu::access_groups::{MOST_GROUP_BYTES, accessed_type, is_block_move};
use crate::backend::cpu::isa::vector_overloads;
use crate::backend::cpu::phase::AnalysedPhase;
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Opcode, Type, TypeKind};

/// The cycles that one instruction takes of a core's throughput.
const SCALAR: f32 = 0.3;
const SCALAR_ACCESS: f32 = 0.5;
const VECTOR: f32 = 0.5;
const VECTOR_PRODUCT: f32 = 0.8;
const VECTOR_ACCESS: f32 = 0.8;
/// A buffer that is not read in a loop comes from the outer caches at best.
const STREAMED_BYTE: f32 = 0.06;
const SHUFFLE: f32 = 0.9;
/// The same for one lane of a gather, of a scatter, and of a loop over the lanes.
const GATHERED_LANE: f32 = 1.4;
const SCATTERED_LANE: f32 = 1.7;
const SCALARISED_LANE: f32 = 2.0;
/// Of lanes that lie far apart, the slowest is seldom in the first-level cache.
const SCATTERED_LATENCY: f32 = 50.0;
/// An atomic that other cores can see.
const LOCKED: f32 = 15.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Price {
    /// Machine instructions.
    pub(super) size: u32,
    pub(super) cycles: f32,
    /// The cycles until its result is ready.
    pub(super) latency: f32,
    /// Whether a gang pays it once, and not for each pack.
    pub(super) is_shared: bool,
    /// Whether it goes through the lanes one by one, so that vectors gain little.
    pub(super) is_serial: bool,
}

impl Price {
    fn new(size: u32, each: f32, latency: f32) -> Self {
        let cycles = size as f32 * each;
        Self {
            size,
            cycles,
            latency,
            ..Self::default()
        }
    }

    fn serial(size: u32, cycles: f32) -> Self {
        Self {
            size,
            cycles,
            latency: cycles + SCATTERED_LATENCY,
            is_shared: false,
            is_serial: true,
        }
    }

    pub(super) fn of(phase: &AnalysedPhase, version: &Version, id: InstId) -> Self {
        let inst = &phase.cfg.insts[id];
        let is_shared = version.is_same_in_packs(id);
        match version.uniformity.inst_shape(id) {
            _ if inst.opcode == Opcode::Phi => Self::default(),
            Shape::Linear(Linear { pack, .. }) => Self {
                is_shared: pack.is_some(),
                ..scalar(phase, inst)
            },
            Shape::Varying if inst.address_index().is_some() => Self {
                is_shared,
                ..access(phase, version, id)
            },
            Shape::Varying => Self {
                is_shared,
                ..arithmetic(phase, version, inst)
            },
        }
    }
}

/// The bits of a lane. An address has 64.
pub(super) fn lane_bits(ty: Type) -> u32 {
    match ty.kind() {
        TypeKind::Void => 0,
        _ => ty.bits().unwrap_or(64),
    }
}

/// The registers that hold a pack of lanes with this many bits.
pub(super) fn registers(phase: &AnalysedPhase, version: &Version, bits: u32) -> u32 {
    (bits.max(8) * version.gang.width).div_ceil(32 * phase.isa.width)
}

fn latency(inst: &Inst) -> f32 {
    use Opcode::*;
    match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        (FDiv | UDiv | SDiv | URem | SRem, _) | (_, "sqrt") => 14.0,
        (Load, _) => 6.0,
        (UiToFp | SiToFp | FpToUi | FpToSi | FpExt | FpTrunc, _) | (_, "fma" | "fmuladd") => 4.0,
        (FAdd | FSub | FMul | Mul | FCmp | Call, _) => 3.0,
        (Gep | BitCast | Freeze, _) => 0.0,
        _ => 1.0,
    }
}

/// Dividers take a new operation only every few cycles.
fn is_float_division(inst: &Inst) -> bool {
    inst.opcode == Opcode::FDiv || inst.llvm_intrinsic() == Some("sqrt")
}

fn scalar(phase: &AnalysedPhase, inst: &Inst) -> Price {
    use Opcode::*;
    let words = lane_bits(inst.value.ty()).div_ceil(64).max(1);
    let (size, each) = match inst.opcode {
        Gep | ZExt | Trunc | Freeze | PtrToInt | IntToPtr => (0, 0.0),
        _ if is_block_move(inst) => (4, 2.0),
        Load | Store => (words, SCALAR_ACCESS),
        _ if inst.address_index().is_some() && !phase.touches_scratch(inst) => (1, LOCKED),
        _ if inst.address_index().is_some() => (3, SCALAR_ACCESS),
        _ if inst.opcode.is_division() || is_float_division(inst) => (1, 4.0),
        _ if matches!(inst.value.ty().kind(), TypeKind::Float(_)) => (1, VECTOR),
        _ => (words, SCALAR),
    };
    Price::new(size, each, latency(inst))
}

fn access(phase: &AnalysedPhase, version: &Version, id: InstId) -> Price {
    let (inst, width) = (&phase.cfg.insts[id], version.gang.width);
    let (bits, lanes) = (lane_bits(accessed_type(inst)), width as f32);
    let each_register =
        |count: u32, each| Price::new(count * registers(phase, version, bits), each, 8.0);
    let transposition =
        |words: u32| lanes + (words * words.next_power_of_two().ilog2()) as f32 * SHUFFLE;
    let is_streamed =
        phase.cfg.blocks[inst.block].loop_header.is_none() && !phase.touches_scratch(inst);
    match access_pattern(phase, version, id) {
        AccessPattern::Strided { stride: 1, .. } if is_streamed => each_register(
            1,
            STREAMED_BYTE * 4.0 * phase.isa.width as f32 / members(phase, id),
        ),
        AccessPattern::Strided { stride: 1, .. } => each_register(1, VECTOR_ACCESS),
        AccessPattern::Strided { stride, fields } => {
            let stride = stride.unsigned_abs() as u32;
            // No instruction moves bytes freely across a long vector.
            let moves = if bits < 32 && width > phase.isa.width {
                3
            } else {
                1
            };
            each_register(
                moves * stride + stride.div_ceil(fields.len() as u32),
                SHUFFLE,
            )
        }
        AccessPattern::Window(window) if window.kind != WindowKind::WholeSlice => {
            let vectors = window.bytes.div_ceil(4 * u64::from(phase.isa.width)) as u32;
            Price::new((3 + vectors) * registers(phase, version, 32), SHUFFLE, 10.0)
        }
        AccessPattern::Row { step, .. } => {
            let miss = 2.0 * transposition(width.min(phase.isa.width)) * step as f32
                / MOST_GROUP_BYTES as f32;
            let hit = each_register(2, VECTOR_ACCESS);
            Price {
                cycles: hit.cycles + miss / members(phase, id),
                ..hit
            }
        }
        AccessPattern::Transposed { members, unit } => {
            let bytes = members.iter().map(|it| it.bytes.end).fold(0, i64::max);
            let cycles =
                (lanes + transposition((bytes / unit).max(1) as u32)) / members.len() as f32;
            Price {
                latency: lanes + SCATTERED_LATENCY,
                is_serial: members.len() < 4,
                ..Price::serial(cycles as u32 + 1, cycles)
            }
        }
        AccessPattern::Scattered | AccessPattern::Window(_) => {
            let each = if inst.opcode == Opcode::Load {
                GATHERED_LANE
            } else {
                SCATTERED_LANE
            };
            Price::serial(
                if phase.isa.has_mask_registers
                    || phase.isa.has_gathers && inst.opcode == Opcode::Load
                {
                    4
                } else {
                    3 * width
                },
                each * lanes,
            )
        }
        // Updates of the thread's own memory whose results are unused need no loop.
        AccessPattern::Scalarised if phase.touches_scratch(inst) && !inst.value.is_used() => {
            Price::serial(2 * width, SCALARISED_LANE * lanes)
        }
        AccessPattern::Scalarised => Price::serial(
            2 * width,
            (SCALARISED_LANE + scalar(phase, inst).cycles) * lanes,
        ),
    }
}

fn members(phase: &AnalysedPhase, access: InstId) -> f32 {
    phase.access_groups.members(access).len() as f32
}

fn arithmetic(phase: &AnalysedPhase, version: &Version, inst: &Inst) -> Price {
    use Opcode::*;
    let (isa, width) = (phase.isa, version.gang.width);
    let operands = inst.operands.iter().map(|operand| operand.value.ty());
    let types = operands.chain([inst.value.ty()]);
    let numbers = types.clone().filter(|ty| !ty.is_pointer());
    let widest = numbers.map(lane_bits).max().unwrap_or(64);
    let each_lane = || Price::serial(4 * width, 2.0 * SCALARISED_LANE * width as f32);
    let each_register = |count: u32, each| {
        let latency = latency(inst).max(count as f32);
        Price::new(count * registers(phase, version, widest), each, latency)
    };
    let (is_long, is_baseline) = (widest > 32, isa.name == CpuIsa::Sse2);
    let is_linear = |at: usize| version.uniformity.shape(inst.operands[at]) != Shape::Varying;
    let has_i64 = (types.clone()).any(|ty| matches!(ty.kind(), TypeKind::Int(33..)));
    match (inst.opcode, inst.llvm_intrinsic().unwrap_or_default()) {
        _ if is_block_move(inst) => Price::serial(
            4 * width,
            (SCALARISED_LANE + scalar(phase, inst).cycles) * width as f32,
        ),
        _ if widest > 64 => each_lane(),
        (BitCast | Freeze | PtrToInt | IntToPtr, _) => Price::default(),
        _ if is_float_division(inst) => each_register(1, 0.4 * isa.width as f32),
        (UDiv | SDiv | URem | SRem, _) => each_register(8, VECTOR_PRODUCT),
        (UiToFp | SiToFp | FpToUi | FpToSi, _) if has_i64 && !isa.converts_i64 => {
            each_register(5, VECTOR)
        }
        (_, "fptosi.sat" | "fptoui.sat") => each_register(5, VECTOR),
        // A check of linear values is scalar.
        (ICmp, _) if is_linear(0) && is_linear(1) => Price::new(2, SCALAR, 1.0),
        (Mul | ICmp, _) if is_long && is_baseline => each_register(6, VECTOR),
        (Mul, _) if is_long && !isa.has_mask_registers => each_register(6, VECTOR),
        (Shl | LShr | AShr, _) if is_baseline && !is_linear(1) => each_register(6, VECTOR),
        (_, "ctlz" | "cttz" | "ctpop" | "bitreverse") => each_register(8, VECTOR),
        (Call, _) if inst.callee == Callee::Aptus(Intrinsic::Shuffle) => each_register(2, SHUFFLE),
        (Call, name) if !name.is_empty() && vector_overloads(name).is_none() => each_lane(),
        (Mul | FMul, _) | (_, "fma" | "fmuladd") => each_register(1, VECTOR_PRODUCT),
        _ => each_register(1, VECTOR),
    }
}
