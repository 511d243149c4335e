//! The textbook kernels, each at three sizes.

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

pub const BATCH: super::Batch = super::Batch {
    name: "basics",
    peers: include_str!("../../../peers/basics.h"),
    workloads: &[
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
        blur::WORKLOAD,
        search::WORKLOAD,
        sort::WORKLOAD,
    ],
};
