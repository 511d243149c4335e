//! The operations at which work-items meet. A sub-group is a pack.

use super::{Emitter, Packs};
use crate::analysis::cfg::{Callee, Inst, Operand};
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::prepare::{KEEP, NEXT_PHASE};
use aptus_core::record::CpuIsa;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::Value;

impl<'c> Emitter<'_, '_, 'c> {
    /// `None` for any other instruction.
    pub(super) fn collective(&self, inst: &Inst<'c>, shape: Shape) -> Option<Packs<'c>> {
        let (b, operands) = (self.b, &inst.operands);
        let intrinsic = match &inst.callee {
            Callee::Aptus(intrinsic) => intrinsic,
            Callee::Other(name) => {
                let variable = match name.strip_prefix(KEEP) {
                    Some(index) => self.place.carried[index.parse::<usize>().ok()?].after,
                    None => (name == NEXT_PHASE).then_some(self.place.next_phase)?,
                };
                b.set(variable, self.agreed(operands[0]));
                return Some(Vec::new());
            }
            _ => return None,
        };
        Some(match intrinsic {
            Intrinsic::GroupUniform => vec![self.agreed(operands[0])],
            Intrinsic::Ballot => {
                let lanes = self.lanes_where(&self.vectors(operands[0]), true);
                lanes
                    .into_iter()
                    .map(|lanes| b.resize(self.bits(lanes), inst.value.ty()))
                    .collect()
            }
            Intrinsic::Shuffle => {
                let lanes = self.held_like(operands[1], shape);
                let values = self.vectors(operands[0]).into_iter();
                values
                    .zip(lanes)
                    .map(|(values, lanes)| self.permute(b.freeze(values), lanes))
                    .collect()
            }
            _ => return None,
        })
    }

    /// The value of an operand that the whole work-group has, though the analysis may not see that.
    fn agreed(&self, operand: Operand<'c>) -> Value<'c> {
        match self.shape(operand) {
            Shape::Varying => self
                .b
                .extract_element(self.vectors(operand)[0], self.b.size(0)),
            Shape::Linear(_) => self.base(operand, 0),
        }
    }

    /// Picks one lane of `values`, or one for each lane.
    pub(super) fn permute(&self, values: Value<'c>, lanes: Value<'c>) -> Value<'c> {
        let (b, width) = (self.b, self.gang.width);
        let lanes = b.and(lanes, lanes.ty().constant(width - 1));
        if lanes.ty() == lanes.ty().scalar() {
            return b.extract_element(values, lanes);
        }
        let constant = (0..width)
            .map(|lane| Some(lanes.element(lane)?.as_u64()? as u32))
            .collect::<Option<Vec<_>>>();
        match constant {
            Some(lanes) => b.shuffle(values, values, lanes),
            None if self.source.isa.predicates && width == 16 => {
                b.intrinsic("llvm.x86.avx512.permvar.si.512", &[], &[values, lanes])
            }
            None if self.source.isa.name == CpuIsa::Avx2 && width == 8 => {
                b.intrinsic("llvm.x86.avx2.permd", &[], &[values, lanes])
            }
            None => (0..width)
                .map(|lane| b.size(lane))
                .fold(values, |result, lane| {
                    b.insert_element(
                        result,
                        b.extract_element(values, b.extract_element(lanes, lane)),
                        lane,
                    )
                }),
        }
    }
}
