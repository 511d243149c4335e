//! What the SPIR-V back end must rewrite, and how the runtime treats OpenCL drivers.
//!
//! Kernels run on each device that has code. For OpenCL that takes `APTUS_REQUIRE=opencl`.

pub mod barriers;
pub mod drivers;
pub mod images;
pub mod memory;
pub mod numbers;

#[cfg(test)]
mod support {
    use aptus::prelude::*;
    use aptus::{Backend, Result};
    use std::io::Write;

    /// Writes past the test harness, which would hide the notice.
    pub fn skip(reason: &str) {
        let required = std::env::var("APTUS_REQUIRE").unwrap_or_default();
        assert!(
            !required.to_lowercase().contains("opencl"),
            "OpenCL is required, but {reason}"
        );
        let test = std::thread::current();
        writeln!(
            std::io::stderr(),
            "SKIPPED {}: {reason}",
            test.name().unwrap_or_default()
        )
        .unwrap();
    }

    /// The OpenCL devices that have code. With none, the test is skipped.
    pub fn opencl_devices() -> Vec<Device> {
        let mut devices = Backend::OpenCl.devices();
        devices.retain(crate::drivers::answer::is_compatible);
        if devices.is_empty() {
            skip("no OpenCL device has code");
        }
        devices
    }

    pub fn on_each_device(test: impl Fn(&Queue) -> Result<()>) {
        let cpu = Some(Device::cpu()).filter(crate::drivers::answer::is_compatible);
        for device in cpu.into_iter().chain(opencl_devices()) {
            println!("on {device}");
            test(&Queue::new(&device).unwrap()).unwrap();
        }
    }

    /// Seeded words of every length, among them those at which carries and signs change.
    pub fn words(len: usize) -> Vec<u64> {
        const EDGES: [u64; 6] = [0, 1, u64::MAX, 1 << 63, u64::MAX >> 1, 1 << 32];
        let mut rng = fastrand::Rng::with_seed(7);
        let mut word = || match rng.usize(..18) {
            edge @ ..6 => EDGES[edge],
            6..12 => rng.u64(..) >> rng.u32(..64),
            _ => rng.u64(..),
        };
        (0..len).map(|_| word()).collect()
    }
}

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
