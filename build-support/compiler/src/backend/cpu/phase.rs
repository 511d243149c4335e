//! What is known of a phase whatever gang runs it. The planner and the vectoriser both start from this.

use super::access_groups::AccessGroups;
use super::affine::Affine;
use super::isa::Isa;
use super::prepare::Prepared;
use crate::analysis::cfg::{Cfg, Inst, Operand};
use crate::analysis::provenance::{Provenance, provenances};
use crate::ir::PortableKernel;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Function, Module, Opcode};

pub(super) struct AnalysedPhase<'c> {
    pub(super) module: &'c Module<'c>,
    pub(super) function: Function<'c>,
    pub(super) kernel: &'c PortableKernel,
    pub(super) prepared: &'c Prepared<'c>,
    pub(super) isa: &'c Isa,
    pub(super) cfg: Cfg<'c>,
    pub(super) access_groups: AccessGroups,
    provenances: Vec<Provenance>,
}

/// Analyses each phase in `module`, which is the prepared module or a copy of it.
pub(super) fn analyse_phases<'c>(
    module: &'c Module<'c>,
    kernel: &'c PortableKernel,
    prepared: &'c Prepared<'c>,
    isa: &'c Isa,
) -> Vec<AnalysedPhase<'c>> {
    Vec::from_iter(prepared.phases.iter().map(|phase| {
        let function = module.function(&phase.function).expect("a copy is whole");
        let cfg = Cfg::new(module, function);
        let provenances = provenances(&cfg);
        AnalysedPhase {
            module,
            function,
            kernel,
            prepared,
            isa,
            access_groups: AccessGroups::new(module, &cfg, &provenances),
            cfg,
            provenances,
        }
    }))
}

impl<'c> AnalysedPhase<'c> {
    /// The instruction whose result `operand` is, if it has this opcode.
    pub(super) fn made_by(&self, operand: Operand, opcode: Opcode) -> Option<&Inst<'c>> {
        Some(&self.cfg.insts[operand.inst?]).filter(|inst| inst.opcode == opcode)
    }

    pub(super) fn affine(&self, operand: Operand<'c>) -> Affine<'c> {
        Affine::of(self.module, &self.cfg, operand)
    }

    /// The memory that `inst` reads or writes, if it does.
    pub(super) fn memory_of(&self, inst: &Inst) -> Option<Provenance> {
        let address = inst.operands[inst.address_index()?];
        Some(Provenance::of(address, &self.provenances))
    }

    /// Whether `inst` touches memory that only the running thread has.
    pub(super) fn touches_scratch(&self, inst: &Inst) -> bool {
        use Provenance::{GroupScratch, Lane};
        matches!(self.memory_of(inst), Some(GroupScratch | Lane))
            || self.touches_param(inst, [ParamKind::Local, ParamKind::LocalSlice])
    }

    /// Whether `inst` touches a parameter of one of these kinds.
    pub(super) fn touches_param(&self, inst: &Inst, kinds: [ParamKind; 2]) -> bool {
        let is_wanted = |index: usize| kinds.contains(&self.kernel.params[index].kind);
        matches!(self.memory_of(inst), Some(Provenance::Param(index)) if is_wanted(index))
    }
}
