//! How the lanes of a load or store lie in memory, which decides both its instructions and its cost.

use super::version::Version;
use crate::analysis::cfg::{Inst, InstId, Operand};
use crate::backend::cpu::access_groups::{Field, accessed_type, is_plain_access};
use crate::backend::cpu::phase::AnalysedPhase;
use aptus_llvm::{Opcode, TypeKind};

/// Lanes that are more elements apart than this are gathered.
const LONGEST_STRIDE: u64 = 8;

#[derive(Debug)]
pub(crate) enum AccessPattern {
    /// Lanes are `stride` elements apart, and `fields` are the accesses that move together.
    Strided { stride: i64, fields: Vec<Field> },
    /// It is a gather or a scatter.
    Scattered,
    /// No vector instruction can do it, so each lane has its own.
    Scalarised,
}

pub(crate) fn access_pattern(
    phase: &AnalysedPhase,
    version: &Version,
    id: InstId,
) -> AccessPattern {
    let inst = &phase.cfg.insts[id];
    let size = i64::from(match accessed_type(inst).kind() {
        _ if !is_plain_access(inst) => return AccessPattern::Scalarised,
        TypeKind::Int(bits @ (8 | 16 | 32 | 64)) | TypeKind::Float(bits @ (32 | 64)) => bits / 8,
        TypeKind::Pointer { .. } => 8,
        _ => return AccessPattern::Scalarised,
    });
    let address = inst.operands[inst.operands.len() - 1];
    let bytes = version.uniformity.shape(address).linear().map(|it| it.lane);
    let stride = bytes.filter(|bytes| bytes % size == 0).unwrap_or(0) / size;
    if (1..=LONGEST_STRIDE).contains(&stride.unsigned_abs()) {
        let fields = phase.access_groups.fields(id, size, stride);
        // Stores with gaps must be masked, which only mask registers make cheap.
        let has_gaps = fields.len() as u64 != stride.unsigned_abs();
        if inst.opcode == Opcode::Load || phase.isa.has_mask_registers || !has_gaps {
            return AccessPattern::Strided { stride, fields };
        }
    }
    AccessPattern::Scattered
}

/// If `load` reads a 32-bit word at `array[id ^ bits]`, with aligned ids and uniform bits: `[array, id, bits]`.
pub(crate) fn butterfly<'c>(
    phase: &AnalysedPhase<'c>,
    version: &Version,
    load: &Inst<'c>,
) -> Option<[Operand<'c>; 3]> {
    let gep = phase.made_by(load.operands[0], Opcode::Gep)?;
    let (Opcode::Load, &[array, index]) = (load.opcode, &gep.operands[..]) else {
        return None;
    };
    let (id, bits) = match phase.made_by(index, Opcode::Xor)?.operands[..] {
        [id, bits] | [bits, id] if version.is_aligned_id(id) => (id, bits),
        _ => return None,
    };
    let sizes = [load.value.ty(), gep.value.gep_type()].map(|ty| phase.module.size_of(ty));
    let is_uniform = |operand| version.uniformity.shape(operand).is_uniform();
    let fits = sizes == [4, 4] && index.value.ty().kind() == TypeKind::Int(64);
    (fits && is_uniform(array) && is_uniform(bits)).then_some([array, id, bits])
}
