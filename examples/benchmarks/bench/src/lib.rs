//! The workloads of the benchmark. Each module has a kernel, its input, and the same work with rayon.
//!
//! The peers' kernels are in `peers/`. Every kernel here is safe Rust, and relaxes floating point
//! no further than its peers do by default.

pub mod data;
mod loops;
pub mod workloads;
