//! The fourth sample of algorithms from HeCBench, Rodinia, Parboil and PolyBench.

mod bilateral;
mod binomial;
mod dct8x8;
mod gridding;
mod heat3d;
mod ising;
mod lennard_jones;
mod murmur3;
mod pagerank;
mod two_mm;

pub const BATCH: super::Batch = super::Batch {
    name: "batch4",
    peers: include_str!("../../../peers/batch4.h"),
    workloads: &[
        two_mm::WORKLOAD,
        heat3d::WORKLOAD,
        lennard_jones::WORKLOAD,
        binomial::WORKLOAD,
        pagerank::WORKLOAD,
        dct8x8::WORKLOAD,
        bilateral::WORKLOAD,
        murmur3::WORKLOAD,
        gridding::WORKLOAD,
        ising::WORKLOAD,
    ],
};
