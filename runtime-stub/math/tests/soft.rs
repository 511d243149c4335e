//! Each soft routine against the host's own operation.

use aptus_math::soft::*;
use fastrand::Rng;

const CASES: usize = 100_000;

fn cases(mut check: impl FnMut(&mut Rng)) {
    let mut random = Rng::with_seed(1);
    (0..CASES).for_each(|_| check(&mut random));
}

/// An integer of any length, often with the long runs of equal bits that make ties and carries.
fn integer(random: &mut Rng) -> u128 {
    let bits = match random.u8(..3) {
        0 => random.u128(..),
        _ => (0..random.u8(..5)).fold(0, |bits, _| bits ^ u128::MAX >> random.u32(..128)),
    };
    bits >> random.u32(..128) << if random.bool() { 0 } else { random.u32(..128) }
}

macro_rules! floats {
    ($name:ident: $float:ident, $bits:ident) => {
        fn $name(random: &mut Rng) -> $float {
            const EDGES: [$float; 6] = [
                0.0,
                0.5,
                $float::MIN_POSITIVE,
                $float::MAX,
                $float::INFINITY,
                $float::NAN,
            ];
            let magnitude = match random.u8(..8) {
                0 => EDGES[random.usize(..EDGES.len())],
                1 => $float::from_bits(random.$bits(..)),
                2 => $float::from_bits(integer(random) as $bits),
                3 => random.u8(..) as $float / 4.0,
                _ => integer(random) as $float * $float::powi(0.5, random.i32(0..130)),
            };
            if random.bool() { magnitude } else { -magnitude }
        }
    };
}

floats!(single: f32, u32);
floats!(double: f64, u64);

/// Equal bits, or both NaN.
macro_rules! assert_same {
    ($soft:expr, $native:expr, $arguments:expr) => {{
        let (soft, native) = ($soft, $native);
        assert!(
            soft.to_bits() == native.to_bits() || soft.is_nan() && native.is_nan(),
            "{} gave {soft:e}, not {native:e}, for {:?}",
            stringify!($soft),
            $arguments
        );
    }};
}

#[test]
fn division_and_square_root_round_correctly() {
    cases(|random| {
        let (a, b) = (single(random), single(random));
        assert_same!(div_f32(a, b), a / b, (a, b));
        assert_same!(sqrt_f32(a), a.sqrt(), a);
    });
}

#[test]
fn fused_multiply_add_rounds_once() {
    cases(|random| {
        let [a, b, c] = [(); 3].map(|()| single(random));
        for c in [c, -a * b, (-a * b).next_up(), a * b * f32::EPSILON] {
            assert_same!(fma_f32(a, b, c), a.mul_add(b, c), (a, b, c));
        }
        let [a, b, c] = [(); 3].map(|()| double(random));
        for c in [c, -a * b, (-a * b).next_up(), a * b * f64::EPSILON] {
            assert_same!(fma_f64(a, b, c), a.mul_add(b, c), (a, b, c));
        }
    });
}

#[test]
fn roundings_to_an_integer_are_exact() {
    cases(|random| {
        let (x, y) = (single(random), double(random));
        assert_same!(floor_f32(x), x.floor(), x);
        assert_same!(ceil_f32(x), x.ceil(), x);
        assert_same!(trunc_f32(x), x.trunc(), x);
        assert_same!(round_f32(x), x.round(), x);
        assert_same!(roundeven_f32(x), x.round_ties_even(), x);
        assert_same!(floor_f64(y), y.floor(), y);
        assert_same!(ceil_f64(y), y.ceil(), y);
        assert_same!(trunc_f64(y), y.trunc(), y);
        assert_same!(round_f64(y), y.round(), y);
        assert_same!(roundeven_f64(y), y.round_ties_even(), y);
    });
}

#[test]
fn remainders_and_integer_powers_match_the_host() {
    cases(|random| {
        let n = random.i32(..) >> random.u32(..32);
        let (x, y) = (single(random), single(random));
        assert_same!(frem_f32(x, y), x % y, (x, y));
        assert_same!(powi_f32(x, n), x.powi(n), (x, n));
        let (x, y) = (double(random), double(random));
        assert_same!(frem_f64(x, y), x % y, (x, y));
        assert_same!(powi_f64(x, n), x.powi(n), (x, n));
    });
}

#[test]
#[allow(deprecated, reason = "`abs_sub` is how Rust calls `fdim`")]
fn midpoints_and_positive_differences_match_the_host() {
    cases(|random| {
        let x = single(random);
        for y in [single(random), x, x.next_up(), -x.next_down()] {
            assert_same!(midpoint_f32(x, y), x.midpoint(y), (x, y));
            assert_same!(fdim_f32(x, y), x.abs_sub(y), (x, y));
        }
        let (x, y) = (double(random), double(random));
        assert_same!(fdim_f64(x, y), x.abs_sub(y), (x, y));
    });
}

#[test]
fn wide_division_is_exact() {
    cases(|random| {
        let (a, b) = (integer(random), integer(random).max(1));
        assert_eq!(
            (udiv_i128(a, b), urem_i128(a, b)),
            (a / b, a % b),
            "{a} / {b}"
        );
        for (a, b) in [
            (a, b),
            (!a, b),
            (a, b.wrapping_neg()),
            (!a, b.wrapping_neg()),
        ] {
            let (a, b) = (a as i128, b as i128);
            let native = (a.wrapping_div(b), a.wrapping_rem(b));
            assert_eq!((sdiv_i128(a, b), srem_i128(a, b)), native, "{a} / {b}");
        }
    });
}

#[test]
fn wide_conversions_match_casts() {
    cases(|random| {
        let n = integer(random);
        assert_same!(u128_to_f32(n), n as f32, n);
        assert_same!(u128_to_f64(n), n as f64, n);
        for n in [n as i128, !n as i128] {
            assert_same!(i128_to_f32(n), n as f32, n);
            assert_same!(i128_to_f64(n), n as f64, n);
        }
        let (x, y) = (single(random), double(random));
        assert_eq!(
            (f32_to_u128(x), f32_to_i128(x)),
            (x as u128, x as i128),
            "{x:e}"
        );
        assert_eq!(
            (f64_to_u128(y), f64_to_i128(y)),
            (y as u128, y as i128),
            "{y:e}"
        );
    });
}

#[test]
fn emulated_doubles_match_real_ones() {
    cases(|random| {
        let (x, y, n) = (single(random), double(random), integer(random) as u64);
        let tie = (f64::from(x) + f64::from(x.next_up())) / 2.0;
        for y in [y, tie, tie.next_up(), tie.next_down()] {
            assert_same!(f64_to_f32(y.to_bits()), y as f32, y);
        }
        assert_same!(f64::from_bits(f32_to_f64(x)), f64::from(x), x);
        assert_same!(f64::from_bits(u64_to_f64(n)), n as f64, n);
        assert_same!(f64::from_bits(i64_to_f64(n as i64)), n as i64 as f64, n);
        assert_eq!(f64_to_u64(y.to_bits()), y as u64, "{y:e}");
        assert_eq!(f64_to_i64(y.to_bits()), y as i64, "{y:e}");
    });
}

#[test]
fn every_half_widens_exactly_and_narrows_to_the_nearest() {
    let value = |bits: u16| match (i32::from(bits >> 10), f32::from(bits & 0x3ff)) {
        (0, fraction) => fraction * 2f32.powi(-24),
        (exponent, fraction) => (1024.0 + fraction) * 2f32.powi(exponent - 25),
    };
    for (sign_bit, sign) in [(0, 1.0), (0x8000, -1.0)] {
        for bits in 0..0x7c00 {
            assert_same!(f16_to_f32(sign_bit | bits), sign * value(bits), bits);
            let tie = (value(bits) + value(bits + 1)) / 2.0;
            let narrowed =
                [value(bits), tie.next_down(), tie, tie.next_up()].map(|x| f32_to_f16(sign * x));
            assert_eq!(
                narrowed,
                [bits, bits, bits + bits % 2, bits + 1].map(|bits| sign_bit | bits)
            );
        }
        assert_eq!(f16_to_f32(sign_bit | 0x7c00), sign * f32::INFINITY);
        assert_eq!(f32_to_f16(sign * f32::MAX), sign_bit | 0x7c00);
        assert!((0x7c01..0x8000).all(|bits| f16_to_f32(sign_bit | bits).is_nan()));
    }
    assert!(f16_to_f32(f32_to_f16(f32::from_bits(0x7f80_0001))).is_nan());
}

#[test]
fn memcmp_orders_unsigned_bytes() {
    cases(|random| {
        let [a, b] = [(); 2].map(|()| [(); 4].map(|()| random.u8(..3) * 100));
        let length = random.usize(..=4);
        // SAFETY: both arrays have at least `length` bytes.
        let order = unsafe { memcmp(a.as_ptr(), b.as_ptr(), length) };
        assert_eq!(order.cmp(&0), a[..length].cmp(&b[..length]));
    });
}
