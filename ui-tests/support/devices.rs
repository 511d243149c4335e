//! The devices that a suite runs on. A suite that includes this file also includes `notice.rs` and `required.rs`.

use aptus::{Device, Result};

/// The devices that pass `check`, with a notice for each that does not. It fails if a required back end has none.
pub fn passing(check: impl Fn(&Device) -> Result<()>) -> Vec<Device> {
    let mut devices = Device::all();
    devices.retain(|device| {
        let outcome =
            check(device).inspect_err(|refusal| crate::notice::skip(&refusal.to_string()));
        outcome.is_ok()
    });
    for backend in crate::required::backends() {
        let unusable = Device::unusable()
            .into_iter()
            .filter(|found| found.backend == backend);
        assert!(
            devices.iter().any(|device| device.backend() == backend),
            "APTUS_REQUIRE names {backend}, and no such device can run the kernels{}",
            unusable
                .map(|found| format!("; {found}"))
                .collect::<String>()
        );
    }
    assert!(!devices.is_empty(), "no device can run the kernels");
    devices
}
