//! Device memory, allocated and freed in the order of a stream.

use super::CudaDevice;
use super::driver::{self, Handle, PoolProperties, output};
use crate::backend::Memory;
use crate::error::{Error, Result};
use aptus_core::cuda::WIDEST_ACCESS;

/// The pool keeps freed memory for reuse until it holds this fraction of the device's.
const KEPT_FRACTION: u64 = 8;

/// A pool of aptus's own, so that its setting does not touch other libraries.
pub(super) fn create_pool(device: &CudaDevice) -> Result<Handle> {
    const PINNED: i32 = 1;
    const ON_DEVICE: i32 = 1;
    const RELEASE_THRESHOLD: i32 = 4;
    let properties = PoolProperties {
        allocation_type: PINNED,
        handle_types: 0,
        location_type: ON_DEVICE,
        device: device.handle,
        reserved: [0; 9],
    };
    let kept = device.info.memory.unwrap_or_default() / KEPT_FRACTION;
    // SAFETY: the pointers lead to values of the types that the driver expects.
    unsafe {
        let pool = output(|pool| device.driver.create_pool(pool, &properties))?;
        device
            .driver
            .set_pool_attribute(pool, RELEASE_THRESHOLD, &kept)
            .map(|()| pool)
    }
}

pub(super) struct Allocation {
    device: &'static CudaDevice,
    /// It outlives the allocation.
    stream: Handle,
    address: u64,
}

impl Allocation {
    pub(super) fn new(device: &'static CudaDevice, stream: Handle, bytes: usize) -> Result<Self> {
        let no_room = || Error::out_of_memory(&device.info.name, bytes as u128);
        if device
            .info
            .memory
            .is_some_and(|memory| bytes as u64 > memory)
        {
            return Err(no_room());
        }
        let _current = device.enter()?;
        let (driver, pool) = (device.driver, device.context()?.pool);
        // A load may take in the bytes that follow the last element.
        let bytes = bytes.next_multiple_of(WIDEST_ACCESS as usize);
        let attempt = || {
            // SAFETY: the output is writable, and the pool and the stream are alive.
            let result = output(|address| unsafe {
                match pool {
                    Some(pool) => driver.allocate_in_order(address, bytes, pool, stream),
                    None => driver.allocate(address, bytes),
                }
            });
            match result {
                Err(error) if driver::has_code(&error, driver::OUT_OF_MEMORY) => Ok(None),
                result => result.map(Some),
            }
        };
        let trim = || {
            // SAFETY: the context is current, and the pool is never destroyed.
            pool.map_or(Ok(()), |pool| unsafe {
                driver
                    .synchronize_context()
                    .and_then(|()| driver.trim_pool(pool, 0))
            })
        };
        let address = match attempt()? {
            Some(address) => Some(address),
            // Frees may still be waiting on other queues.
            None => trim().and_then(|()| attempt())?,
        };
        match address {
            Some(address) => Ok(Self {
                device,
                stream,
                address,
            }),
            // What the attempt took goes back to other programs.
            None => trim().and(Err(no_room())),
        }
    }

    fn free(&self) -> Result<()> {
        let (driver, _current) = (self.device.driver, self.device.enter()?);
        // SAFETY: the memory is freed once, after the work on its stream, which follows all other users.
        unsafe {
            match self.device.context()?.pool {
                Some(_) => driver.free_in_order(self.address, self.stream),
                None => driver
                    .synchronize_stream(self.stream)
                    .and_then(|()| driver.free(self.address)),
            }
        }
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // It fails only once the context is lost, which every later call reports.
        let _ = self.free();
    }
}
