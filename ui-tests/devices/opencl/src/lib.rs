//! What the SPIR-V back end must rewrite, and how the runtime treats OpenCL drivers.
//!
//! Kernels run on each device that has code. For OpenCL that takes `APTUS_REQUIRE=opencl`.

pub mod arguments;
pub mod barriers;
pub mod drivers;
pub mod images;
pub mod memory;
#[cfg(test)]
#[path = "../../../support/notice.rs"]
mod notice;
pub mod numbers;
pub mod private;
pub mod proofs;
#[cfg(test)]
mod support;

/// For each function, a kernel and a test that devices give the host's results.
macro_rules! same_as_host {
    ($($(#[$doc:meta])* fn $name:ident($input:tt) -> [u64; $count:literal] $body:block)*) => {$(
        $(#[$doc])*
        pub mod $name {
            use super::*;

            fn compute($input: [u64; 4]) -> [u64; $count] $body

            #[kernel]
            pub fn subject(item: Item, inputs: &[[u64; 4]], out: &mut [u64; $count]) {
                *out = compute(inputs[item.index()]);
            }

            #[test]
            fn is_as_on_the_host() {
                let words = crate::support::words(4 * 5000);
                let (inputs, _) = words.as_chunks();
                crate::support::on_each_device(|queue| {
                    let mut out = queue.zeroed::<[u64; $count]>(inputs.len())?;
                    subject::launch(queue, inputs.len(), &queue.buffer(inputs)?, &mut out)?;
                    for (&input, result) in inputs.iter().zip(out.to_vec()?) {
                        assert_eq!(result, compute(input), "for {input:#x?}");
                    }
                    Ok(())
                });
            }
        }
    )*};
}
use same_as_host;
