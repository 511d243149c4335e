//! The kinds of number that a temperature can be kept in.

use aptus::{Pod, Zeroable};

pub trait Number: Pod {
    const NAME: &str;
    /// A change in one step.
    type Flow;

    /// `rate * (self - other)`. Swapping the two only changes its sign, so what one cell gains the other loses.
    fn above(self, other: Self, rate: f32) -> Self::Flow;
    fn plus(self, flow: Self::Flow) -> Self;

    // Only the host calls these, so they add nothing to what a kernel needs.
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! plain_numbers {
    ($($float:ident),*) => {$(
        impl Number for $float {
            const NAME: &str = stringify!($float);
            type Flow = Self;

            fn above(self, other: Self, rate: f32) -> Self {
                Self::from(rate) * (self - other)
            }

            fn plus(self, flow: Self) -> Self {
                self + flow
            }

            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}
plain_numbers!(f32, f64);

/// An `f32` and what its rounding lost. It relies on every device rounding as Rust does.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(8))]
pub struct Compensated {
    value: f32,
    lost: f32,
}

impl Compensated {
    /// The exact sum, if `large` is at least as large as `small`.
    fn sum(large: f32, small: f32) -> Self {
        let value = large + small;
        Self {
            value,
            lost: small - (value - large),
        }
    }
}

impl Number for Compensated {
    const NAME: &str = "compensated f32";
    type Flow = f32;

    fn above(self, other: Self, rate: f32) -> f32 {
        rate * ((self.value - other.value) + (self.lost - other.lost))
    }

    fn plus(self, flow: f32) -> Self {
        let rough = Self::sum(self.value, flow);
        Self::sum(rough.value, rough.lost + self.lost)
    }

    fn from_f64(exact: f64) -> Self {
        let value = exact as f32;
        Self {
            value,
            lost: (exact - f64::from(value)) as f32,
        }
    }

    fn to_f64(self) -> f64 {
        f64::from(self.value) + f64::from(self.lost)
    }
}
