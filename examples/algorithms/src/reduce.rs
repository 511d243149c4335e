//! Combines all elements into one.

use crate::{GROUP, Max, Operation, SHARE, Sum, TILE};
use aptus::{Result, prelude::*};

/// Each group combines one tile of `x`.
#[kernel(instances(<u32, Sum>, <f32, Sum>, <f64, Sum>, <f32, Max>))]
#[reqd_work_group_size(GROUP)]
pub fn reduce_tiles<T: Pod, O: Operation<T>>(item: Item, x: &[T], totals: PerGroup<T>) {
    // Neighbouring work-items read neighbouring elements.
    let first = item.group_index() * TILE + item.local_index();
    let mine = (0..SHARE).filter_map(|turn| x.get(first + turn * GROUP).copied());
    let total = item
        .group()
        .reduce(mine.fold(O::IDENTITY, O::apply), O::apply);
    totals.set(item, total);
}

/// The elements of `x` combined. The order is fixed, so a sum of floats is the same on every device.
pub fn reduce<T: Pod, O: Operation<T>>(x: &BufferSlice<T>) -> Result<T>
where
    reduce_tiles<T, O>: Kernel,
{
    let mut totals = tile_totals::<T, O>(x)?;
    while totals.len() > 1 {
        totals = tile_totals::<T, O>(&totals)?;
    }
    Ok(totals.to_vec()?.pop().unwrap_or(O::IDENTITY))
}

pub(crate) fn tile_totals<T: Pod, O: Operation<T>>(x: &BufferSlice<T>) -> Result<Buffer<T>>
where
    reduce_tiles<T, O>: Kernel,
{
    let mut totals = x.queue().zeroed(x.len().div_ceil(TILE))?;
    reduce_tiles::launch::<T, O>(x.queue(), totals.len() * GROUP, x, &mut totals)?;
    Ok(totals)
}
