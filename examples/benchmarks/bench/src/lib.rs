//! The workloads of the benchmark. Each module has a kernel, its input, and the same work with rayon.
//!
//! The peers' kernels are in `peers/`. Every kernel here keeps its bounds checks, and relaxes floating
//! point no further than its peers do by default. A kernel that the rayon loop calls is `#[inline]`.

pub mod data;
mod loops;
pub mod workloads;
