//! Inputs, and the comparison of outputs. Every array is held as 32-bit words.

use rayon::prelude::*;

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

pub fn tabulate(len: usize, word: impl Fn(usize) -> u32 + Sync + Send) -> Words {
    (0..len).into_par_iter().map(word).collect()
}

pub fn random_words(seed: u64, len: usize) -> Words {
    tabulate(len, |index| random(seed, index))
}

pub fn random_floats(seed: u64, len: usize, low: f32, high: f32) -> Words {
    let scale = (high - low) / (1 << 24) as f32;
    tabulate(len, |index| {
        (low + (random(seed, index) >> 8) as f32 * scale).to_bits()
    })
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
    /// This fraction of the elements may differ, where rounding decides the outcome.
    Outliers(f32),
}

impl Tolerance {
    pub fn check(self, actual: &[u32], expected: &[u32]) -> Result<(), String> {
        let typical = match self {
            Self::Relative(_) => typical_size(expected),
            _ => 0.0,
        };
        let differs = |&index: &usize| {
            let [got, wanted] = [actual[index], expected[index]].map(f32::from_bits);
            let is_close = matches!(self, Self::Relative(fraction) if (got - wanted).abs() <= fraction * (wanted.abs() + typical));
            actual[index] != expected[index] && !is_close
        };
        let wrong = || (0..expected.len()).into_par_iter().filter(differs);
        let allowed = match self {
            Self::Outliers(fraction) => (fraction * expected.len() as f32) as usize,
            _ => 0,
        };
        let count = wrong().count();
        let Some(first) = (count > allowed).then(|| wrong().min()).flatten() else {
            return Ok(());
        };
        let show = |word: u32| match self {
            Self::Relative(_) => f32::from_bits(word).to_string(),
            _ => word.to_string(),
        };
        let (got, wanted) = (show(actual[first]), show(expected[first]));
        Err(format!(
            "{count} of {} elements are wrong; element {first} is {got}, not {wanted}",
            expected.len()
        ))
    }
}

/// The mean magnitude of the floats that are finite.
fn typical_size(words: &[u32]) -> f32 {
    let sizes = words
        .par_iter()
        .map(|&word| f64::from(f32::from_bits(word).abs()));
    (sizes.filter(|size| size.is_finite()).sum::<f64>() / words.len() as f64) as f32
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
