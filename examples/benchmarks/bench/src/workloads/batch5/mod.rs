//! The fifth sample of algorithms from HeCBench, Rodinia, Parboil and PolyBench.

mod debayer;
mod feynman_kac;
mod haccmk;
mod histo;
mod jaccard;
mod keccak;
mod lud;
mod nussinov;
mod rtm8;
mod spmm;

pub const BATCH: super::Batch = super::Batch {
    name: "batch5",
    peers: include_str!("../../../peers/batch5.h"),
    workloads: &[
        lud::WORKLOAD,
        rtm8::WORKLOAD,
        haccmk::WORKLOAD,
        nussinov::WORKLOAD,
        jaccard::WORKLOAD,
        debayer::WORKLOAD,
        keccak::WORKLOAD,
        feynman_kac::WORKLOAD,
        spmm::WORKLOAD,
        histo::WORKLOAD,
    ],
};
