//! The workloads of the benchmark. Each module has a kernel, its input, and the same work with rayon.
//!
//! The peers' kernels are in `peers/`. Every kernel here keeps its bounds checks, and relaxes floating
//! point no further than its peers do by default. A kernel that the rayon loop calls is `#[inline]`.

#![allow(
    clippy::needless_range_loop,
    clippy::too_many_arguments,
    reason = "kernels are spelled in the many ways that users spell them"
)]
// Some helpers serve only the batches.
#![cfg_attr(not(feature = "default"), allow(dead_code, unused_imports))]

pub mod data;
mod loops;
pub mod workloads;
