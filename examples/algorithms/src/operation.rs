//! What reductions and scans combine elements with.

/// An associative and commutative operation on `T`.
pub trait Operation<T> {
    /// What leaves any value as it is.
    const IDENTITY: T;

    fn apply(a: T, b: T) -> T;
}

/// Addition, which wraps for integers.
pub struct Sum;

/// The greater value. It ignores NaN.
pub struct Max;

macro_rules! operations {
    ($($operation:ident<$element:ty>: $identity:expr, $apply:expr;)*) => {$(
        impl Operation<$element> for $operation {
            const IDENTITY: $element = $identity;

            fn apply(a: $element, b: $element) -> $element {
                $apply(a, b)
            }
        }
    )*};
}

operations! {
    Sum<u32>: 0, u32::wrapping_add;
    Sum<f32>: 0.0, std::ops::Add::add;
    Sum<f64>: 0.0, std::ops::Add::add;
    Max<f32>: f32::NEG_INFINITY, f32::max;
    Max<f64>: f64::NEG_INFINITY, f64::max;
}
