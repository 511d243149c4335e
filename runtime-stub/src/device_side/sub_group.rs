//! The work-items that run in lockstep, and can read each other's values.

use super::intrinsics;
use bytemuck::Pod;

/// A run of work-items of one group that exchange values with no barrier: a warp, or the lanes of a vector.
///
/// Its size is a power of two, which [`reqd_sub_group_size`](crate::reqd_sub_group_size) can fix. The
/// last sub-group of a work-group may be partial. Every work-item of a sub-group must reach each
/// exchange, and the build checks that.
///
/// The `op` of a reduction or scan must be associative, and need not be commutative. It is only given
/// two runs of values that are next to each other, with the earlier run first.
#[derive(Clone, Copy, Debug)]
pub struct SubGroup(pub(super) ());

impl SubGroup {
    /// The work-items in a full sub-group.
    #[inline(always)]
    pub fn size(self) -> usize {
        intrinsics::sub_group_size()
    }

    /// The work-items in this one, which is less than the size if it is partial.
    #[inline(always)]
    pub fn lanes(self) -> usize {
        let items = intrinsics::group_size();
        let rest = items.wrapping_sub(self.index().wrapping_mul(self.size()));
        // With a required work-group size, the first test leaves a constant.
        if items & self.size().wrapping_sub(1) == 0 || rest >= self.size() {
            self.size()
        } else {
            rest
        }
    }

    /// This work-item's place in it.
    #[inline(always)]
    pub fn lane(self) -> usize {
        intrinsics::sub_group_lane()
    }

    /// Its place in the work-group.
    #[inline(always)]
    pub fn index(self) -> usize {
        intrinsics::sub_group_id()
    }

    /// The sub-groups in the work-group.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.needed_for(intrinsics::group_size())
    }

    /// The `value` of the work-item `lane`, which may differ for each. The lane is taken modulo the
    /// size, and one that a partial sub-group lacks gives some value.
    #[inline(always)]
    pub fn shuffle<T: Pod>(self, value: T, lane: usize) -> T {
        map_words(value, |word| intrinsics::shuffle(word, lane as u32))
    }

    /// The `value` of the lane whose number differs from this one's in the bits of `mask`.
    #[inline(always)]
    pub fn shuffle_xor<T: Pod>(self, value: T, mask: usize) -> T {
        self.shuffle(value, self.lane() ^ mask)
    }

    /// The `value` of the lane `distance` below, or this lane's own if there is none.
    #[inline(always)]
    pub fn shuffle_up<T: Pod>(self, value: T, distance: usize) -> T {
        let lane = self.lane();
        self.shuffle(
            value,
            if distance <= lane {
                lane.wrapping_sub(distance)
            } else {
                lane
            },
        )
    }

    /// The `value` of the lane `distance` above, or this lane's own if there is none.
    #[inline(always)]
    pub fn shuffle_down<T: Pod>(self, value: T, distance: usize) -> T {
        let lane = self.lane();
        let exists = distance < self.lanes().wrapping_sub(lane);
        self.shuffle(
            value,
            if exists {
                lane.wrapping_add(distance)
            } else {
                lane
            },
        )
    }

    /// The `value` of one `lane`, for all.
    #[inline(always)]
    pub fn broadcast<T: Pod>(self, value: T, lane: usize) -> T {
        self.shuffle(value, lane)
    }

    /// A bit for each lane, set where `vote` is true.
    #[inline(always)]
    pub fn ballot(self, vote: bool) -> u64 {
        intrinsics::ballot(vote)
    }

    /// Whether `vote` is true in some lane.
    #[inline(always)]
    pub fn any(self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// Whether `vote` is true in every lane.
    #[inline(always)]
    pub fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }

    /// The values of all lanes combined, for all. Neighbours are paired, then pairs of them, and so on.
    #[inline(always)]
    pub fn reduce<T: Pod>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.broadcast(self.reduce_to_first(value, self.lanes(), &op), 0)
    }

    /// The values of the lanes up to and including this one, combined.
    #[inline(always)]
    pub fn inclusive_scan<T: Pod>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.scan(value, self.size(), true, &op)
    }

    /// `start` and the values of the lanes before this one, combined.
    #[inline(always)]
    pub fn exclusive_scan<T: Pod>(self, value: T, start: T, op: impl Fn(T, T) -> T) -> T {
        // No result holds the value of the last lane.
        let is_needed = self.lane() != self.lanes().wrapping_sub(1);
        self.exclude(self.scan(value, self.size(), is_needed, &op), start, &op)
    }

    /// Combines the first `lanes` values. Only lane 0 has the result.
    #[inline(always)]
    pub(super) fn reduce_to_first<T: Pod>(
        self,
        mut value: T,
        lanes: usize,
        op: &impl Fn(T, T) -> T,
    ) -> T {
        let lane = self.lane();
        let mut distance = 1;
        while distance < self.size() {
            let other = self.shuffle_xor(value, distance);
            // The first lane of each run carries it on, and takes in the next run if there is one.
            let is_needed = lane & (distance << 1).wrapping_sub(1) == 0;
            #[allow(clippy::collapsible_if, reason = "the hint needs a branch of its own")]
            if intrinsics::if_observable(is_needed) {
                if lane | distance < lanes {
                    value = op(value, other);
                }
            }
            distance <<= 1;
        }
        value
    }

    /// An inclusive scan of the first `lanes` values. The last lane may say that its result is not needed.
    #[inline(always)]
    pub(super) fn scan<T: Pod>(
        self,
        mut value: T,
        lanes: usize,
        is_needed: bool,
        op: &impl Fn(T, T) -> T,
    ) -> T {
        let lane = self.lane();
        let mut distance = 1;
        while distance < self.size() {
            let before = self.shuffle(value, lane.wrapping_sub(distance));
            #[allow(clippy::collapsible_if, reason = "the hint needs a branch of its own")]
            if intrinsics::if_observable(is_needed) {
                if (distance <= lane) & (lane < lanes) {
                    value = op(before, value);
                }
            }
            distance <<= 1;
        }
        value
    }

    /// Turns an inclusive scan into an exclusive one from `start`.
    #[inline(always)]
    pub(super) fn exclude<T: Pod>(self, scanned: T, start: T, op: &impl Fn(T, T) -> T) -> T {
        let before = self.shuffle(scanned, self.lane().wrapping_sub(1));
        if self.lane() == 0 {
            start
        } else {
            op(start, before)
        }
    }

    /// The sub-groups that `items` work-items fill.
    #[inline(always)]
    pub(super) fn needed_for(self, items: usize) -> usize {
        items.wrapping_add(self.size().wrapping_sub(1)) >> self.size().trailing_zeros()
    }
}

/// Passes each 32 bits of `value` through `exchange`.
#[inline(always)]
pub(super) fn map_words<T: Pod>(value: T, exchange: impl Fn(u32) -> u32) -> T {
    /// A value that starts on a word, with zeros to fill its last one.
    #[repr(C, align(4))]
    struct Words<T>(T, [u8; 3]);

    let mut words = Words(value, [0; 3]);
    let first = &raw mut words as *mut u32;
    // SAFETY: the callers' words start within the value, and any bytes are a `Pod`.
    let exchange = |index: usize| unsafe { *first.add(index) = exchange(*first.add(index)) };
    // Numbers get no loop, so they stay in registers from the start.
    if const { size_of::<T>() > 0 } {
        exchange(0);
    }
    if const { size_of::<T>() > 4 } {
        exchange(1);
    }
    if const { size_of::<T>() > 8 } {
        let mut index = 2;
        while index < const { size_of::<T>().div_ceil(4) } {
            exchange(index);
            index = index.wrapping_add(1);
        }
    }
    words.0
}
