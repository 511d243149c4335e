//! Buffers of counters that a kernel only adds to. Each thread counts in a copy of its own, with plain
//! additions, and adds the copy to the buffer at the end of its share. Nothing in the kernel can tell.

use super::Source;
use super::frame::Frame;
use crate::analysis::cfg::Inst;
use crate::analysis::provenance::Provenance;
use aptus_core::abi::ParamKind;
use aptus_llvm::{AtomicOp, IntPredicate, Opcode, Ordering, Type, Value};

/// The scratch memory for each copy. A larger buffer is updated directly.
pub(super) const TALLY_BYTES: u64 = 64 << 10;
/// Clearing and merging a copy pays only if it has at most this many counters for each work-item.
const COUNTERS_PER_ITEM: u64 = 4;

/// The indices of the parameters that qualify.
pub(super) fn tallied_params(phases: &[&Source]) -> Vec<usize> {
    let Source { kernel, module, .. } = phases[0];
    let mut counts = vec![Some(0); kernel.params.len()];
    for source in phases {
        for inst in &source.cfg.insts {
            let provenance = source.memory_of(inst);
            if provenance == Some(Provenance::Unknown) || orders_memory(inst) {
                return Vec::new();
            }
            if let Some(Provenance::Param(index)) = provenance {
                let only_adds = inst.opcode == Opcode::AtomicRmw
                    && matches!(inst.value.atomic_op(), AtomicOp::Add | AtomicOp::Sub)
                    && !inst.value.is_used()
                    && module.size_of(inst.value.ty()) == kernel.params[index].size;
                counts[index] = counts[index].filter(|_| only_adds).map(|count| count + 1);
            }
        }
    }
    (0..counts.len())
        .filter(|&index| kernel.params[index].kind == ParamKind::Atomics && counts[index] > Some(0))
        .collect()
}

/// Whether other threads could learn from this instruction that earlier ones have happened.
fn orders_memory(inst: &Inst) -> bool {
    match inst.opcode {
        Opcode::Fence | Opcode::CmpXchg => true,
        Opcode::Load | Opcode::Store | Opcode::AtomicRmw => !matches!(
            inst.value.ordering(),
            Ordering::NotAtomic | Ordering::Relaxed
        ),
        _ => false,
    }
}

pub(super) struct Tally<'c> {
    pub(super) param: usize,
    /// Whether this call counts in the copy.
    pub(super) is_copied: Value<'c>,
    buffer: Value<'c>,
    len: Value<'c>,
    copy: Value<'c>,
    ty: Type<'c>,
}

impl<'c> Tally<'c> {
    /// Clears `copy` and puts it in the buffer's place among `arguments`, if `items` work-items make that worthwhile.
    pub(super) fn open(
        b: &Frame<'_, 'c>,
        source: &Source,
        param: usize,
        arguments: &mut [Value<'c>],
        copy: Value<'c>,
        items: Value<'c>,
    ) -> Self {
        let (size, buffer, len) = (
            source.kernel.params[param].size,
            arguments[2 * param],
            arguments[2 * param + 1],
        );
        let most = b.min(
            b.mul(items, b.size(COUNTERS_PER_ITEM)),
            b.size(TALLY_BYTES / size),
        );
        let is_copied = b.icmp(IntPredicate::Ult, b.sub(len, b.size(1)), most);
        arguments[2 * param] = b.select(is_copied, copy, buffer);
        let tally = Self {
            param,
            is_copied,
            buffer,
            len,
            copy,
            ty: b.context().int(8 * size as u32),
        };
        tally.for_each_counter(b, |counter, _| {
            b.store(tally.ty.zero(), counter);
        });
        tally
    }

    pub(super) fn close(&self, b: &Frame<'_, 'c>) {
        self.for_each_counter(b, |counter, index| {
            let count = b.load(self.ty, counter);
            b.when(b.icmp(IntPredicate::Ne, count, self.ty.zero()), || {
                b.atomic(
                    AtomicOp::Add,
                    b.gep(self.ty, self.buffer, &[index]),
                    count,
                    Ordering::Relaxed,
                );
            });
        });
    }

    fn for_each_counter(&self, b: &Frame<'_, 'c>, body: impl FnOnce(Value<'c>, Value<'c>)) {
        b.when(self.is_copied, || {
            b.count(b.size(0), self.len, 1, |index| {
                body(b.gep(self.ty, self.copy, &[index]), index)
            })
        });
    }
}
