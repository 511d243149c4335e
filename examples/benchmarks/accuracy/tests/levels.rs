//! Which level a call gets, judged by the bits that it returns.

#[path = "../../../../ui-tests/support/notice.rs"]
mod notice;

use aptus::prelude::*;
use aptus::{Accuracy, MathFunction};
use aptus_accuracy::kernels::{self, Evaluate};

fn arguments() -> Vec<[f32; 2]> {
    (1..4000).map(|step| [step as f32 / 512.0, 0.0]).collect()
}

/// Checks that column `i` of `rows` holds what `expected[i]` gives, and not what a neighbouring level would.
fn assert_levels<const N: usize>(
    queue: &Queue,
    rows: &[[f32; N]],
    expected: [(MathFunction, Accuracy); N],
) {
    let arguments = queue.buffer(&arguments()).unwrap();
    for (column, (function, level)) in expected.into_iter().enumerate() {
        let found: Vec<_> = rows.iter().map(|row| row[column]).collect();
        let matches = |level| {
            let mut results = queue.zeroed(arguments.len()).unwrap();
            f32::evaluate(function, level, &arguments, &mut results).unwrap();
            results.to_vec().unwrap() == found
        };
        let levels = [Accuracy::High, Accuracy::Medium, Accuracy::Low];
        let matching: Vec<_> = levels.into_iter().filter(|&level| matches(level)).collect();
        assert_eq!(matching, [level], "column {column}, {function}");
    }
}

macro_rules! assert_kernel {
    ($kernel:ident, $($function:ident at $level:ident),+) => {{
        let queue = Queue::new(&Device::best().unwrap()).unwrap();
        let expected = [$((MathFunction::$function, Accuracy::$level)),+];
        let input = queue.buffer(&arguments()).unwrap();
        let mut rows = queue.buffer(&vec![expected.map(|_| 0f32); input.len()]).unwrap();
        $kernel::launch(&queue, input.len(), &input, &mut rows).unwrap();
        assert_levels(&queue, &rows.to_vec().unwrap(), expected);
    }};
}

fn plain_exp(x: f32) -> f32 {
    x.exp()
}

#[fp_accuracy(medium)]
fn medium_exp(x: f32) -> f32 {
    plain_exp(x)
}

#[fp_accuracy(medium(tanh))]
fn exp_under_another_name(x: f32) -> f32 {
    x.exp()
}

#[kernel]
fn unmarked(item: Item, x: &[[f32; 2]], out: &mut [f32; 4]) {
    let [x, _] = x[item.index()];
    *out = [plain_exp(x), medium_exp(x), x.exp2(), x.tanh()];
}

#[kernel]
#[fp_accuracy(low, high(tanh))]
fn marked(item: Item, x: &[[f32; 2]], out: &mut [f32; 5]) {
    let [x, _] = x[item.index()];
    let through_closure = [x].map(f32::exp)[0];
    *out = [
        plain_exp(x),
        medium_exp(x),
        exp_under_another_name(x),
        through_closure,
        x.tanh(),
    ];
}

#[test]
fn the_default_is_high_unless_the_crate_or_a_helper_chooses() {
    assert_kernel!(unmarked, Exp at High, Exp at Medium, Exp2 at Low, Tanh at High);
}

#[test]
fn the_nearest_choice_wins_and_a_named_function_beats_a_blanket_level() {
    assert_kernel!(marked, Exp at Low, Exp at Medium, Exp at Low, Exp at Low, Tanh at High);
}

#[test]
fn no_f32_function_needs_an_aspect() {
    for requirements in [
        kernels::high::requirements::<f32>(),
        kernels::medium::requirements::<f32>(),
        kernels::low::requirements::<f32>(),
        kernels::sycl::requirements::<f32>(),
        kernels::cuda::requirements::<f32>(),
    ] {
        assert!(requirements.aspects().is_empty(), "{requirements}");
    }
}

#[kernel]
fn half_sine(_: Item, x: &mut f16) {
    *x = x.sin();
}

#[test]
fn every_half_goes_through_f32() {
    let queue = Queue::new(&Device::best().unwrap()).unwrap();
    if !half_sine::is_compatible(queue.device()) {
        return notice::skip(&format!("{} has no fp16", queue.device()));
    }
    let halves: Vec<_> = (0..0x7c00).map(f16::from_bits).collect();
    let mut sines = queue.buffer(&halves).unwrap();
    half_sine::launch(&queue, halves.len(), &mut sines).unwrap();
    for (x, sine) in halves.into_iter().zip(sines.to_vec().unwrap()) {
        let nearest = f16::from_f64(x.to_f64().sin());
        assert!(
            sine.to_bits().abs_diff(nearest.to_bits()) <= 1,
            "sin {x} = {sine}"
        );
    }
}
