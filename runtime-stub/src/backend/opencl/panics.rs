//! Carries a kernel's panic to the host.

use super::OpenClDevice;
use super::driver::Handle;
use super::memory::{Buffer, COPY_HOST_MEMORY, READ_WRITE, USE_HOST_MEMORY};
use crate::backend::{LinkedCode, lock};
use crate::error::Result;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Registry {
    /// The loaded kernels, each with its tag. The next tag is past the sites of the last.
    kernels: Mutex<Vec<(u32, LinkedCode)>>,
    /// The empty slots of dropped queues.
    spare: Mutex<Vec<&'static Slot>>,
}

/// Where the kernels of one queue report.
pub(super) struct Slot {
    pub(super) buffer: Buffer,
    /// The same memory, where the host can see it. A wait that finds no panic then costs nothing more.
    view: Option<&'static AtomicU32>,
    /// Keeps two threads from reporting one panic.
    reading: Mutex<()>,
}

impl Registry {
    /// What the panics of `code` add their site's number to.
    pub(super) fn tag(&self, code: LinkedCode) -> u32 {
        let mut kernels = lock(&self.kernels);
        let tag =
            (kernels.last()).map_or(0, |(tag, last)| tag + last.variant.panic_sites.len() as u32);
        kernels.push((tag, code));
        tag
    }

    pub(super) fn slot(&self, device: &'static OpenClDevice) -> Result<&'static Slot> {
        const FINE_GRAINED: u64 = 1 << 10;
        if let Some(slot) = lock(&self.spare).pop() {
            return Ok(slot);
        }
        let (context, bytes, empty) = (device.context()?, size_of::<u32>(), AtomicU32::new(0));
        let view = device.traits.shares_memory.then(|| {
            // SAFETY: the result is null, or aligned memory that is never freed.
            let view = unsafe {
                (device.driver.allocate_shared)(context, READ_WRITE | FINE_GRAINED, bytes, 0)
            };
            (!view.is_null()).then(|| {
                // SAFETY: as above.
                unsafe {
                    view.write(0);
                    AtomicU32::from_ptr(view)
                }
            })
        });
        let view = view.flatten();
        let (flag, host) = view.map_or((COPY_HOST_MEMORY, &empty), |view| (USE_HOST_MEMORY, view));
        // SAFETY: `host` has that many bytes, and lives for good if the buffer goes on using it.
        let buffer =
            unsafe { Buffer::new(device, READ_WRITE | flag, bytes, host.as_ptr().cast()) }?;
        Ok(Box::leak(Box::new(Slot {
            buffer,
            view,
            reading: Mutex::default(),
        })))
    }

    /// Takes back a slot that is empty and that no kernel still uses.
    pub(super) fn recycle(&self, slot: &'static Slot) {
        lock(&self.spare).push(slot);
    }
}

impl Slot {
    /// Fails with the panic that has been reported, if any, and empties the slot for later work on `queue`.
    #[inline]
    pub(super) fn check(&self, device: &OpenClDevice, queue: Handle) -> Result<()> {
        match self.view {
            Some(view) if view.load(Relaxed) == 0 => Ok(()),
            _ => self.fetch(device, queue),
        }
    }

    fn fetch(&self, device: &OpenClDevice, queue: Handle) -> Result<()> {
        let (_alone, mut report) = (lock(&self.reading), [0; 4]);
        let (driver, buffer, bytes) = (device.driver, self.buffer.handle, report.len());
        // SAFETY: the slot has that many bytes, and the call waits.
        unsafe {
            driver.read(
                queue,
                buffer,
                1,
                0,
                bytes,
                report.as_mut_ptr(),
                0,
                null(),
                null_mut(),
            )
        }?;
        let Some(site) = u32::from_le_bytes(report).checked_sub(1) else {
            return Ok(());
        };
        // SAFETY: as above.
        unsafe {
            driver.write(
                queue,
                buffer,
                1,
                0,
                bytes,
                [0; 4].as_ptr(),
                0,
                null(),
                null_mut(),
            )
        }?;
        let kernels = lock(&device.panics.kernels);
        let (tag, code) = kernels[kernels.partition_point(|&(tag, _)| tag <= site) - 1];
        Err(code.panicked(site - tag))
    }
}
