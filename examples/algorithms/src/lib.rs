//! Generic parallel algorithms over buffers.
//!
//! This crate carries the code of its kernels, so a program that uses it needs no build.rs. Each
//! function is bound to the instances that its kernels list, and each instance has its own
//! requirements: those for `f64` do not keep a device without fp64 from running the others.

mod operation;
mod reduce;
mod scan;
mod softmax;
mod sort;

pub use operation::{Max, Operation, Sum};
pub use reduce::{reduce, reduce_tiles};
pub use scan::{exclusive_scan, scan_tiles};
pub use softmax::{Float, softmax, softmax_rows};
pub use sort::{Key, count_digits, place_keys, sort};

/// The work-items of a group.
const GROUP: usize = 256;
/// The elements that each work-item of a reduction or a scan takes.
const SHARE: usize = 8;
/// The elements that each group of them takes.
const TILE: usize = GROUP * SHARE;
