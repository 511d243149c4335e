//! The first sample of algorithms from HeCBench, Rodinia, Parboil and PolyBench.

mod aes;
mod asian;
mod atax;
mod bfs;
mod btree;
mod hotspot3d;
mod kmeans;
mod lavamd;
mod lbm;
mod pathfinder;
mod sobel;
mod syrk;

pub const BATCH: super::Batch = super::Batch {
    name: "batch1",
    peers: include_str!("../../../peers/batch1.h"),
    workloads: &[
        atax::WORKLOAD,
        syrk::WORKLOAD,
        hotspot3d::WORKLOAD,
        lavamd::WORKLOAD,
        kmeans::WORKLOAD,
        pathfinder::WORKLOAD,
        bfs::WORKLOAD,
        btree::WORKLOAD,
        sobel::WORKLOAD,
        aes::WORKLOAD,
        asian::WORKLOAD,
        lbm::WORKLOAD,
    ],
};
