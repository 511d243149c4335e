//! Chooses the blocks and grids that cover a launch.

use aptus_core::abi::LaunchShape;
use aptus_core::cuda::{FREE_BLOCK, MAX_COARSE_EXTENT, MAX_GRID, MAX_GROUPS_PER_BLOCK, WARP};
use aptus_core::record::CudaCode;

const MAX_BLOCK_DEPTH: u64 = 64;

/// Every GPU has this much local memory for a block, so the work-groups that share one take no more.
const LEAST_BLOCK_MEMORY: u64 = 32 << 10;

/// The coarse form has fewer threads, so it pays only if each multiprocessor still gets this many.
const BUSY_THREADS: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    /// The threads of a block along each axis.
    pub(super) threads: [u64; 3],
    pub(super) blocks: [u64; 3],
    /// The same as `blocks`, unless a block holds several work-groups.
    pub(super) groups: [u64; 3],
    pub(super) groups_per_block: u64,
    /// How many blocks along the code's axis take the coarse form.
    pub(super) coarse_blocks: u64,
}

impl Plan {
    /// For a kernel that uses its work-group: one block for each.
    pub(super) fn grouped(shape: &LaunchShape, code: &CudaCode, multiprocessors: u64) -> Self {
        let blocks = std::array::from_fn(|axis| shape.global[axis] / shape.local[axis]);
        Self::plain(shape.local, blocks).or_coarse(
            shape,
            code,
            multiprocessors,
            |plan, axis, items| {
                plan.threads[axis] /= items;
                plan.coarse_blocks = blocks[axis];
                if plan.threads.iter().product::<u64>() == u64::from(WARP) {
                    plan.groups_per_block = (LEAST_BLOCK_MEMORY / shape.local_memory.max(1))
                        .clamp(1, blocks[0].min(MAX_GROUPS_PER_BLOCK.into()));
                    plan.threads = [WARP.into(), plan.groups_per_block, 1];
                    plan.blocks[0] = blocks[0].div_ceil(plan.groups_per_block);
                }
            },
        )
    }

    /// For a kernel that cannot tell how its work-items are grouped.
    pub(super) fn free(shape: &LaunchShape, code: &CudaCode, multiprocessors: u64) -> Self {
        // Smaller blocks spread a small launch over more multiprocessors.
        let (global, mut size) = (shape.global, u64::from(FREE_BLOCK));
        while size > 64 && global.iter().product::<u64>() < size * multiprocessors {
            size /= 2;
        }
        Self::covering(global, size).or_coarse(shape, code, multiprocessors, |plan, axis, items| {
            *plan = Self::covering(global, FREE_BLOCK.into());
            plan.coarse_blocks = global[axis] / (plan.threads[axis] * items);
            plan.blocks[axis] -= plan.coarse_blocks * (items - 1);
        })
    }

    fn covering(global: [u64; 3], block_size: u64) -> Self {
        let threads = block_shape(global, block_size);
        let blocks = std::array::from_fn(|axis| global[axis].div_ceil(threads[axis]));
        Self::plain(threads, blocks)
    }

    fn plain(threads: [u64; 3], blocks: [u64; 3]) -> Self {
        Self {
            threads,
            blocks,
            groups: blocks,
            groups_per_block: 1,
            coarse_blocks: 0,
        }
    }

    /// What `coarsen` makes of this plan, given the axis and the work-items of a thread, if that
    /// is allowed and likely to pay.
    fn or_coarse(
        self,
        shape: &LaunchShape,
        code: &CudaCode,
        multiprocessors: u64,
        coarsen: impl FnOnce(&mut Self, usize, u64),
    ) -> Self {
        let (items, per_thread) = (
            shape.global.iter().product::<u64>(),
            code.items_per_thread.into(),
        );
        if per_thread == 1 || items < per_thread * multiprocessors * BUSY_THREADS {
            return self;
        }
        let mut coarse = self;
        coarsen(&mut coarse, code.axis.into(), per_thread);
        let is_narrow = code.axis == 0
            || shape
                .global
                .iter()
                .all(|&extent| extent <= MAX_COARSE_EXTENT);
        let is_one_grid = (0..3).all(|axis| coarse.blocks[axis] <= MAX_GRID[axis]);
        if is_narrow && is_one_grid && coarse.coarse_blocks > 0 {
            coarse
        } else {
            self
        }
    }

    /// Calls `launch` with the first block and the size of each grid. Nearly always there is one.
    pub(super) fn for_each_grid<E>(
        &self,
        mut launch: impl FnMut([u64; 3], [u32; 3]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut first = [0; 3];
        loop {
            let size = std::array::from_fn(|axis| {
                (self.blocks[axis] - first[axis]).min(MAX_GRID[axis]) as u32
            });
            launch(first, size)?;
            let Some(axis) = (0..3).find(|&axis| self.blocks[axis] - first[axis] > MAX_GRID[axis])
            else {
                return Ok(());
            };
            first[axis] += MAX_GRID[axis];
            first[..axis].fill(0);
        }
    }
}

/// A block of at most `size` threads: a warp wide, then as tall and deep as the range, then wider.
fn block_shape(global: [u64; 3], size: u64) -> [u64; 3] {
    let fit = |axis: usize, room: u64| global[axis].min(room).next_power_of_two();
    let width = fit(0, WARP.into());
    let height = fit(1, size / width);
    let depth = fit(2, (size / (width * height)).min(MAX_BLOCK_DEPTH));
    [fit(0, size / (height * depth)), height, depth]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(global: [u64; 3], items_per_thread: u32, axis: u8) -> Plan {
        let shape = LaunchShape {
            global,
            local: [1; 3],
            local_memory: 0,
        };
        Plan::free(
            &shape,
            &CudaCode {
                items_per_thread,
                axis,
                starts_early: false,
            },
            132,
        )
    }

    #[test]
    fn coarse_blocks_and_the_rest_cover_a_range_with_no_spare_block() {
        for items in [
            1,
            255,
            257,
            1 << 20,
            (1 << 20) + 1,
            10_000_019,
            (1 << 39) + 1023,
        ] {
            let plan = free([items, 1, 1], 4, 0);
            let threads = plan.threads[0];
            let covered = (plan.blocks[0] + 3 * plan.coarse_blocks) * threads;
            assert!((items..items + threads).contains(&covered), "{plan:?}");
            assert!(4 * plan.coarse_blocks * threads <= items);
            assert_eq!(plan.coarse_blocks > 0, items >= 1 << 20);
            assert!(plan.coarse_blocks == 0 || threads == u64::from(FREE_BLOCK));
        }
    }

    #[test]
    fn a_launch_beyond_one_grid_or_32_bit_extents_is_plain() {
        assert_eq!(free([1 << 42, 1, 1], 4, 0).coarse_blocks, 0);
        assert_eq!(free([1 << 32, 64, 1], 4, 1).coarse_blocks, 0);
        assert_eq!(free([1 << 30, 64, 1], 4, 1).coarse_blocks, 2);
    }

    #[test]
    fn a_block_follows_the_shape_of_the_range() {
        assert_eq!(free([4096, 4096, 1], 1, 0).threads, [32, 8, 1]);
        assert_eq!(free([3, 1 << 20, 1], 1, 0).threads, [4, 64, 1]);
        assert_eq!(free([1 << 20, 2, 1], 1, 0).threads, [128, 2, 1]);
        assert_eq!(free([1, 1, 1 << 20], 1, 0).threads, [1, 1, 64]);
    }

    #[test]
    fn grids_tile_a_launch_that_one_cannot_hold() {
        let blocks = [MAX_GRID[0] + 1, 2 * MAX_GRID[1], MAX_GRID[2] + 7];
        let plan = Plan::plain([1; 3], blocks);
        let (mut firsts, mut total) = (std::collections::BTreeSet::new(), 0u128);
        let visit = |first: [u64; 3], size: [u32; 3]| {
            assert!((0..3).all(|axis| first[axis] + u64::from(size[axis]) <= blocks[axis]));
            total += size
                .iter()
                .map(|&extent| u128::from(extent))
                .product::<u128>();
            firsts.insert(first).then_some(()).ok_or(first)
        };
        assert_eq!(plan.for_each_grid(visit), Ok(()));
        assert_eq!(firsts.len(), 8);
        assert_eq!(
            total,
            blocks.iter().map(|&extent| u128::from(extent)).product()
        );
    }
}
