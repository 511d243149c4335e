//! How the lanes of a load or store lie in memory, which decides its instructions and its cost.

use super::Form;
use crate::analysis::cfg::{Inst, InstId, Operand};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::Source;
use crate::backend::cpu::fields::{accessed_type, is_plain_access};
use aptus_llvm::{Opcode, TypeKind};

/// Lanes that are more elements apart than this are gathered.
const LONGEST_STRIDE: u64 = 8;

/// How the lanes of a pack lie in memory.
#[derive(Clone, PartialEq)]
pub(crate) enum Layout {
    /// `stride` elements apart. `fields` are the accesses that go together, each with its place in the stride.
    Strided {
        stride: i64,
        fields: Vec<(i64, InstId)>,
    },
    Scattered,
}

/// `None` if no vector instruction can do the access.
pub(crate) fn layout(source: &Source, id: InstId, address: Shape) -> Option<Layout> {
    let inst = &source.cfg.insts[id];
    let size = match accessed_type(inst).kind() {
        _ if !is_plain_access(inst) => return None,
        TypeKind::Int(bits @ (8 | 16 | 32 | 64)) | TypeKind::Float(bits @ (32 | 64)) => {
            i64::from(bits / 8)
        }
        TypeKind::Pointer { .. } => 8,
        _ => return None,
    };
    let stride = address
        .linear()
        .filter(|address| address.lane % size == 0)
        .map_or(0, |address| address.lane / size);
    if !(1..=LONGEST_STRIDE).contains(&stride.unsigned_abs()) {
        return Some(Layout::Scattered);
    }
    let fields = source.fields.beside(id, size, stride);
    // Stores with gaps must be masked, which only mask registers make cheap.
    let is_cheap = inst.operands.len() == 1
        || source.isa.predicates
        || fields.len() as u64 == stride.unsigned_abs();
    Some(if is_cheap {
        Layout::Strided { stride, fields }
    } else {
        Layout::Scattered
    })
}

/// If `load` reads a word at `array[id ^ bits]`, with consecutive aligned ids: its address, `id` and `bits`.
pub(crate) fn butterfly<'a, 'c>(
    source: &'a Source<'_, 'c>,
    form: &Form,
    load: &Inst<'c>,
) -> Option<(&'a Inst<'c>, Operand<'c>, Operand<'c>)> {
    let gep = source
        .made_by(load.operands[0], Opcode::Gep)
        .filter(|gep| load.opcode == Opcode::Load && gep.operands.len() == 2)?;
    let index = source
        .made_by(gep.operands[1], Opcode::Xor)
        .filter(|index| index.value.ty().kind() == TypeKind::Int(64))?;
    let shape = |operand| form.analysis.shape(operand);
    let is_id = |operand| matches!(shape(operand), Shape::Linear(id) if id.lane == 1 && id.zeros >= form.gang.width.ilog2());
    let (left, right) = (index.operands[0], index.operands[1]);
    let (id, bits) = if is_id(left) {
        (left, right)
    } else {
        (right, left)
    };
    let are_words =
        [load.value.ty(), gep.value.gep_type()].map(|ty| source.module.size_of(ty)) == [4, 4];
    (are_words && is_id(id) && shape(bits).is_uniform() && shape(gep.operands[0]).is_uniform())
        .then_some((gep, id, bits))
}
