//! Finds the memory that each pointer points into: a parameter, a variable, a constant, or something unknown.
//!
//! Provenance follows offsets, selects and phis. A pointer that is loaded, made from an integer, or chosen between two
//! kinds of memory is [`Provenance::Unknown`].

use crate::analysis::cfg::{Callee, Cfg, InstId, Operand};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::Opcode;

/// `() -> ptr`, the private memory of the work-items that run side by side.
pub(crate) const LANE_MEMORY: &str = "aptus.lane_memory";

/// `(guard: i1, pointer) -> ptr`. An access through the result happens only if `guard` is true.
pub(crate) const GUARD: &str = "aptus.guard";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// No memory: the value is no pointer, or one that cannot be read through.
    Nowhere,
    /// The kernel parameter of this index.
    Param(usize),
    /// The `alloca` of this instruction.
    Private(InstId),
    /// Private memory that a back end has placed, with a call to [`LANE_MEMORY`].
    Lane,
    GroupScratch,
    Constant,
    Unknown,
}

impl Provenance {
    /// `provenances` is what [`provenances`] returned.
    pub(crate) fn of(operand: Operand, provenances: &[Self]) -> Self {
        let value = operand.value;
        match operand.inst {
            Some(inst) => provenances[inst],
            None if value.is_argument() => Self::Param(value.argument_index() / 2),
            None if value.as_global().is_some() => Self::Constant,
            // A constant expression on a global, or else null, a dangling address or poison.
            None => match value.operands().first() {
                Some(&value) => Self::of(Operand { value, inst: None }, provenances),
                None => Self::Nowhere,
            },
        }
    }

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, one) | (one, Self::Nowhere) => one,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }
}

/// The origin of each instruction's value.
pub(crate) fn provenances(cfg: &Cfg) -> Vec<Provenance> {
    let mut provenances = vec![Provenance::Nowhere; cfg.insts.len()];
    let is_pointer = |&id: &InstId| cfg.insts[id].value.ty().is_pointer();
    let pointers: Vec<_> = (0..cfg.insts.len()).filter(is_pointer).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &id in &pointers {
            let inst = &cfg.insts[id];
            let of = |operands: &[Operand]| {
                let each = operands.iter().map(|&it| Provenance::of(it, &provenances));
                each.fold(Provenance::Nowhere, Provenance::join)
            };
            let provenance = match (inst.opcode, &inst.callee) {
                (Opcode::Alloca, _) => Provenance::Private(id),
                (Opcode::Gep | Opcode::Freeze, _) => of(&inst.operands[..1]),
                (Opcode::Select, _) => of(&inst.operands[1..]),
                (Opcode::Phi, _) => of(&inst.operands),
                (_, Callee::Aptus(Intrinsic::GroupScratch)) => Provenance::GroupScratch,
                (_, Callee::Other(name)) if name == LANE_MEMORY => Provenance::Lane,
                (_, Callee::Other(name)) if name == GUARD => of(&inst.operands[1..]),
                _ => Provenance::Unknown,
            };
            changed |= std::mem::replace(&mut provenances[id], provenance) != provenance;
        }
    }
    provenances
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_module;

    #[test]
    fn a_pointer_keeps_its_provenance_until_it_is_mixed_or_loaded() {
        let ir = "@table = constant i32 0
            define void @aptus.kernel(ptr %a, i64 %a_len, ptr %b, i64 %b_len, i1 %c) {
              %variable = alloca i32
              %element = getelementptr i32, ptr %b, i64 1
              %or_null = select i1 %c, ptr %element, ptr null
              %constant = getelementptr i32, ptr @table, i64 %a_len
              %mixed = select i1 %c, ptr %a, ptr %variable
              %loaded = load ptr, ptr %a
              ret void
            }";
        use Provenance::*;
        let found = with_module(ir, |module| provenances(&Cfg::of_kernel(module)));
        assert_eq!(
            found,
            [Private(0), Param(1), Param(1), Constant, Unknown, Unknown]
        );
    }
}
