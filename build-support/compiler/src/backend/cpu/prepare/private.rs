//! Lays out the scratch memory in which each work-item has its own copy of a variable.

use crate::analysis::provenance::LANE_MEMORY;
use crate::ir::calls::query;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Builder, Value};

/// `() -> usize`, the work-item's place in its gang.
pub(crate) const LANE: &str = "aptus.cpu.lane";
/// `() -> usize`, the work-items of a full gang.
pub(crate) const LANES: &str = "aptus.cpu.lanes";

/// The memory for what work-items keep to themselves.
pub(crate) struct PrivateMemory {
    /// For each work-item.
    pub(crate) bytes: u64,
    /// Whether a whole work-group needs its copies at once, and not only a gang.
    pub(crate) for_group: bool,
}

/// All the copies of one variable.
pub(super) struct VariableCopies<'c> {
    pub(super) start: Value<'c>,
    pub(super) count: Value<'c>,
    /// The index of the work-item's own.
    own: Value<'c>,
}

impl<'c> VariableCopies<'c> {
    /// The work-item's own, if each copy is `size` bytes in one piece.
    pub(super) fn own_copy(&self, b: &Builder<'_, 'c>, size: u64) -> Value<'c> {
        b.advance(self.start, b.mul(self.own, self.own.ty().constant(size)))
    }
}

impl PrivateMemory {
    /// Returns the offset of a new variable.
    pub(super) fn reserve(&mut self, size: u64, align: u64) -> u64 {
        self.bytes = self.bytes.next_multiple_of(align.max(4)) + size;
        self.bytes - size
    }

    pub(super) fn locate<'c>(&self, b: &Builder<'_, 'c>, offset: u64) -> VariableCopies<'c> {
        let i64 = b.context().int(64);
        let ask = |id: Intrinsic| query(b, &id.symbol(), i64);
        let size = |axis| ask(Intrinsic::Coordinate(Coordinate::LocalSize, axis));
        let own = match self.for_group {
            true => ask(Intrinsic::LocalLinearId),
            false => query(b, LANE, i64),
        };
        let count = match self.for_group {
            true => b.mul(b.mul(size(0), size(1)), size(2)),
            false => query(b, LANES, i64),
        };
        let memory = query(b, LANE_MEMORY, b.context().pointer());
        let start = b.advance(memory, b.mul(count, i64.constant(offset)));
        VariableCopies { start, count, own }
    }
}
