//! How accuracy levels and `fp_relax` reach the code that they apply to.

use aptus::prelude::*;

fn wave(x: f32) -> f32 {
    x.sin()
}

#[fp_accuracy(high)]
fn careful(x: f32) -> f32 {
    wave(x)
}

#[fp_accuracy(medium(exp))]
fn names_another(x: f32) -> f32 {
    wave(x)
}

fn wave_after(steps: u32, x: f32) -> f32 {
    if steps == 0 {
        x.sin()
    } else {
        wave_after(steps - 1, x)
    }
}

#[fp_accuracy(high)]
fn careful_after(steps: u32, x: f32) -> f32 {
    wave_after(steps, x)
}

/// For each expression in `x`, a kernel and a test of the levels that it reaches.
macro_rules! levels {
    ($($(#[$attribute:meta])* $name:ident($x:ident) = $value:expr => [$($level:ident),*];)*) => {$(
        pub mod $name {
            use super::*;

            #[kernel]
            $(#[$attribute])*
            pub fn subject(item: Item, input: &[f32], out: &mut f32) {
                let $x = input[item.index()];
                *out = $value;
            }

            #[test]
            fn reaches() {
                assert_eq!(crate::support::record(subject::id()).variants[0].accuracy, [$(aptus::Accuracy::$level),*]);
                assert_eq!(subject::requirements().to_string(), "nothing");
            }
        }
    )*};
}

levels! {
    by_default(x) = wave(x) => [High];
    #[fp_accuracy(low)]
    inherited(x) = wave(x) => [Low];
    #[fp_accuracy(low)]
    the_nearest_wins(x) = careful(x) => [High];
    #[fp_accuracy(low)]
    one_helper_at_two_levels(x) = wave(x) - careful(x) => [High, Low];
    #[fp_accuracy(low)]
    past_a_choice_for_another_function(x) = names_another(x) => [Low];
    #[fp_accuracy(low, cuda(sin))]
    a_name_beats_a_blanket(x) = wave(x) => [Cuda];
    #[fp_accuracy(low(sin))]
    others_keep_the_default(x) = x.cos() => [High];
    #[fp_accuracy(low(sin))]
    a_near_blanket_beats_a_far_name(x) = careful(x) => [High];
    #[fp_accuracy(sycl)]
    functions_that_rust_lacks(x) = FloatExt::erf(x) + x.rsqrt() => [Sycl];
    #[fp_accuracy(low(asinh))]
    a_function_that_std_composes(x) = x.asinh() => [Low];
    #[fp_accuracy(low)]
    in_a_dependency(x) = glam::Vec2::from_angle(x).x => [Low];
    #[fp_accuracy(low)]
    in_recursion(x) = wave_after(x as u32, x) => [Low];
    #[fp_accuracy(low)]
    recursion_at_two_levels_gets_the_safer(x) = wave_after(x as u32, x) + careful_after(x as u32, -x) => [High];
    #[fp_accuracy(low)]
    no_math(x) = x + 1.0 => [];
    division_by_default(x) = 1.0 / x.sqrt() => [];
    #[fp_accuracy(cuda)]
    division_when_asked(x) = 1.0 / x => [Cuda];
}

fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
    a * b + c
}

#[fp_relax(contract)]
fn contracted(a: f32, b: f32, c: f32) -> f32 {
    multiply_add(a, b, c)
}

#[kernel]
pub fn strict(_: Item, x: [f32; 3], out: &mut f32) {
    *out = multiply_add(x[0], x[1], x[2]);
}

#[kernel]
pub fn partly_contracted(_: Item, x: [f32; 3], y: [f32; 3], out: &mut [f32; 2]) {
    *out = [contracted(x[0], x[1], x[2]), multiply_add(y[0], y[1], y[2])];
}

#[kernel]
#[fp_relax(reassociate)]
pub fn regrouped(_: Item, x: f32, out: &mut f32) {
    *out = (x + 1e20) - 1e20;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::{output, ptx, result};

    #[test]
    fn a_shared_helper_is_right_at_each_level() {
        let input: Vec<_> = (0..256).map(|step| step as f32 / 80.0).collect();
        type Launch = fn(&Queue, &Buffer<f32>, &mut Buffer<f32>) -> aptus::Result<()>;
        let run = |launch: Launch| {
            output(&Device::cpu(), 256, |queue, out| {
                launch(queue, &queue.buffer(&input)?, out)
            })
            .unwrap()
        };
        let high = run(|queue, x, out| by_default::subject::launch(queue, 256, x, out));
        let low = run(|queue, x, out| inherited::subject::launch(queue, 256, x, out));
        let gaps =
            run(|queue, x, out| one_helper_at_two_levels::subject::launch(queue, 256, x, out));
        assert_ne!(high, low);
        for (index, x) in input.iter().enumerate() {
            assert!(
                high[index]
                    .to_bits()
                    .abs_diff((f64::from(*x).sin() as f32).to_bits())
                    <= 1
            );
            assert_eq!(gaps[index], low[index] - high[index]);
        }
    }

    #[test]
    fn contraction_stays_inside_its_function() {
        assert!(!ptx(strict::id(), "compute_75").contains("fma."));
        let ptx = ptx(partly_contracted::id(), "compute_75");
        assert!(
            ptx.contains("fma.rn.f32") && ptx.contains("mul.rn.f32"),
            "{ptx}"
        );

        let x = [1.0 + f32::EPSILON, 1.0 - f32::EPSILON, -1.0];
        let both = result(&Device::cpu(), |queue, out: &mut Buffer<[f32; 2]>| {
            partly_contracted::launch(queue, 1, x, x, out)
        });
        assert_eq!(both[1], 0.0);
    }

    #[test]
    fn reassociation_regroups() {
        assert_eq!(
            result(&Device::cpu(), |queue, out| regrouped::launch(
                queue, 1, 3.0, out
            )),
            3.0
        );
    }
}
