//! Inputs, and the comparison of outputs. Every array is held as 32-bit words.

use crate::loops::par_items;
use aptus::bytemuck::{Pod, cast_slice};
use rayon::prelude::*;
use std::fmt::Display;

pub type Words = Vec<u32>;

/// The arrays of a workload before it runs.
pub struct Problem {
    pub inputs: Vec<Words>,
    pub outputs: Vec<Words>,
}

/// The `index`th number of the random sequence `seed`, by SplitMix64.
pub fn random(seed: u64, index: usize) -> u32 {
    let mut z = ((seed << 40) + index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (z >> 32) as u32
}

pub fn tabulate(len: usize, word: impl Fn(usize) -> u32 + Sync) -> Words {
    array_of(len, word)
}

/// A random number from `low` up to `high`.
pub fn uniform(seed: u64, index: usize, low: f32, high: f32) -> f32 {
    low + (random(seed, index) >> 8) as f32 * ((high - low) / (1 << 24) as f32)
}

/// An array of any plain type, which must fill a whole number of words.
pub fn array_of<T: Pod>(len: usize, element: impl Fn(usize) -> T + Sync) -> Words {
    let mut words = vec![0; len * size_of::<T>() / 4];
    par_items([len], &mut words, |item, own| *own = element(item.index()));
    words
}

pub fn random_words(seed: u64, len: usize) -> Words {
    tabulate(len, |index| random(seed, index))
}

pub fn random_floats(seed: u64, len: usize, low: f32, high: f32) -> Words {
    tabulate(len, |index| uniform(seed, index, low, high).to_bits())
}

pub fn random_doubles(seed: u64, len: usize, low: f32, high: f32) -> Words {
    array_of(len, |index| f64::from(uniform(seed, index, low, high)))
}

/// An output that shows which elements were never written: as a float, each is a NaN.
pub fn unwritten(len: usize) -> Words {
    tabulate(len, |_| u32::MAX)
}

/// How near an output must be to rayon's.
#[derive(Clone, Copy, Debug)]
pub enum Tolerance {
    Exact,
    /// Floats may be off by this fraction of their own size plus the array's typical size.
    Relative(f32),
    /// The same for an array of `f64`.
    RelativeF64(f64),
    /// This fraction of the elements may differ, where rounding decides the outcome.
    Outliers(f32),
}

impl Tolerance {
    pub fn check(self, actual: &[u32], expected: &[u32]) -> Result<(), String> {
        match self {
            Self::Exact => compare(actual, expected, 0, |got, wanted| got == wanted),
            Self::Relative(fraction) => compare_floats::<f32>(actual, expected, fraction.into()),
            Self::RelativeF64(fraction) => compare_floats::<f64>(actual, expected, fraction),
            Self::Outliers(fraction) => {
                let allowed = (fraction * expected.len() as f32) as usize;
                compare(actual, expected, allowed, |got, wanted| got == wanted)
            }
        }
    }
}

fn compare_floats<T: Pod + Sync + Display + Into<f64>>(
    actual: &[u32],
    expected: &[u32],
    fraction: f64,
) -> Result<(), String> {
    let (actual, expected): (&[T], &[T]) = (cast_slice(actual), cast_slice(expected));
    let sizes = expected.par_iter().map(|&value| value.into().abs());
    let typical = sizes.filter(|size| size.is_finite()).sum::<f64>() / expected.len() as f64;
    compare(actual, expected, 0, |got, wanted| {
        let (got, wanted): (f64, f64) = (got.into(), wanted.into());
        got == wanted || (got - wanted).abs() <= fraction * (wanted.abs() + typical)
    })
}

/// Fails if more than `allowed` elements do not agree.
fn compare<T: Copy + Sync + Display>(
    actual: &[T],
    expected: &[T],
    allowed: usize,
    agree: impl Fn(T, T) -> bool + Sync,
) -> Result<(), String> {
    let differs = |&index: &usize| !agree(actual[index], expected[index]);
    let wrong = || (0..expected.len()).into_par_iter().filter(differs);
    let count = wrong().count();
    let Some(first) = (count > allowed).then(|| wrong().min()).flatten() else {
        return Ok(());
    };
    Err(format!(
        "{count} of {} elements are wrong; element {first} is {}, not {}",
        expected.len(),
        actual[first],
        expected[first]
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_forgives_rounding_but_no_unwritten_or_wrong_element() {
        let check = |actual: [f32; 2]| {
            Tolerance::Relative(1e-4)
                .check(&actual.map(f32::to_bits), &[1f32, 0.0].map(f32::to_bits))
        };
        assert_eq!(check([1.00001, 1e-6]), Ok(()));
        assert!(check([1.0, f32::NAN]).is_err());
        assert_eq!(
            check([1.01, 0.0]).unwrap_err(),
            "1 of 2 elements are wrong; element 0 is 1.01, not 1"
        );
    }

    #[test]
    fn only_so_many_outliers_pass() {
        assert_eq!(
            Tolerance::Outliers(0.25).check(&[1, 2, 3, 9], &[1, 2, 3, 4]),
            Ok(())
        );
        assert!(
            Tolerance::Outliers(0.25)
                .check(&[1, 2, 9, 9], &[1, 2, 3, 4])
                .is_err()
        );
    }
}
