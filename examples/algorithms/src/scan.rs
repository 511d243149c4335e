//! Running totals.

use crate::reduce::{reduce_tiles, tile_totals};
use crate::{GROUP, Operation, SHARE, Sum, TILE};
use aptus::{Result, prelude::*};

/// Each group scans one tile of `x` in place, from its element of `starts` if there is one.
#[kernel(instances(<u32, Sum>, <f32, Sum>))]
#[reqd_work_group_size(GROUP)]
pub fn scan_tiles<T: Pod, O: Operation<T>>(item: Item, starts: &[T], x: Scatter<T>) {
    let first = item.index() * SHARE;
    let mine: [T; SHARE] = std::array::from_fn(|offset| match first + offset {
        // SAFETY: each work-item keeps to its own share.
        index if index < x.len() => unsafe { x.read(index) },
        _ => O::IDENTITY,
    });
    let start = starts
        .get(item.group_index())
        .copied()
        .unwrap_or(O::IDENTITY);
    let total = mine.into_iter().fold(O::IDENTITY, O::apply);
    let mut before = item.group().exclusive_scan(total, start, O::apply);
    for (offset, value) in mine.into_iter().enumerate() {
        if first + offset < x.len() {
            // SAFETY: as above.
            unsafe { x.write(first + offset, before) }
        }
        before = O::apply(before, value);
    }
}

/// Replaces each element of `x` with those before it combined.
pub fn exclusive_scan<T: Pod, O: Operation<T>>(x: &mut BufferSlice<T>) -> Result<()>
where
    reduce_tiles<T, O>: Kernel,
    scan_tiles<T, O>: Kernel,
{
    let (queue, tiles) = (x.queue().clone(), x.len().div_ceil(TILE));
    let starts = if tiles > 1 {
        let mut totals = tile_totals::<T, O>(x)?;
        exclusive_scan::<T, O>(&mut totals)?;
        totals
    } else {
        queue.zeroed(0)?
    };
    scan_tiles::launch::<T, O>(&queue, tiles * GROUP, &starts, x)
}
