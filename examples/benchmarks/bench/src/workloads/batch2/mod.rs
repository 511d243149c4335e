//! The second sample of algorithms from HeCBench, Rodinia, Parboil and PolyBench.

mod barnes_hut;
mod cfd;
mod covariance;
mod crc64;
mod gemver;
mod knn;
mod median;
mod mri_q;
mod needleman;
mod spmv_jds;
mod srad;
mod tpacf;

pub const BATCH: super::Batch = super::Batch {
    name: "batch2",
    peers: include_str!("../../../peers/batch2.h"),
    workloads: &[
        covariance::WORKLOAD,
        gemver::WORKLOAD,
        srad::WORKLOAD,
        mri_q::WORKLOAD,
        knn::WORKLOAD,
        needleman::WORKLOAD,
        barnes_hut::WORKLOAD,
        median::WORKLOAD,
        crc64::WORKLOAD,
        spmv_jds::WORKLOAD,
        tpacf::WORKLOAD,
        cfd::WORKLOAD,
    ],
};
