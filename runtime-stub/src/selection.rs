//! Choosing a device.

use crate::device::{Backend, Device};
use crate::error::{Detail, Result};
use crate::kernel_id::KernelId;
use crate::settings;
use aptus_core::aspect::Aspect;

impl Device {
    /// A GPU if there is one, and otherwise the CPU.
    ///
    /// `APTUS_DEVICE=cpu|cuda|opencl[:N]` makes the choice instead. If that device is absent, the
    /// result is an error, not a fallback.
    pub fn best() -> Result<Self> {
        Self::best_for(&[])
    }

    /// Like [`best`](Self::best), among the devices that can run all of `kernels`.
    pub fn best_for(kernels: &[KernelId]) -> Result<Self> {
        let objection =
            |device: &Self| kernels.iter().find_map(|kernel| kernel.check(device).err());
        select("that runs the kernels", |device| {
            objection(device).map(|error| error.to_string())
        })
    }

    /// Like [`best`](Self::best), among the devices that `accept` is true of.
    ///
    /// ```
    /// use aptus::prelude::*;
    ///
    /// let device = Device::best_where(|device| device.has(Aspect::Fp64))?;
    /// # assert!(device.has(Aspect::Fp64));
    /// # aptus::Result::Ok(())
    /// ```
    pub fn best_where(accept: impl Fn(&Self) -> bool) -> Result<Self> {
        select("that meets the condition", |device| {
            (!accept(device)).then(|| format!("{device} does not"))
        })
    }
}

/// The first device, in order of likely speed, to which there is no objection.
fn select(condition: &str, objection: impl Fn(&Device) -> Option<String>) -> Result<Device> {
    let steered = settings::device()?;
    // A driver is loaded only when the devices before it will not do.
    let tiers = [
        (Backend::Cuda, Some(true)),
        (Backend::OpenCl, Some(true)),
        (Backend::Cpu, None),
        (Backend::OpenCl, Some(false)),
    ];
    let mut found = Vec::new();
    for (backend, gpu) in tiers {
        if steered.is_some_and(|(only, _)| only != backend) {
            continue;
        }
        let discovered = backend.discovered();
        let devices = discovered.devices.iter();
        for device in devices.filter(|device| gpu.is_none_or(|gpu| gpu == device.has(Aspect::Gpu)))
        {
            match steered {
                Some((_, Some(index))) if index != device.index() => {
                    found.push(format!("there is {device}"))
                }
                _ => match objection(device) {
                    Some(objection) => found.push(objection),
                    None => return Ok(device.clone()),
                },
            }
        }
        if gpu != Some(false) {
            found.extend(discovered.unusable.iter().map(ToString::to_string));
        }
    }
    let wanted = match steered {
        None => condition.to_owned(),
        Some((backend, None)) => format!("for APTUS_DEVICE={backend} {condition}"),
        Some((backend, Some(index))) => format!("for APTUS_DEVICE={backend}:{index} {condition}"),
    };
    Err(Detail::DeviceNotFound { wanted, found }.into())
}
