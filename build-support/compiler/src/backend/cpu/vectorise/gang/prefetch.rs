//! Prefetches what the next run of a work-group's phase will touch.
//!
//! A phase that fills local memory reads a burst of short rows, and then the memory system idles while other phases
//! compute. The processor cannot foresee the next burst. But it lies as far beyond this one as this one lay beyond the
//! last, whether it belongs to the next work-group or to the next turn of a loop around barriers.

use super::Emitter;
use crate::analysis::cfg::{Inst, Operand};
use crate::analysis::provenance::Provenance;
use crate::backend::cpu::access_groups::MOST_GROUP_BYTES as LINE;
use crate::backend::cpu::phase::AnalysedPhase;
use crate::backend::cpu::vectorise::builder::{StructuredBuilder, Variable};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{IntPredicate, Value};
use std::collections::HashMap;

/// Asks for a cache line to be brought to the second level, where rows a power of two apart do not evict each other.
pub(super) fn prefetch<'c>(b: &StructuredBuilder<'c>, address: Value<'c>) {
    let [read, second_level, data] = [0, 2, 1].map(|it| b.context().int(32).constant(it));
    b.intrinsic(
        "llvm.prefetch",
        &[address.ty()],
        &[address, read, second_level, data],
    );
}

/// What all the versions of an access know of its earlier runs.
#[derive(Clone, Copy)]
pub(crate) struct History<'c> {
    /// Its address in the first gang of the last run, and how far that was from the one before.
    last: Variable<'c>,
    distance: Variable<'c>,
}

/// A history for each access to a buffer that a kernel with barriers makes outside the loops of its phases.
pub(crate) fn histories<'c>(
    b: &StructuredBuilder<'c>,
    phases: &[AnalysedPhase<'c>],
) -> HashMap<Value<'c>, History<'c>> {
    let mut histories = HashMap::new();
    for phase in phases.iter().filter(|_| phases.len() > 1) {
        for inst in &phase.cfg.insts {
            let is_buffer = matches!(phase.memory_of(inst), Some(Provenance::Param(_)))
                && !phase.touches_scratch(inst);
            if is_buffer && phase.cfg.blocks[inst.block].loop_header.is_none() {
                let [last, distance] = [(); 2].map(|()| b.zeroed_variable(b.context().int(64)));
                histories.insert(inst.value, History { last, distance });
            }
        }
    }
    histories
}

impl<'c> Emitter<'c> {
    /// For an access whose packs each cover so many `bytes` from `address`.
    pub(super) fn prefetch_next_run(&self, access: &Inst<'c>, address: Operand<'c>, bytes: i64) {
        let (b, local_id) = (self.b, self.inputs.answers.get(&Intrinsic::LocalLinearId));
        let (Some(&local_id), Some(&History { last, distance })) =
            (local_id, self.inputs.histories.get(&access.value))
        else {
            return;
        };
        let here = b.freeze(b.reinterpret(self.base(address, 0), local_id.ty()));
        let is_first = b.icmp(IntPredicate::Eq, local_id, b.size(0));
        let ahead = b.select(is_first, b.sub(here, b.get(last)), b.get(distance));
        b.set(distance, ahead);
        b.set(last, b.select(is_first, here, b.get(last)));
        for pack in self.packs() {
            // Short packs share lines.
            if bytes >= LINE || pack as i64 * bytes % LINE == 0 {
                let next = b.advance(self.base(address, pack), ahead);
                (0..bytes)
                    .step_by(LINE as usize)
                    .for_each(|line| prefetch(b, b.offset(next, line)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::cpu::plan::Gang;
    use crate::backend::cpu::testing::{kernel_of, vectorised_with};
    use crate::ir::PortableKernel;
    use aptus_core::{abi::ParamKind, record::CpuIsa};

    fn prefetches(from: &str, then: &str) -> bool {
        let kernel = PortableKernel {
            uses_work_group: true,
            ..kernel_of(ParamKind::LocalSlice)
        };
        let body = format!(
            "%from = getelementptr i32, ptr {from}, i64 %i
            %v = load i32, ptr %from
            %w = add i32 %v, 1
            %to = getelementptr i32, ptr %y, i64 %i
            store i32 %w, ptr %to
            {then}"
        );
        let (_, ir) = vectorised_with(&kernel, CpuIsa::Avx2, Gang::partial(8), &body);
        ir.contains("llvm.prefetch")
    }

    #[test]
    fn a_burst_from_a_buffer_is_prefetched_only_if_other_phases_come_between() {
        let barrier = "call void @aptus.barrier()";
        assert!(prefetches("%x", barrier));
        assert!(!prefetches("%x", "") && !prefetches("%y", barrier));
    }
}
