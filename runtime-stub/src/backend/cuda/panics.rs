//! Carries a kernel's panic to the host, at no cost to a wait that finds none.

use super::driver::{Handle, output};
use super::{CudaDevice, lock};
use crate::backend::LinkedCode;
use crate::error::Result;
use aptus_core::cuda::PanicSlot;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub(super) struct Registry {
    /// The loaded kernels. The high half of a report is an index here.
    kernels: Mutex<Vec<LinkedCode>>,
    /// Those of dropped queues. Freeing one would wait for the whole device.
    spare: Mutex<Vec<Mailbox>>,
}

/// One queue's [`PanicSlot`], and the host memory that it reports to.
#[derive(Clone, Copy)]
pub(super) struct Mailbox {
    pub(super) slot: u64,
    report: &'static AtomicU64,
}

impl Registry {
    /// What the panics of `code` add their site's number to.
    pub(super) fn tag(&self, code: LinkedCode) -> u64 {
        let mut kernels = lock(&self.kernels);
        kernels.push(code);
        (kernels.len() as u64 - 1) << 32
    }

    /// A mailbox that is empty for all later work on `stream`. The context must be current.
    pub(super) fn mailbox(&self, device: &CudaDevice, stream: Handle) -> Result<Mailbox> {
        if let Some(mailbox) = lock(&self.spare).pop() {
            return Ok(mailbox);
        }
        const MAPPED: u32 = 2;
        let (driver, bytes) = (device.driver, size_of::<PanicSlot>());
        // SAFETY: the outputs are writable. Pinned memory is aligned, and this is never freed. The driver
        // reads `empty`, which is ordinary memory, before it returns.
        unsafe {
            let host = output(|host| driver.allocate_pinned(host, size_of::<u64>(), MAPPED))?;
            let host = host as *mut u64;
            host.write(0);
            let empty = PanicSlot {
                claimed: 0,
                stopped: 0,
                report: output(|address| driver.map_pinned(address, host, 0))?,
            };
            let slot = output(|address| driver.allocate(address, bytes))?;
            driver.upload(slot, (&raw const empty).cast(), bytes, stream)?;
            Ok(Mailbox {
                slot,
                report: AtomicU64::from_ptr(host),
            })
        }
    }

    /// Takes back a mailbox that is empty and that no kernel still uses.
    pub(super) fn recycle(&self, mailbox: Mailbox) {
        lock(&self.spare).push(mailbox);
    }
}

impl Mailbox {
    /// Fails with the panic that has been reported, if any, and opens the slot to later work on
    /// `stream`. The context must be current.
    pub(super) fn check(&self, device: &CudaDevice, stream: Handle) -> Result<()> {
        let report = match self.report.load(Relaxed) {
            0 => 0,
            _ => self.report.swap(0, Relaxed),
        };
        if report == 0 {
            return Ok(());
        }
        // SAFETY: the slot is never freed, and starts with `claimed`.
        unsafe { device.driver.fill(self.slot, 0, size_of::<u64>(), stream) }?;
        let code = lock(&device.panics.kernels)[(report >> 32) as usize];
        Err(code.panicked(report as u32 - 1))
    }
}
