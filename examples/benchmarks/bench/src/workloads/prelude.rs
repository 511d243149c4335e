//! What each workload's module needs.

pub(super) use super::{Sizes, Workload};
pub(super) use crate::data::*;
pub(super) use crate::loops::*;
pub(super) use aptus::bytemuck::{cast_slice, cast_slice_mut};
pub(super) use aptus::prelude::*;
pub(super) use rayon::prelude::*;

pub(super) fn floats(words: &[u32]) -> &[f32] {
    cast_slice(words)
}

pub(super) fn floats_mut(words: &mut [u32]) -> &mut [f32] {
    cast_slice_mut(words)
}

/// The outputs of a workload, to be borrowed one by one.
pub(super) fn each_of<T, const N: usize>(outputs: &mut [T]) -> &mut [T; N] {
    outputs
        .try_into()
        .expect("the problem has that many outputs")
}

pub(super) fn atomics(words: &mut [u32]) -> &[AtomicU32] {
    // SAFETY: the two types have the same layout, and nothing else can reach the words meanwhile.
    unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), words.len()) }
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
