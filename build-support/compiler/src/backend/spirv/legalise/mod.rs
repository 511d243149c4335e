//! The passes that replace the types and operations which SPIR-V, `llc` or some driver lacks.
//!
//! After them a kernel is *legal*: it has only scalars of the widths that OpenCL has, two-way branches, and no
//! intrinsic of LLVM. The pipeline in the parent module gives their order.

pub(super) mod avoid_fp64;
pub(super) mod bits;
pub(super) mod expand_atomics;
pub(super) mod expand_integers;
pub(super) mod expand_intrinsics;
pub(super) mod form_fma;
pub(super) mod hide_negations;
#[cfg(test)]
mod testing;
