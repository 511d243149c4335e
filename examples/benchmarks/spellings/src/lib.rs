//! Small algorithms, each written in several ways that give the same bits and should take the same time.

mod algorithms;

use aptus::prelude::*;

pub use algorithms::ALL;

/// One job, and the kernels that do it.
pub struct Algorithm {
    pub name: &'static str,
    /// The words of the large input and of the small one, for a job of `size` results.
    pub inputs: fn(size: usize) -> [usize; 2],
    /// The words of one result.
    pub result_words: usize,
    /// The results of a job that is worth timing on a CPU.
    pub size: usize,
    /// Computes the result at `index` on the host.
    pub expected: fn(index: usize, large: &[f32], small: &[f32], result: &mut [f32]),
    pub spellings: &'static [Spelling],
}

pub struct Spelling {
    pub name: &'static str,
    pub launch: Launch,
}

pub type Launch =
    fn(&Queue, size: usize, inputs: &[Buffer<f32>; 2], &mut Buffer<f32>) -> aptus::Result<()>;

impl Algorithm {
    /// Multiples of 1/8 between -8 and 8, so that a short sum of their products is exact in any order.
    pub fn make_inputs(&self, size: usize) -> [Vec<f32>; 2] {
        let mut state = 1u32;
        let mut next = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 25) as f32 / 8.0 - 8.0
        };
        (self.inputs)(size).map(|len| (0..len).map(|_| next()).collect())
    }

    /// Whether `actual` holds the host's bits for these inputs.
    pub fn is_right(&self, [large, small]: &[Vec<f32>; 2], actual: &[f32]) -> bool {
        let mut expected = vec![0.0; self.result_words];
        let mut results = actual.chunks(self.result_words).enumerate();
        results.all(|(index, actual)| {
            (self.expected)(index, large, small, &mut expected);
            aptus::bytemuck::cast_slice::<f32, u32>(actual)
                == aptus::bytemuck::cast_slice(&expected)
        })
    }
}
