//! The third sample of algorithms from HeCBench, Rodinia, Parboil and PolyBench.

mod backprop;
mod cutcp;
mod doitgen;
mod fdtd2d;
mod sad;
mod sha1;
mod smith_waterman;
mod sssp;
mod streamcluster;
mod xsbench;

pub const BATCH: super::Batch = super::Batch {
    name: "batch3",
    peers: include_str!("../../../peers/batch3.h"),
    workloads: &[
        doitgen::WORKLOAD,
        fdtd2d::WORKLOAD,
        cutcp::WORKLOAD,
        backprop::WORKLOAD,
        streamcluster::WORKLOAD,
        smith_waterman::WORKLOAD,
        xsbench::WORKLOAD,
        sad::WORKLOAD,
        sha1::WORKLOAD,
        sssp::WORKLOAD,
    ],
};
