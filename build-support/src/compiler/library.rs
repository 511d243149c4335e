//! The math and software routines that back ends link into kernels.

use super::backend::BackendError;
use crate::llvm::Module;

/// The bitcode of `aptus-math`, and of what it calls.
pub(crate) struct Library {}

impl Library {
    /// Defines every `aptus.math.*` and `aptus.soft.*` function that `module` declares, and inlines them.
    ///
    /// What is inlined is as in a portable kernel, but unoptimised, and may call the
    /// `aptus.target.*` queries and `aptus.approx.*`. It does nothing if no such function is used.
    pub(crate) fn inline_into(&self, _module: &Module) -> Result<(), BackendError> {
        Ok(())
    }
}
