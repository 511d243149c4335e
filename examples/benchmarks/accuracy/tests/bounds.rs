//! A seeded sample of the checks behind the tables in `docs/accuracy.md`, on every device.

#[path = "../../../../ui-tests/support/devices.rs"]
mod devices;
#[path = "../../../../ui-tests/support/notice.rs"]
mod notice;
#[path = "../../../../ui-tests/support/required.rs"]
mod required;

use std::process::Command;

use aptus::{Accuracy, FloatExt, MathFunction, Queue};
use aptus_accuracy::kernels::Evaluate;
use aptus_accuracy::mpfr::Mpfr;
use aptus_accuracy::{arguments, is_binary, kernels, sample::sample, sweep::sweep};

const SAMPLES: usize = 2000;
const STRIDE: u32 = 65_521;

fn queues() -> Vec<Queue> {
    devices::passing(|device| kernels::high::id::<f64>().check(device))
        .iter()
        .map(|device| Queue::new(device).unwrap())
        .collect()
}

fn mpfr() -> Option<Mpfr> {
    Mpfr::load()
        .inspect_err(|error| notice::skip(&error.to_string()))
        .ok()
}

fn evaluate<T: Evaluate>(
    queue: &Queue,
    function: MathFunction,
    level: Accuracy,
    arguments: &[[T; 2]],
) -> Vec<T> {
    let mut results = queue.zeroed(arguments.len()).unwrap();
    T::evaluate(
        function,
        level,
        &queue.buffer(arguments).unwrap(),
        &mut results,
    )
    .unwrap();
    results.to_vec().unwrap()
}

#[test]
fn samples_are_within_bounds() {
    let Some(mpfr) = mpfr() else { return };
    for queue in queues() {
        let rows = MathFunction::ALL.iter().flat_map(|&function| {
            [sample::<f32>, sample::<f64>]
                .map(|sample| sample(&queue, &mpfr, function, SAMPLES).unwrap())
        });
        let faults: Vec<_> = rows
            .flat_map(|row| row.faults().collect::<Vec<_>>())
            .collect();
        assert!(faults.is_empty(), "on {}: {faults:#?}", queue.device());
    }
}

#[test]
fn a_sparse_sweep_is_within_bounds() {
    for queue in queues() {
        for &function in MathFunction::ALL
            .iter()
            .filter(|&&function| !is_binary(function))
        {
            let faults: Vec<_> = sweep(&queue, function, STRIDE).unwrap().faults().collect();
            assert!(faults.is_empty(), "on {}: {faults:#?}", queue.device());
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn bounds_hold_without_a_fused_multiply_add() {
    if mpfr().is_none() {
        return;
    }
    let output = Command::new(env!("CARGO_BIN_EXE_aptus-accuracy"))
        .args(["sample", &SAMPLES.to_string()])
        .envs([("APTUS_DEVICE", "cpu"), ("APTUS_CPU_ISA", "sse2")])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn assert_exact<T: Evaluate>(
    queue: &Queue,
    levels: &[Accuracy],
    cases: &[(MathFunction, f64, f64, f64)],
) {
    for &(function, x, y, expected) in cases {
        for &level in levels {
            let result = evaluate(queue, function, level, &[[x, y].map(T::nearest)])[0].widen();
            assert_eq!(
                result,
                expected,
                "f{} {function}({x}, {y}) at {level} on {}",
                T::BITS,
                queue.device()
            );
        }
    }
}

/// The sample already demands exact zeros, infinities and NaNs.
#[test]
fn limits_and_identities_are_exact_at_every_level() {
    use MathFunction::*;
    const INFINITY: f64 = f64::INFINITY;
    let mut cases = vec![
        (Tanh, INFINITY, 0.0, 1.0),
        (Tanh, -INFINITY, 0.0, -1.0),
        (Erf, INFINITY, 0.0, 1.0),
        (Erf, -INFINITY, 0.0, -1.0),
        (Erfc, -INFINITY, 0.0, 2.0),
        (Expm1, -INFINITY, 0.0, -1.0),
        (Pow, f64::NAN, 0.0, 1.0),
        (Pow, 7.0, 0.0, 1.0),
        (Pow, 1.0, f64::NAN, 1.0),
        (Pow, 1.0, 7.5, 1.0),
        (Pow, -1.0, INFINITY, 1.0),
        (Exp2, 10.0, 0.0, 1024.0),
        (Exp2, -3.0, 0.0, 0.125),
    ];
    for function in [Cos, Cosh, Exp, Exp2, Exp10, Erfc] {
        cases.extend([0.0, -0.0].map(|zero| (function, zero, 0.0, 1.0)));
    }
    for queue in queues() {
        assert_exact::<f32>(&queue, Accuracy::ALL, &cases);
        assert_exact::<f64>(&queue, Accuracy::ALL, &cases);
    }
}

#[test]
fn the_default_level_hits_results_that_are_representable() {
    use MathFunction::*;
    let cases = [
        (Pow, 10.0, 7.0, 1e7),
        (Pow, -3.0, 5.0, -243.0),
        (Pow, 81.0, 0.25, 3.0),
        (Exp10, 9.0, 0.0, 1e9),
        (Log10, 1000.0, 0.0, 3.0),
        (Log2, 0.125, 0.0, -3.0),
        (Cbrt, -27.0, 0.0, -3.0),
        (Hypot, 5.0, 12.0, 13.0),
        (Rsqrt, 0.25, 0.0, 2.0),
    ];
    for queue in queues() {
        assert_exact::<f32>(&queue, &[Accuracy::High], &cases);
        assert_exact::<f64>(&queue, &[Accuracy::High], &cases);
    }
}

#[test]
fn no_sine_passes_one() {
    let crest = std::f32::consts::FRAC_PI_2.to_bits();
    let angles: Vec<_> = (crest - 50_000..crest + 50_000)
        .map(|bits| [f32::from_bits(bits), 0.0])
        .collect();
    for queue in queues() {
        for &level in Accuracy::ALL {
            let sines = evaluate(&queue, MathFunction::Sin, level, &angles);
            assert_eq!(sines.into_iter().fold(0.0, f32::max), 1.0, "at {level}");
        }
    }
}

#[test]
fn the_added_functions_are_within_one_ulp_on_the_host() {
    let Some(mpfr) = mpfr() else { return };
    let methods = [FloatExt::erf, FloatExt::erfc, f64::rsqrt, f64::exp10];
    let functions = [
        MathFunction::Erf,
        MathFunction::Erfc,
        MathFunction::Rsqrt,
        MathFunction::Exp10,
    ];
    for (function, method) in functions.into_iter().zip(methods) {
        let arguments = arguments::random::<f64>(function, SAMPLES, 2);
        for ([x, _], truth) in arguments.iter().zip(mpfr.evaluate(function, &arguments)) {
            assert!(truth.error(method(*x)) <= 1.0, "{function}({x:e})");
        }
    }
}
