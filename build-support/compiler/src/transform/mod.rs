//! Passes that serve the front end or more than one back end.

pub(crate) mod block_moves;
pub(crate) mod constant_powers;
pub(crate) mod detach_tables;
pub(crate) mod equal_phis;
pub(crate) mod expand;
pub(crate) mod fusion;
pub(crate) mod hoist_checks;
pub(crate) mod host_intrinsics;
pub(crate) mod ids;
pub(crate) mod inline;
pub(crate) mod loops;
pub(crate) mod null_tests;
pub(crate) mod number_panics;
pub(crate) mod optimise;
pub(crate) mod overflow;
pub(crate) mod pointer_phis;
pub(crate) mod private_atomics;
pub(crate) mod rematerialise;
pub(crate) mod remove_checks;
pub(crate) mod routines;
pub(crate) mod soft_fp64;
pub(crate) mod split_composites;
pub(crate) mod split_packed;
pub(crate) mod thread_jumps;
pub(crate) mod unmask;
pub(crate) mod verify_uniformity;
