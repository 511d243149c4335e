//! The device's context, which is current on a thread only while aptus is calling the driver.
//!
//! Other libraries rely on the context that they have made current, so aptus puts its own on top
//! of the thread's stack of contexts, and takes it off again.

use super::driver::{Driver, Handle, output};
use super::{CudaDevice, lock, memory};
use crate::error::Result;
use std::marker::PhantomData;

/// The device's primary context, which the CUDA runtime and other libraries share.
pub(super) struct Context {
    pub(super) handle: Handle,
    pub(super) pool: Option<Handle>,
}

/// Keeps a context current on this thread. Dropping it leaves the thread as it was.
#[must_use = "the context is current only until this is dropped"]
pub(super) struct Current {
    /// `None` if the context was current already.
    pushed_with: Option<&'static Driver>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Current {
    #[inline]
    fn new(driver: &'static Driver, context: Handle) -> Result<Self> {
        // SAFETY: the output is writable.
        let is_current = output(|current| unsafe { driver.context(current) })? == context;
        if !is_current {
            // SAFETY: the context is never released.
            unsafe { driver.push_context(context) }?;
        }
        Ok(Self {
            pushed_with: (!is_current).then_some(driver),
            _stays_on_its_thread: PhantomData,
        })
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some(driver) = self.pushed_with {
            // SAFETY: the output is writable. The call fails only once the driver has shut down.
            let _ = output(|popped| unsafe { driver.pop_context(popped) });
        }
    }
}

impl CudaDevice {
    #[inline]
    pub(super) fn enter(&self) -> Result<Current> {
        Current::new(self.driver, self.context()?.handle)
    }

    #[inline]
    pub(super) fn context(&self) -> Result<&Context> {
        self.context.get().map_or_else(|| self.start(), Ok)
    }

    /// A failure is not remembered, since it may only mean that another process has filled the GPU.
    #[cold]
    fn start(&self) -> Result<&Context> {
        let _alone = lock(&self.starting);
        if let Some(context) = self.context.get() {
            return Ok(context);
        }
        // SAFETY: the output is writable.
        let handle = output(|context| unsafe { self.driver.retain_context(context, self.handle) })?;
        let _current = Current::new(self.driver, handle)?;
        let pool = (self.has_pools.then(|| memory::create_pool(self))).transpose()?;
        Ok(self.context.get_or_init(|| Context { handle, pool }))
    }
}
