//! Plain rayon loops over work-items.
//!
//! Each hands rayon runs of elements through a `dyn Fn`, so that rayon is compiled once and not for
//! every workload. The loop over a run is compiled with its body.

use aptus::Item;
use aptus::bytemuck::{Pod, cast_slice_mut};
use rayon::prelude::*;
use std::ops::Range;

/// Short enough for the threads to share uneven work, and long enough to hide the call.
fn run_len(len: usize) -> usize {
    len.div_ceil(64 * rayon::current_num_threads()).max(1)
}

#[inline(never)]
fn par_byte_chunks(bytes: &mut [u8], len: usize, body: &(dyn Fn(usize, &mut [u8]) + Sync)) {
    let chunks = bytes.par_chunks_mut(len).enumerate();
    chunks.for_each(|(index, chunk)| body(index, chunk));
}

#[inline(never)]
fn par_runs(len: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
    let step = run_len(len);
    let starts = (0..len).into_par_iter().step_by(step);
    starts.for_each(|start| body(start..len.min(start + step)));
}

/// Gives `body` each chunk of `len` elements of `output`, with its number.
pub fn par_chunks<T: Pod>(output: &mut [u32], len: usize, body: impl Fn(usize, &mut [T]) + Sync) {
    let body = |index, bytes: &mut [u8]| body(index, cast_slice_mut(bytes));
    par_byte_chunks(cast_slice_mut(output), len * size_of::<T>(), &body);
}

/// Gives `body` each work-item of `range` and its own element of `output`, which has no others.
pub fn par_items<T: Pod, const D: usize>(
    range: [usize; D],
    output: &mut [u32],
    body: impl Fn(Item<D>, &mut T) + Sync,
) {
    let len = if D == 1 {
        run_len(range[0])
    } else {
        range[D - 1]
    };
    par_chunks(output, len, |mut rest, run| {
        let (mut id, first) = ([0; D], if D == 1 { rest * len } else { 0 });
        for dimension in (0..D - 1).rev() {
            id[dimension] = rest % range[dimension];
            rest /= range[dimension];
        }
        for (offset, own) in run.iter_mut().enumerate() {
            id[D - 1] = first + offset;
            body(Item::new(id, range), own);
        }
    });
}

/// Gives `body` each of `len` work-items, for a kernel that writes through atomics.
pub fn par_range(len: usize, body: impl Fn(Item) + Sync) {
    par_runs(len, &|run| {
        run.for_each(|index| body(Item::new([index], [len])))
    });
}
