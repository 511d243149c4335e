//! A kernel for each level and width. All call one helper, which takes on the level of each.

use aptus::prelude::*;
use aptus::{Accuracy, BufferSlice, MathFunction};

use crate::real::Real;

/// A float for which the kernels exist.
pub trait Evaluate: Real {
    /// Applies `function` to each pair of `arguments`.
    fn evaluate(
        function: MathFunction,
        level: Accuracy,
        arguments: &BufferSlice<[Self; 2]>,
        results: &mut BufferSlice<Self>,
    ) -> aptus::Result<()>;
}

macro_rules! kernels {
    ($($variant:ident = $level:ident),*) => {
        $(
            #[kernel(instances(<f32>, <f64>))]
            #[fp_accuracy($level)]
            pub fn $level<T: Real>(item: Item, function: u32, arguments: &[[T; 2]], result: &mut T) {
                let [x, y] = arguments[item.index()];
                *result = T::apply(MathFunction::ALL[function as usize], x, y);
            }
        )*
        kernels!(@launch f32: $($variant = $level),*);
        kernels!(@launch f64: $($variant = $level),*);
    };
    (@launch $float:ident: $($variant:ident = $level:ident),*) => {
        impl Evaluate for $float {
            fn evaluate(
                function: MathFunction,
                level: Accuracy,
                arguments: &BufferSlice<[Self; 2]>,
                results: &mut BufferSlice<Self>,
            ) -> aptus::Result<()> {
                let (queue, count, function) = (arguments.queue(), arguments.len(), function as u32);
                match level {
                    $(Accuracy::$variant => $level::launch::<$float>(queue, count, function, arguments, results),)*
                }
            }
        }
    };
}

kernels!(
    High = high,
    Medium = medium,
    Low = low,
    Sycl = sycl,
    Cuda = cuda
);
