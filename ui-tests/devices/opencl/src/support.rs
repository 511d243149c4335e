//! What the tests share.

use aptus::prelude::*;
use aptus::{Backend, Result};

/// Fails instead if OpenCL is required.
pub fn skip(reason: &str) {
    let required = std::env::var("APTUS_REQUIRE").unwrap_or_default();
    assert!(
        !required.to_lowercase().contains("opencl"),
        "OpenCL is required, but {reason}"
    );
    crate::notice::skip(reason);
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
