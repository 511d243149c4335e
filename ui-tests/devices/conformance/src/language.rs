//! Ordinary Rust, and other people's crates, give the host's answer.

use crate::{assert_elements, random};
use aptus::{Result, prelude::*};
use rand_xoshiro::Xoshiro128PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

cases! {
    traits_closures_and_enums,
    iterators_arrays_and_statics,
    wide_integers,
    single_precision_is_exact,
    double_precision_is_exact(Fp64),
    half_precision(Fp16),
    math_functions_are_close,
    glam_complex_and_xoshiro,
    libm_functions(Fp64),
}

/// Runs a kernel on the device, and its function on the host, for each of `$inputs`.
macro_rules! assert_like_host {
    ($queue:expr, $kernel:ident, $inputs:expr) => {{
        let inputs = $inputs;
        let on_host = |index| {
            let mut out = Zeroable::zeroed();
            $kernel(Item::new([index], [inputs.len()]), &inputs, &mut out);
            out
        };
        let expected: Vec<_> = (0..inputs.len()).map(on_host).collect();
        let mut out = $queue.buffer(&expected)?;
        out.fill_zero()?;
        $kernel::launch($queue, inputs.len(), &$queue.buffer(&inputs)?, &mut out)?;
        assert_elements(&out, expected)
    }};
}

trait Area {
    fn area(&self) -> u32;
}

enum Shape {
    Point,
    Square(u8),
    Rectangle { width: u16, height: u8 },
}

impl Area for Shape {
    fn area(&self) -> u32 {
        match *self {
            Self::Point => 0,
            Self::Square(side) => u32::from(side).pow(2),
            Self::Rectangle { width, height } => u32::from(width) * u32::from(height),
        }
    }
}

impl<T: Area> Area for Option<T> {
    fn area(&self) -> u32 {
        self.as_ref().map_or(1, T::area)
    }
}

fn decode(code: u32) -> Option<Shape> {
    match code.to_le_bytes() {
        [0..40, ..] => None,
        [40..80, ..] => Some(Shape::Point),
        [tag, side, ..] if tag % 2 == 0 => Some(Shape::Square(side)),
        [_, height, low, high] => Some(Shape::Rectangle {
            width: u16::from_le_bytes([low, high]),
            height,
        }),
    }
}

fn collatz(mut n: u32) -> Result<u32, u32> {
    let mut steps = 0;
    while n > 1 {
        n = if n.is_multiple_of(2) {
            n / 2
        } else {
            n.checked_mul(3)
                .and_then(|n| n.checked_add(1))
                .ok_or(steps)?
        };
        steps += 1;
    }
    Ok(steps)
}

fn twice(mut f: impl FnMut(u32) -> u32, x: u32) -> u32 {
    let once = f(x);
    f(once)
}

/// Its empty list also shows that `Option`, `bool` and small integers need no aspect.
#[kernel]
#[device_has()]
pub(crate) fn shapes(item: Item, x: &[u32], out: &mut [u32; 4]) {
    let x = x[item.index()];
    let mut calls = 0;
    let mixed = twice(
        |y| {
            calls += 1;
            y.rotate_left(calls) ^ x
        },
        x.swap_bytes(),
    );
    let steps = collatz(x >> (x % 32)).unwrap_or_else(|steps| !steps);
    *out = [
        decode(x).area(),
        mixed ^ calls,
        steps,
        x.checked_div(x % 5).unwrap_or(7),
    ];
}

fn traits_closures_and_enums(queue: &Queue) -> Result<()> {
    assert_like_host!(queue, shapes, random::<u32>(1001))
}

static PRIMES: [u16; 8] = [2, 3, 5, 7, 11, 13, 17, 19];
static NAMES: [&str; 3] = ["one", "three", "eleven"];

#[kernel]
fn collections(item: Item, x: &[[u8; 6]], out: &mut [u32; 5]) {
    let mut bytes = x[item.index()];
    let weighted = bytes
        .iter()
        .zip(&PRIMES)
        .map(|(&byte, &prime)| u32::from(byte) * u32::from(prime))
        .sum();
    let neighbours = x.iter().skip(item.index()).take(bytes[0] as usize % 5);
    let odd = neighbours.flatten().filter(|byte| *byte % 2 == 1).count();
    let rise = bytes
        .windows(2)
        .position(|pair| pair[0] < pair[1])
        .unwrap_or(9);
    let name = NAMES[bytes[1] as usize % 3]
        .bytes()
        .rev()
        .fold(0u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(byte));
    bytes.sort_unstable();
    *out = [
        weighted,
        odd as u32,
        rise as u32,
        name,
        u32::from_le_bytes([bytes[0], bytes[2], bytes[3], bytes[5]]),
    ];
}

fn iterators_arrays_and_statics(queue: &Queue) -> Result<()> {
    assert_like_host!(queue, collections, random::<[u8; 6]>(1001))
}

#[kernel]
fn wide(item: Item, x: &[[u128; 2]], out: &mut [u128; 8]) {
    let [a, b] = x[item.index()];
    let shift = b as u32 % 128;
    let divisor = (b >> shift).max(1);
    let (product, overflowed) = (a >> 60).overflowing_mul(divisor);
    *out = [
        a.wrapping_mul(b),
        a / divisor,
        (a as i128).wrapping_rem(divisor as i128) as u128,
        a << shift,
        (a as i128 >> shift) as u128,
        product ^ u128::from(overflowed),
        a.saturating_add(b) - u128::from(a.leading_zeros().min(a.count_ones())),
        ((a >> shift) as f32 * 0.75) as u128,
    ];
}

fn wide_integers(queue: &Queue) -> Result<()> {
    assert_like_host!(queue, wide, random::<[u128; 2]>(1001))
}

macro_rules! exact_floats {
    ($kernel:ident, $case:ident, $float:ident, $bits:ident, $signed:ident) => {
        #[kernel]
        fn $kernel(item: Item, x: &[[$float; 3]], out: &mut [$bits; 15]) {
            let [a, b, c] = x[item.index()];
            let bits = |x: $float| if x.is_nan() { 1 } else { x.to_bits() };
            *out = [
                bits(a + b),
                bits(a * b - c),
                bits(a / b),
                bits(a % b),
                bits(a.sqrt()),
                bits(a.mul_add(b, c)),
                bits(a.floor()),
                bits(a.round()),
                bits(a.round_ties_even()),
                bits(a.min(b).abs()),
                bits(c.abs().copysign(if a < b { -1.0 } else { 1.0 })),
                bits(a.to_bits() as $float),
                bits(a as f32 as $float),
                a as $signed as $bits,
                b as u8 as $bits,
            ];
        }

        fn $case(queue: &Queue) -> Result<()> {
            let special = [
                0.0,
                -0.0,
                0.5,
                -2.5,
                $float::MIN_POSITIVE / 8.0,
                $float::MAX,
                $float::INFINITY,
                $float::NAN,
            ];
            let mut inputs = random::<[$float; 3]>(500);
            inputs.extend(
                random::<[i16; 3]>(500)
                    .iter()
                    .map(|x| x.map(|x| $float::from(x) / 37.0)),
            );
            inputs.extend(special.iter().flat_map(|&a| special.map(|b| [a, b, -a])));
            assert_like_host!(queue, $kernel, inputs)
        }
    };
}

exact_floats!(singles, single_precision_is_exact, f32, u32, i32);
exact_floats!(doubles, double_precision_is_exact, f64, u64, i64);

#[kernel]
pub(crate) fn halves(item: Item, x: &[[f16; 2]], out: &mut [u16; 5]) {
    let [a, b] = x[item.index()];
    let bits = |x: f16| if x.is_nan() { 1 } else { x.to_bits() };
    *out = [
        bits(a + b),
        bits(a * b),
        bits(a / b),
        bits(a.sqrt()),
        u16::from(a < b),
    ];
}

fn half_precision(queue: &Queue) -> Result<()> {
    let inputs = random::<[f16; 2]>(4001);
    for &[a, b] in inputs.iter().filter(|[a, b]| !(*a * *b).is_nan()) {
        let product = f16::from(half::f16::from(a) * half::f16::from(b));
        assert_eq!((a * b).to_bits(), product.to_bits());
    }
    assert_like_host!(queue, halves, inputs)
}

#[kernel]
#[device_has()]
fn functions(item: Item, x: &[f32], out: &mut [f32; 7]) {
    let x = x[item.index()];
    *out = [
        x.sin(),
        x.exp(),
        x.ln(),
        x.powf(1.7),
        x.tanh(),
        x.atan2(2.0),
        FloatExt::erf(x),
    ];
}

fn math_functions_are_close(queue: &Queue) -> Result<()> {
    let inputs: Vec<_> = (1..1000).map(|i| i as f32 / 29.0).collect();
    let mut out = queue.zeroed::<[f32; 7]>(inputs.len())?;
    functions::launch(queue, inputs.len(), &queue.buffer(&inputs)?, &mut out)?;
    for (x, results) in inputs.into_iter().map(f64::from).zip(out.to_vec()?) {
        let exact = [
            x.sin(),
            x.exp(),
            x.ln(),
            x.powf(1.7f32.into()),
            x.tanh(),
            x.atan2(2.0),
            libm::erf(x),
        ];
        for (result, exact) in results.into_iter().zip(exact) {
            assert!(
                result.to_bits().abs_diff((exact as f32).to_bits()) <= 1,
                "{result} for {exact} at {x}"
            );
        }
    }
    Ok(())
}

#[kernel]
fn crates(item: Item, seeds: &[u64], out: &mut [f32; 6]) {
    let mut generator = Xoshiro128PlusPlus::seed_from_u64(seeds[item.index()]);
    let mut next = || (generator.next_u32() >> 8) as f32 / (1 << 24) as f32 + 0.25;
    let axis = glam::vec3(next(), next(), next())
        .cross(glam::Vec3::X)
        .normalize();
    let matrix =
        glam::Mat4::from_translation(axis) * glam::Mat4::from_scale(glam::Vec3::splat(next()));
    let point = matrix.inverse().transform_point3(glam::Vec3::ONE);
    let c = num_complex::Complex32::new(next() - 1.0, next());
    let orbit = std::iter::successors(Some(c), |z| Some(z * z + c)).take(30);
    let escape = orbit.take_while(|z| z.norm_sqr() < 4.0).count();
    *out = [
        point.x,
        point.y,
        point.z,
        (c / c.conj()).re,
        escape as f32,
        next(),
    ];
}

fn glam_complex_and_xoshiro(queue: &Queue) -> Result<()> {
    assert_like_host!(queue, crates, random::<u64>(1001))
}

#[kernel]
fn with_libm(item: Item, x: &[i16], out: &mut [f32; 2]) {
    let x = f32::from(x[item.index()]) / 1000.0;
    *out = [libm::cbrtf(x), libm::expf(x)];
}

fn libm_functions(queue: &Queue) -> Result<()> {
    assert_like_host!(queue, with_libm, random::<i16>(1001))
}
