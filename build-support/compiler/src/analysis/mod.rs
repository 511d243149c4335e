//! Facts about a kernel. An analysis changes no code.

pub(crate) mod affine;
pub(crate) mod barriers;
pub(crate) mod cfg;
pub(crate) mod provenance;
pub(crate) mod ranges;
pub(crate) mod uniformity;
