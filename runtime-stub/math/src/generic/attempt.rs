//! The outcome of a short path.

use super::Float;

/// A result, which is wrong for some rare arguments. Unlike with an `Option`, the optimiser
/// computes it before the test, so that the usual path through a kernel is one straight line.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub value: Float,
    pub holds: bool,
}

impl Attempt {
    pub const FAILED: Self = Self::when(false, 0.0);

    pub const fn when(holds: bool, value: Float) -> Self {
        Self { value, holds }
    }

    pub fn sure(value: Float) -> Self {
        Self::when(true, value)
    }

    pub fn only_if(self, condition: bool) -> Self {
        Self::when(self.holds & condition, self.value)
    }
}
