//! What each workload's module needs.

pub(super) use super::{Sizes, Workload};
pub(super) use crate::data::*;
pub(super) use aptus::bytemuck::{cast_slice, cast_slice_mut};
pub(super) use aptus::prelude::*;
pub(super) use rayon::prelude::*;

pub(super) fn floats(words: &[u32]) -> &[f32] {
    cast_slice(words)
}

pub(super) fn floats_mut(words: &mut [u32]) -> &mut [f32] {
    cast_slice_mut(words)
}

pub(super) fn atomics(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: the two types have the same layout, and nothing else can reach the words meanwhile.
    unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), words.len()) }
}

/// A plain rayon loop that gives `body` each work-item of `range` and its own element of `output`.
/// With several dimensions, rayon shares out the rows.
pub(super) fn par_items<T: Pod + Send, const D: usize>(
    range: [usize; D],
    output: &mut [u32],
    body: impl Fn(Item<D>, &mut T) + Sync,
) {
    let elements = &mut cast_slice_mut::<_, T>(output)[..range.iter().product()];
    if D == 1 {
        let elements = elements.par_iter_mut().enumerate();
        return elements.for_each(|(index, own)| body(Item::new([index; D], range), own));
    }
    let rows = elements.par_chunks_mut(range[D - 1]).enumerate();
    rows.for_each(|(mut rest, row)| {
        let mut id = [0; D];
        for dimension in (0..D - 1).rev() {
            id[dimension] = rest % range[dimension];
            rest /= range[dimension];
        }
        for (column, own) in row.iter_mut().enumerate() {
            id[D - 1] = column;
            body(Item::new(id, range), own);
        }
    });
}

/// Runs `work` with math functions that are as accurate as the peer's are by default.
#[inline]
pub(super) fn with_peer_accuracy<T>(work: impl FnOnce() -> T) -> T {
    if_device_has!(gpu { like_nvcc(work) } else { like_dpcpp(work) })
}

/// nvcc has its own functions, and correctly rounded division and square root.
#[inline]
#[fp_accuracy(cuda(sin, cos, exp, log, pow, tanh, erf, rsqrt))]
fn like_nvcc<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// DPC++ promises 4 ULP.
#[inline]
#[fp_accuracy(medium)]
fn like_dpcpp<T>(work: impl FnOnce() -> T) -> T {
    work()
}
