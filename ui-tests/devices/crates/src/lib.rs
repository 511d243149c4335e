//! Each module runs crates of one kind inside kernels, on every device present, and compares the
//! results with those of the same function on the host. `docs/crates.md` lists them.

/// Makes a kernel and a test of each function from an [`Input`]. The test compares bit for bit,
/// unless `where within(..)` gives a tolerance, for floats that come from `sin`, `powf` and the like.
macro_rules! probes {
    ($($(#[$attribute:meta])* fn $name:ident($input:ident) -> $output:ty $(where within($tolerance:literal))? $body:block)*) => {$(
        $(#[$attribute])*
        pub mod $name {
            #[allow(unused_imports)]
            use super::*;
            use aptus::prelude::{Item, kernel};

            #[kernel]
            pub fn probe(item: Item, inputs: &[crate::Input], out: &mut Output) {
                fn compute($input: &crate::Input) -> Output $body
                *out = compute(&inputs[item.index()]);
            }

            type Output = $output;

            #[test]
            fn agrees_with_the_host() {
                let agree = probes!(@agree $($tolerance)?);
                crate::compare::on_every_device(probe::id(), probe, probe::launch, agree);
            }
        }
    )*};
    (@agree) => { crate::compare::same_bits };
    (@agree $tolerance:literal) => { |a: &Output, b: &Output| crate::compare::close(a, b, $tolerance) };
}

pub mod colour;
#[cfg(test)]
mod compare;
pub mod containers;
#[cfg(test)]
#[path = "../../../support/devices.rs"]
mod devices;
pub mod hashes;
pub mod linear_algebra;
#[cfg(test)]
#[path = "../../../support/notice.rs"]
mod notice;
pub mod numbers;
pub mod random;
#[cfg(test)]
#[path = "../../../support/required.rs"]
mod required;

/// Random bits, which differ for each work-item.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Input {
    words: [u64; 40],
}

// SAFETY: it is an array of integers.
unsafe impl aptus::Zeroable for Input {}
// SAFETY: as above.
unsafe impl aptus::Pod for Input {}

impl Input {
    fn bytes<const N: usize>(&self, start: usize) -> [u8; N] {
        *aptus::bytemuck::bytes_of(self)[start..]
            .first_chunk()
            .unwrap()
    }

    /// Bytes of a random length, which ends in any of several blocks of a hash.
    fn message(&self) -> &[u8] {
        let bytes = aptus::bytemuck::bytes_of(self);
        &bytes[1..=self.words[39] as usize % bytes.len()]
    }

    /// Numbers from 0 to 1.
    fn floats<const N: usize>(&self, start: usize) -> [f32; N] {
        std::array::from_fn(|i| f32::from(self.words[start + i] as u16) / 65536.0)
    }
}
