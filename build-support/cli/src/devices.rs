//! `cargo aptus devices`

use crate::report::{Report, list, table};
use anyhow::Result;
use aptus::Device;
use serde_json::json;

/// List this machine's devices, and those that cannot be used, with the reason
#[derive(clap::Args)]
pub(crate) struct Devices {}

/// What `APTUS_DEVICE` takes to choose it.
fn selector(device: &Device) -> String {
    format!("{}:{}", device.backend().name(), device.index())
}

impl Devices {
    pub(crate) fn run(self) -> Result<Report> {
        let (devices, unusable) = (Device::all(), Device::unusable());
        let mut text = String::new();
        for device in &devices {
            let rows = [
                ("architecture", Some(device.architecture().to_string())),
                ("aspects", Some(device.aspects().to_string())),
                ("compute units", Some(device.compute_units().to_string())),
                (
                    "memory",
                    device.memory().map(|bytes| format!("{} MiB", bytes >> 20)),
                ),
                (
                    "work-group size",
                    Some(format!("up to {}", device.max_work_group_size())),
                ),
                ("sub-group sizes", Some(list(device.sub_group_sizes()))),
                (
                    "local memory",
                    Some(format!("{} bytes", device.local_memory())),
                ),
            ];
            text += &format!("{}  {}\n", selector(device), device.name());
            text += &table(
                "  ",
                rows.into_iter()
                    .filter_map(|(name, value)| Some([name.to_owned(), value?])),
            );
        }
        text.extend(unusable.iter().map(|device| format!("{device}\n")));
        let devices = devices.iter().map(|device| {
            json!({
                "selector": selector(device),
                "name": device.name(),
                "architecture": device.architecture(),
                "compute_units": device.compute_units(),
                "memory": device.memory(),
                "capabilities": device.capabilities(),
            })
        });
        let unusable = (unusable.iter())
            .map(|device| json!({ "backend": device.backend.name(), "name": device.name, "reason": device.reason }));
        Ok(Report::new(
            text,
            json!({ "devices": Vec::from_iter(devices), "unusable": Vec::from_iter(unusable) }),
        ))
    }
}
