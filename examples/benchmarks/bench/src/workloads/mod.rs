//! The list of workloads, and what they have in common.

mod black_scholes;
mod blur;
pub mod empty;
mod hash;
mod histogram;
mod mandelbrot;
mod nbody;
mod reduce;
pub mod saxpy;
mod scan;
mod search;
mod sgemm;
mod softmax;
mod sort;
mod spmv;
mod stencil;
mod transpose;

use crate::data::{Problem, Tolerance, Words};
use aptus::{Buffer, Queue};

/// The workloads that the compiler was tuned on.
pub const TUNED: &[Workload] = &[
    saxpy::WORKLOAD,
    black_scholes::WORKLOAD,
    reduce::WORKLOAD,
    sgemm::WORKLOAD,
    nbody::WORKLOAD,
    mandelbrot::WORKLOAD,
    stencil::WORKLOAD,
    transpose::WORKLOAD,
    histogram::WORKLOAD,
    scan::WORKLOAD,
    spmv::WORKLOAD,
    hash::WORKLOAD,
    softmax::WORKLOAD,
];

/// The workloads that were added after the first tuning. The compiler has since been tuned on `sort` too.
pub const ADDED_LATER: &[Workload] = &[blur::WORKLOAD, search::WORKLOAD, sort::WORKLOAD];

pub fn all() -> impl Iterator<Item = &'static Workload> {
    TUNED.iter().chain(ADDED_LATER)
}

/// The extents of a problem, in the workload's own terms.
pub type Dims = &'static [usize];

/// The small, the large and the awkward size.
pub type Sizes = [Dims; 3];

/// Launches the kernel on the inputs and the outputs.
pub type Launch = fn(&Queue, Dims, &[Buffer<u32>], &mut [Buffer<u32>]) -> aptus::Result<()>;

pub struct Workload {
    /// Also that of the peers' kernels.
    pub name: &'static str,
    pub cpu: Sizes,
    pub gpu: Sizes,
    pub problem: fn(Dims) -> Problem,
    pub launch: Launch,
    /// The peer on the CPU, and the reference for all others.
    pub rayon: fn(Dims, &[Words], &mut [Words]),
    pub tolerance: Tolerance,
    /// If memory is its only limit, the bytes that it reads and writes for each point of its extents.
    pub streams: Option<usize>,
}

/// What each workload's module needs.
mod prelude {
    pub(super) use super::Workload;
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
}
