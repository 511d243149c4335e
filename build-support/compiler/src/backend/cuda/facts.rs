//! What the passes of this back end ask about a kernel: its control flow, and the memory that each access touches.

use crate::analysis::cfg::{Cfg, Inst, Operand};
use crate::analysis::provenance::{Provenance, provenances};
use crate::ir::PortableKernel;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Module, Opcode};

/// See [`CudaCode::starts_early`](aptus_core::record::CudaCode::starts_early).
pub(super) fn starts_early(capability: u16) -> bool {
    capability >= 90
}

pub(super) struct KernelFacts<'a, 'c> {
    pub(super) portable: &'a PortableKernel,
    /// The compute capability that the PTX asks for.
    pub(super) capability: u16,
    /// Whether every id, the number of work-items and the length of each buffer fits an `i32`.
    pub(super) is_small: bool,
    pub(super) cfg: Cfg<'c>,
    provenances: Vec<Provenance>,
}

impl<'a, 'c> KernelFacts<'a, 'c> {
    pub(super) fn new(
        module: &'c Module<'c>,
        portable: &'a PortableKernel,
        capability: u16,
    ) -> Self {
        let cfg = Cfg::of_kernel(module);
        Self {
            portable,
            capability,
            is_small: false,
            provenances: provenances(&cfg),
            cfg,
        }
    }

    /// The memory that `access` reads or writes.
    pub(super) fn provenance(&self, access: &Inst) -> Provenance {
        access.address_index().map_or(Provenance::Nowhere, |index| {
            Provenance::of(access.operands[index], &self.provenances)
        })
    }

    /// The memory that `pointer` points into.
    pub(super) fn provenance_of(&self, pointer: Operand) -> Provenance {
        Provenance::of(pointer, &self.provenances)
    }

    /// Whether `inst` writes memory that is not the work-item's own variable.
    pub(super) fn writes_outside(&self, inst: &Inst) -> bool {
        inst.address_index().is_some()
            && inst.opcode != Opcode::Load
            && !matches!(self.provenance(inst), Provenance::Private(_))
    }

    /// Whether `inst` reads memory that is not the work-item's own variable, and that may change.
    pub(super) fn reads_changing(&self, inst: &Inst) -> bool {
        inst.address_index().is_some()
            && inst.opcode != Opcode::Store
            && !self.is_read_only(inst)
            && !matches!(self.provenance(inst), Provenance::Private(_))
    }

    /// The kind of the parameter whose memory `access` reads or writes.
    pub(super) fn param_kind(&self, access: &Inst) -> Option<ParamKind> {
        match self.provenance(access) {
            Provenance::Param(index) => Some(self.portable.params[index].kind),
            _ => None,
        }
    }

    /// Whether `access` reads memory that nothing writes during the launch.
    pub(super) fn is_read_only(&self, access: &Inst) -> bool {
        let kind = self.param_kind(access);
        matches!(kind, Some(ParamKind::Value | ParamKind::Slice))
            || self.provenance(access) == Provenance::Constant
    }

    /// Whether `access` is sure to be in local memory, which CUDA calls shared.
    pub(super) fn is_local(&self, access: &Inst) -> bool {
        let kind = self.param_kind(access);
        matches!(kind, Some(ParamKind::Local | ParamKind::LocalSlice))
            || self.provenance(access) == Provenance::GroupScratch
    }
}
