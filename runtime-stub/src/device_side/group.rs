//! Reductions, scans and broadcasts across a work-group.

use super::intrinsics::{self, barrier};
use super::sub_group::{SubGroup, map_words};
use aptus_core::abi::GROUP_SCRATCH_PER_SUB_GROUP;
use bytemuck::Pod;
use std::marker::PhantomData;

/// A work-item's work-group, for operations in which all its work-items take part.
///
/// Each holds a [`barrier`](crate::Item::barrier), so the whole group must reach it, and the build checks
/// that. Values are at most 16 bytes. An `op` must be associative, and need not be commutative.
/// It is only given two runs of values that are next to each other, with the earlier run first.
///
/// ```no_run
/// use aptus::prelude::*;
///
/// #[kernel]
/// fn sum(item: Item, x: &[f32], total: &[AtomicF32]) {
///     let mine = x.get(item.index()).copied().unwrap_or(0.0);
///     let ours = item.group().reduce(mine, |a, b| a + b);
///     if item.local_index() == 0 {
///         total[0].fetch_add(ours, Relaxed);
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Group(pub(super) ());

const SUB: SubGroup = SubGroup(());

impl Group {
    /// The values of all work-items combined, for all.
    ///
    /// Neighbours are paired, then pairs of them, and so on. The order does not depend on the
    /// sub-group size, so a sum of floats has the same bits on every device.
    #[inline(always)]
    pub fn reduce<T: Pod>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        if intrinsics::is_cpu_target() {
            return reduce_by_levels(value, op);
        }
        if intrinsics::combines_in_turn() {
            return reduce_in_turn(value, op);
        }
        let slots = Slots::new();
        let mut value = SUB.reduce_to_first(value, SUB.lanes(), &op);
        if SUB.lane() == 0 {
            slots.set(SUB.index(), value);
        }
        barrier();
        if SUB.index() == 0 {
            // Each lane takes a block of slots. It is one slot, unless sub-groups outnumber lanes.
            let count = SUB.count();
            let doublings =
                usize::BITS.wrapping_sub(SUB.needed_for(count).wrapping_sub(1).leading_zeros());
            let first = SUB.lane().wrapping_shl(doublings);
            slots.reduce_block(first, 1usize.wrapping_shl(doublings), count, &op);
            if first < count {
                value = slots.get(first);
            }
            let blocks = count
                .wrapping_sub(1)
                .wrapping_shr(doublings)
                .wrapping_add(1);
            value = SUB.reduce_to_first(value, blocks, &op);
            if SUB.lane() == 0 {
                slots.set(0, value);
            }
        }
        barrier();
        slots.take(0)
    }

    /// The values of the work-items up to and including this one, combined.
    #[inline(always)]
    pub fn inclusive_scan<T: Pod>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        if intrinsics::combines_in_turn() {
            let (len, index) = (intrinsics::group_size(), intrinsics::local_linear_id());
            return scan_in_turn(value, op, len, index);
        }
        let (scanned, earlier) = scan(value, true, &op);
        if SUB.index() == 0 {
            scanned
        } else {
            op(earlier, scanned)
        }
    }

    /// `start` and the values of the work-items before this one, combined.
    #[inline(always)]
    pub fn exclusive_scan<T: Pod>(self, value: T, start: T, op: impl Fn(T, T) -> T) -> T {
        // No result holds the value of the last work-item.
        let last = intrinsics::group_size().wrapping_sub(1);
        let index = intrinsics::local_linear_id();
        if intrinsics::combines_in_turn() {
            let before = scan_in_turn(value, &op, last, index.saturating_sub(1));
            return if index == 0 { start } else { op(start, before) };
        }
        let (scanned, earlier) = scan(value, index != last, &op);
        SUB.exclude(
            scanned,
            if SUB.index() == 0 {
                start
            } else {
                op(start, earlier)
            },
            &op,
        )
    }

    /// The `value` of the work-item with this local index, for all. The build knows that the result
    /// is the same across the group, so a barrier may depend on it.
    ///
    /// All must give the same index. It panics if the group has no such work-item.
    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Pod>(self, value: T, local_index: usize) -> T {
        assert!(
            local_index < intrinsics::group_size(),
            "the work-group has no work-item with this index"
        );
        let slots = Slots::new();
        if intrinsics::local_linear_id() == local_index {
            slots.set(0, value);
        }
        barrier();
        slots.take(0)
    }

    /// Whether `vote` is true in some work-item. A barrier may depend on the result.
    #[inline(always)]
    pub fn any(self, vote: bool) -> bool {
        self.reduce(vote as u32, |a, b| a | b) != 0
    }

    /// Whether `vote` is true in every work-item. A barrier may depend on the result.
    #[inline(always)]
    pub fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }
}

/// The same tree as with shuffles, one level after another. On a CPU a barrier is free, and this keeps vectors full.
#[inline(always)]
fn reduce_by_levels<T: Pod>(value: T, op: impl Fn(T, T) -> T) -> T {
    let (slots, index) = (Slots::new(), intrinsics::local_linear_id());
    slots.set(index, value);
    let (mut level, mut count) = (0usize, intrinsics::group_size());
    while count > 1 {
        barrier();
        let (left, next) = (index.wrapping_mul(2), level.wrapping_add(count));
        if left < count {
            let mut value = slots.get(level.wrapping_add(left));
            if count & 1 == 0 || left != count.wrapping_sub(1) {
                value = op(value, slots.get(level.wrapping_add(left).wrapping_add(1)));
            }
            slots.set(next.wrapping_add(index), value);
        }
        (level, count) = (next, count.wrapping_sub(count >> 1));
    }
    barrier();
    slots.take(level)
}

/// The same tree again, all by one work-item. An OpenCL driver for a CPU runs the branches around
/// it for one, but any other branch for every work-item, with masks.
#[inline(always)]
fn reduce_in_turn<T: Pod>(value: T, op: impl Fn(T, T) -> T) -> T {
    let (slots, index) = (Slots::new(), intrinsics::local_linear_id());
    slots.set(index, value);
    barrier();
    if index == 0 {
        let mut count = intrinsics::group_size();
        // Three levels at once stay in registers.
        while count & 7 == 0 && count != 0 {
            count >>= 3;
            let mut slot = 0;
            while slot < count {
                let two = |at: usize| op(slots.get(slot << 3 | at), slots.get(slot << 3 | at | 1));
                slots.set(slot, op(op(two(0), two(2)), op(two(4), two(6))));
                slot = slot.wrapping_add(1);
            }
        }
        // Each level is packed at the start. Intel's runtime miscompiles the strided loops of `reduce_block`.
        while count > 1 {
            let (pairs, mut slot) = (count >> 1, 0);
            while slot < pairs {
                slots.set(slot, op(slots.get(slot << 1), slots.get(slot << 1 | 1)));
                slot = slot.wrapping_add(1);
            }
            if count & 1 == 1 {
                slots.set(pairs, slots.get(pairs << 1));
            }
            count = count.wrapping_sub(pairs);
        }
    }
    barrier();
    slots.take(0)
}

/// The inclusive scan of the first `len` values at `slot`, which one work-item works out for all.
#[inline(always)]
fn scan_in_turn<T: Pod>(value: T, op: impl Fn(T, T) -> T, len: usize, slot: usize) -> T {
    let (slots, index) = (Slots::new(), intrinsics::local_linear_id());
    slots.set(index, value);
    barrier();
    if index == 0 {
        let (mut total, mut next) = (value, 1);
        while next < len {
            total = op(total, slots.get(next));
            slots.set(next, total);
            next = next.wrapping_add(1);
        }
    }
    barrier();
    let scanned = slots.get(slot);
    barrier();
    scanned
}

/// The inclusive scan within the sub-group, and all earlier sub-groups combined, if there are any.
/// The group's last work-item may say that the first of those is not needed.
#[inline(always)]
fn scan<T: Pod>(value: T, is_needed: bool, op: &impl Fn(T, T) -> T) -> (T, T) {
    let slots = Slots::new();
    let scanned = SUB.scan(value, SUB.size(), is_needed, op);
    if SUB.lane() == SUB.lanes().wrapping_sub(1) {
        slots.set(SUB.index(), scanned);
    }
    barrier();
    // No one needs the total of the last sub-group. Where there are others, the first is full.
    let count = SUB.count().wrapping_sub(1);
    if SUB.index() == 0 {
        let (mut base, mut carry) = (0usize, value);
        while base < count {
            let slot = base.wrapping_add(SUB.lane());
            let mut total = if slot < count { slots.get(slot) } else { value };
            total = SUB.scan(total, count.wrapping_sub(base), true, op);
            if slot < count {
                if base > 0 {
                    total = op(carry, total);
                }
                slots.set(slot, total);
            }
            carry = SUB.broadcast(total, SUB.size().wrapping_sub(1));
            base = base.wrapping_add(SUB.size());
        }
    }
    barrier();
    let earlier = if SUB.index() == 0 {
        value
    } else {
        slots.get(SUB.index().wrapping_sub(1))
    };
    barrier();
    (scanned, earlier)
}

/// The group's scratch memory, as a `T` for each sub-group or work-item. Every operation ends with a
/// barrier after its last read, so the next may write at once.
#[derive(Clone, Copy)]
struct Slots<T>(PhantomData<T>);

impl<T: Pod> Slots<T> {
    #[inline(always)]
    fn new() -> Self {
        const {
            assert!(
                size_of::<T>() as u64 <= GROUP_SCRATCH_PER_SUB_GROUP,
                "a work-group exchanges values of at most 16 bytes"
            )
        };
        Self(PhantomData)
    }

    #[inline(always)]
    fn get(self, slot: usize) -> T {
        // SAFETY: this module keeps to the slots that the target has, and any bytes are a `Pod`.
        unsafe { *(intrinsics::group_scratch() as *const T).add(slot) }
    }

    #[inline(always)]
    fn set(self, slot: usize, value: T) {
        // SAFETY: this module keeps to the slots that the target has.
        unsafe { *(intrinsics::group_scratch() as *mut T).add(slot) = value }
    }

    /// Combines in pairs those of the `len` slots from `first` that are below `count`, into the first.
    #[inline(always)]
    fn reduce_block(self, first: usize, len: usize, count: usize, op: &impl Fn(T, T) -> T) {
        let mut distance = 1;
        while distance < len {
            let mut offset = 0;
            while offset < len {
                let left = first.wrapping_add(offset);
                let right = left.wrapping_add(distance);
                if right < count {
                    self.set(left, op(self.get(left), self.get(right)));
                }
                offset = offset.wrapping_add(distance << 1);
            }
            distance <<= 1;
        }
    }

    /// Ends an operation whose result is in `slot`, after a barrier.
    #[inline(always)]
    fn take(self, slot: usize) -> T {
        let value = self.get(slot);
        barrier();
        // SAFETY: all read one slot, between two barriers with no write between them.
        map_words(value, |word| unsafe { intrinsics::group_uniform(word) })
    }
}
