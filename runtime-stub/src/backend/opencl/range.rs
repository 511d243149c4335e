//! The range that the driver gets for a launch.

use aptus_core::abi::LaunchShape;

/// Extents, fastest first.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub(super) global: [u64; 3],
    pub(super) local: [u64; 3],
}

/// What bears on the work-groups of a kernel that cannot tell them.
pub(super) struct Limits {
    pub(super) most_items: u64,
    /// Fastest first.
    pub(super) extents: [u64; 3],
    pub(super) compute_units: u64,
}

impl Range {
    /// The work-groups are the launch's own. `in_one_row` lays each along axis 0.
    pub(super) fn grouped(shape: &LaunchShape, in_one_row: bool) -> Self {
        let local = if in_one_row {
            [shape.local.iter().product(), 1, 1]
        } else {
            shape.local
        };
        let global = [0, 1, 2].map(|axis| shape.global[axis] / shape.local[axis] * local[axis]);
        Self { global, local }
    }

    /// Covers `global` with work-groups whose extents are powers of two. A driver would choose
    /// divisors, which may be 1, and some compile a kernel again for each new size.
    #[inline]
    pub(super) fn covering(global: [u64; 3], limits: &Limits) -> Self {
        /// Fills a vector or a GPU's thread.
        const FEWEST_ITEMS: u64 = 64;
        /// Lets the units finish together, when some groups take longer than others.
        const GROUPS_FOR_EACH_UNIT: u64 = 16;
        let items: u64 = global.iter().product();
        let share = items / (GROUPS_FOR_EACH_UNIT * limits.compute_units.max(1));
        let at_most = |limit: u64| 1 << limit.max(1).ilog2();
        let mut room: u64 = at_most(share.max(FEWEST_ITEMS).min(limits.most_items));
        let local = [0, 1, 2].map(|axis| {
            let extent = room
                .min(at_most(limits.extents[axis]))
                .min(global[axis].next_power_of_two());
            room /= extent;
            extent
        });
        let global = [0, 1, 2].map(|axis| global[axis].next_multiple_of(local[axis]));
        Self { global, local }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_range_is_covered_by_groups_within_the_limits() {
        let limits = Limits {
            most_items: 300,
            extents: [1024, 1024, 48],
            compute_units: 2,
        };
        for (global, local) in [
            ([1, 1, 1], [1, 1, 1]),
            ([1009, 1, 1], [64, 1, 1]),
            ([(1 << 32) + 15, 1, 1], [256, 1, 1]),
            ([3, 100_000, 1], [4, 64, 1]),
            ([1, 1, 100_000], [1, 1, 32]),
        ] {
            let range = Range::covering(global, &limits);
            assert_eq!(range.local, local);
            for axis in 0..3 {
                assert_eq!(
                    range.global[axis] / local[axis],
                    global[axis].div_ceil(local[axis])
                );
            }
        }
    }

    #[test]
    fn groups_in_one_row_keep_their_number() {
        let shape = LaunchShape {
            global: [12, 10, 6],
            local: [4, 5, 2],
            local_memory: 0,
        };
        assert_eq!(
            Range::grouped(&shape, true),
            Range {
                global: [120, 2, 3],
                local: [40, 1, 1]
            }
        );
    }
}
