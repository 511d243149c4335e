//! Operations that involve several work-items: those of a sub-group, which is a pack, and those that hand values from
//! one phase of a work-group to the next.

use super::{Emitter, GangValue};
use crate::analysis::cfg::{Callee, Inst, Operand};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::prepare::{KEEP, NEXT_PHASE};
use crate::backend::cpu::vectorise::transpose;
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::Value;

impl<'c> Emitter<'c> {
    /// `None` for any other instruction.
    pub(super) fn collective(&self, inst: &Inst<'c>, shape: Shape) -> Option<GangValue<'c>> {
        let (b, operands) = (self.b, &inst.operands);
        Some(match &inst.callee {
            Callee::Aptus(Intrinsic::GroupUniform) => vec![self.group_uniform(operands[0])],
            Callee::Aptus(Intrinsic::Ballot) => {
                let lanes = self.lanes_where(&self.vectors(operands[0]), true);
                self.per_pack(|pack| b.resize(self.bits(lanes[pack]), inst.value.ty()))
            }
            Callee::Aptus(Intrinsic::Shuffle) => {
                let lanes = self.held_like(operands[1], shape);
                let packs = self.vectors(operands[0]).into_iter().zip(lanes);
                Vec::from_iter(packs.map(|(values, lanes)| self.permute(b.freeze(values), lanes)))
            }
            Callee::Other(name) => {
                let variable = match name.strip_prefix(KEEP) {
                    Some(index) => self.inputs.carried[index.parse::<usize>().ok()?].after,
                    None => (name == NEXT_PHASE).then_some(self.inputs.next_phase)?,
                };
                b.set(variable, self.group_uniform(operands[0]));
                Vec::new()
            }
            _ => return None,
        })
    }

    /// The value of an operand that the whole work-group has, though the analysis may not see that.
    fn group_uniform(&self, operand: Operand<'c>) -> Value<'c> {
        match self.shape(operand) {
            Shape::Varying => (self.b).extract_element(self.vectors(operand)[0], self.b.size(0)),
            Shape::Linear(_) => self.base(operand, 0),
        }
    }

    /// Picks from `values` the lane that `lanes` names, or the one that each of its lanes names.
    pub(super) fn permute(&self, values: Value<'c>, lanes: Value<'c>) -> Value<'c> {
        let (b, width) = (self.b, transpose::lanes(values));
        let lanes = b.and(lanes, lanes.ty().constant(width - 1));
        if lanes.ty() == lanes.ty().scalar() {
            return b.extract_element(values, lanes);
        }
        let constants = (0..width).map(|lane| Some(lanes.element(lane)?.as_u64()? as u32));
        if let Some(lanes) = constants.collect::<Option<Vec<_>>>() {
            return b.shuffle(values, values, lanes);
        }
        let native = |name| b.intrinsic(name, &[], &[values, lanes]);
        match (self.phase.isa.name, width) {
            (CpuIsa::Avx512, 16) => native("llvm.x86.avx512.permvar.si.512"),
            (CpuIsa::Avx2, 8) => native("llvm.x86.avx2.permd"),
            _ => (0..width).fold(values, |result, lane| {
                let picked = b.extract_element(values, b.extract_element(lanes, b.size(lane)));
                b.insert_element(result, picked, b.size(lane))
            }),
        }
    }
}
