//! Arguments that are likely to show a function at its worst.

use std::f64::consts::{E, FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, LOG10_2, SQRT_2};

use aptus::MathFunction;
use fastrand::Rng;

use crate::is_binary;
use crate::real::Real;

/// The floats that come closest to a multiple of π/2, from its continued fraction.
const CANCELLING_ANGLES: [f64; 10] = [
    4.712_388_992_309_57,
    252.898_208_618_164_06,
    21_999_384_576.0,
    7.729_178_919_452_902e28,
    45.553_093_477_052,
    14_461_176.670_278_38,
    57_844_706.681_113_52,
    3.576_149_729_694_266e39,
    5.319_372_648_326_541e255,
    3.924_293_714_572_882e298,
];

/// Where a function has a special case, or an algorithm is likely to change its method.
fn landmarks<T: Real>() -> Vec<f64> {
    let least = T::MIN_POSITIVE * T::EPSILON;
    let ends = [least, T::MIN_POSITIVE, T::EPSILON, 1.0 / T::EPSILON, T::MAX];
    let mut marks = vec![
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        8.0,
        10.0,
        27.0,
        1000.0,
        f64::INFINITY,
        f64::NAN,
    ];
    marks.extend([
        E,
        SQRT_2,
        FRAC_1_SQRT_2,
        SQRT_2 - 1.0,
        FRAC_PI_4,
        LN_2 / 2.0,
        LN_2 / 4.0,
    ]);
    marks.extend([T::MAX.ln() + LN_2, 2.0 / T::EPSILON - 1.0]);
    for end in ends {
        marks.extend([end, end.sqrt(), end.ln(), end.log2(), end.log2() * LOG10_2]);
    }
    marks.extend(CANCELLING_ANGLES);
    marks.into_iter().flat_map(|mark| [mark, -mark]).collect()
}

struct Sampler {
    random: Rng,
    landmarks: Vec<f64>,
}

impl Sampler {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.random.f64()
    }

    fn sign(&mut self) -> f64 {
        if self.random.bool() { 1.0 } else { -1.0 }
    }

    /// A number of either sign between 2^`low` and 2^`high`, as likely in one binade as another.
    fn binades(&mut self, low: f64, high: f64) -> f64 {
        self.between(low, high).floor().exp2() * self.between(1.0, 2.0) * self.sign()
    }

    /// Within a few ULP of `centre`, or a few thousand, or a few million.
    fn near<T: Real>(&mut self, centre: f64) -> f64 {
        let steps = self.binades(-1.0, -T::EPSILON.log2()) as i64;
        T::with_bits(T::nearest(centre).bits().wrapping_add_signed(steps)).widen()
    }

    fn first<T: Real>(&mut self) -> f64 {
        let value = match self.random.u8(..10) {
            0 | 1 => T::with_bits(self.random.u64(..)).widen(),
            2 => self.binades(T::EPSILON.log2() - 4.0, 0.0),
            3 => self.binades(-2.0, 11.0),
            4 => self.between(-1.0, 1.0),
            5 => self.between(-6.0, 6.0),
            6 => self.between(0.5, 2.0),
            7 => self.binades(0.0, 28.0).round() * FRAC_PI_2,
            8 => self.binades(0.0, 28.0),
            _ => {
                let mark = self.landmarks[self.random.usize(..self.landmarks.len())];
                self.near::<T>(mark)
            }
        };
        T::nearest(value).widen()
    }

    fn pair<T: Real>(&mut self, function: MathFunction) -> [f64; 2] {
        let x = self.first::<T>();
        let range = -(T::MIN_POSITIVE * T::EPSILON).log2();
        match (function, self.random.u8(..8)) {
            _ if !is_binary(function) => [x, 0.0],
            (_, 0 | 1) => [x, self.first::<T>()],
            // The further the power is from 1, the more it magnifies the logarithm's error.
            (MathFunction::Pow, 2) => [x, (self.between(-range, range) / x.abs().log2()).round()],
            (MathFunction::Pow, 3) => {
                let x = self.near::<T>(1.0);
                [x, self.between(-range, range) / x.log2()]
            }
            (MathFunction::Pow, _) => [x.abs(), self.between(-range, range) / x.abs().log2()],
            (_, 2) => [x, self.near::<T>(x)],
            (_, 3) => [x, x * self.binades(-30.0, 30.0)],
            _ => [x, x * self.binades(-3.0, 3.0)],
        }
    }
}

/// Every landmark, or every pair of them. A function of one argument ignores the second.
pub fn special<T: Real>(function: MathFunction) -> Vec<[T; 2]> {
    let marks = landmarks::<T>();
    let seconds = if is_binary(function) {
        &marks[..]
    } else {
        &[0.0]
    };
    let pairs = marks
        .iter()
        .flat_map(|&x| seconds.iter().map(move |&y| [x, y]));
    pairs.map(|pair| pair.map(T::nearest)).collect()
}

/// `count` pairs of arguments, the same for each `seed`.
pub fn random<T: Real>(function: MathFunction, count: usize, seed: u64) -> Vec<[T; 2]> {
    let mut sampler = Sampler {
        random: Rng::with_seed(seed),
        landmarks: landmarks::<T>(),
    };
    (0..count)
        .map(|_| sampler.pair::<T>(function).map(T::nearest))
        .collect()
}
