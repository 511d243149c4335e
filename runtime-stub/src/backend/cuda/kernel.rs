//! Loads images and launches their kernels.

use super::driver::{self, Handle, LaunchConfig, START_EARLY, output};
use super::forms::Forms;
use super::grid::Plan;
use super::tuner::Tuner;
use super::{CudaDevice, lock};
use crate::backend::{Kernel, Launch, LinkedCode};
use crate::error::{Error, Result};
use crate::settings;
use aptus_core::abi::{Param, ParamKind};
use aptus_core::cuda::{Axis, Header, Passing, passing};

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Launches with more arguments than this allocate.
const STACK_ARGUMENTS: usize = 48;

static SERIAL: AtomicU64 = AtomicU64::new(1);

/// The module of each image, by the image's address. Each has its own lock, so that compiling
/// one holds up no other.
#[derive(Default)]
pub(super) struct Images(Mutex<BTreeMap<usize, Arc<Mutex<Option<Handle>>>>>);

impl Images {
    fn module(&self, device: &CudaDevice, code: &LinkedCode) -> Result<Handle> {
        let slot = Arc::clone(lock(&self.0).entry(code.bytes.start as usize).or_default());
        let mut slot = lock(&slot);
        match *slot {
            Some(module) => Ok(module),
            None => Ok(*slot.insert(load_image(device, code)?)),
        }
    }
}

fn load_image(device: &CudaDevice, code: &LinkedCode) -> Result<Handle> {
    const ERROR_LOG_AND_ITS_SIZE: [i32; 2] = [5, 6];
    let mut log = [0u8; 2048];
    let mut values = [log.as_mut_ptr() as usize, log.len() - 1];
    let (image, options) = (code.bytes.start, ERROR_LOG_AND_ITS_SIZE.as_ptr());
    // SAFETY: the image is a cubin, or PTX with a NUL after it, and `values` matches `options`.
    let loaded = output(|module| unsafe {
        device
            .driver
            .load_module(module, image, 2, options, values.as_mut_ptr())
    });
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
    loaded.map_err(|error| refusal(code, error, &log.to_string_lossy()))
}

/// The error for code that the driver does not take, unless it only lacked memory.
fn refusal(code: &LinkedCode, error: Error, log: &str) -> Error {
    if driver::has_code(&error, driver::OUT_OF_MEMORY) {
        return error;
    }
    code.invalid(format!("{error}\n{log}").trim_end())
}

pub(super) struct CudaKernel {
    device: &'static CudaDevice,
    forms: Forms,
    tuner: Tuner,
    passing: Vec<Passing>,
    panic_tag: u64,
}

impl Kernel for CudaKernel {}

impl CudaKernel {
    pub(super) fn load(device: &'static CudaDevice, linked: LinkedCode) -> Result<Self> {
        let _current = device.enter()?;
        let module = device.images.module(device, &linked)?;
        let is_local =
            |param: &Param| matches!(param.kind, ParamKind::Local | ParamKind::LocalSlice);
        let has_local_memory = linked.record.params.iter().any(is_local);
        let find = |suffix: &str| {
            let name = linked.symbol(&format!("{}{suffix}", linked.code.entry))?;
            // A driver that loads lazily may look at the code only now.
            function(device, module, &name, has_local_memory)
                .map_err(|error| refusal(&linked, error, ""))
        };
        Ok(Self {
            device,
            forms: Forms::load(&linked, device.info.compute_units as u64, find)?,
            tuner: Tuner::new(settings::cuda_form()?),
            passing: linked.record.params.iter().map(passing).collect(),
            panic_tag: device.panics.tag(linked),
        })
    }

    /// # Safety
    ///
    /// The device's context is current, and `launch` is for this kernel.
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        stream: Handle,
        panic_slot: u64,
        launch: &Launch,
    ) -> Result<()> {
        self.tuner.launch(
            self.device,
            stream,
            &self.forms,
            launch,
            |function, plan| {
                // SAFETY: the function is a form of this kernel, and the plan is for that form and this launch.
                unsafe { self.launch_as(function, plan, stream, panic_slot, launch) }
            },
        )
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch), and `function` and `plan` suit it.
    #[inline]
    unsafe fn launch_as(
        &self,
        function: Handle,
        plan: Plan,
        stream: Handle,
        panic_slot: u64,
        launch: &Launch,
    ) -> Result<()> {
        let (mut stack, mut heap) = ([std::ptr::null::<c_void>(); STACK_ARGUMENTS], Vec::new());
        let arguments = match 1 + 2 * launch.args.len() {
            ..=STACK_ARGUMENTS => &mut stack[..],
            most => {
                heap.resize(most, std::ptr::null());
                &mut heap[..]
            }
        };
        let mut next = 1;
        for (arg, passing) in launch.args.iter().zip(&self.passing) {
            let pointers: &[*const c_void] = match passing {
                Passing::Nothing => &[],
                Passing::Bytes => &[arg.address as *const c_void],
                Passing::AddressAndLen => {
                    &[(&raw const arg.address).cast(), (&raw const arg.len).cast()]
                }
            };
            for &pointer in pointers {
                arguments[next] = pointer;
                next += 1;
            }
        }

        let serial = SERIAL.fetch_add(1, Relaxed);
        plan.for_each_grid(|first_block, grid| {
            let header = Header {
                axes: std::array::from_fn(|axis| Axis {
                    global: launch.shape.global[axis],
                    groups: plan.groups[axis],
                    first_block: first_block[axis],
                }),
                coarse_blocks: plan.coarse_blocks,
                local_memory: launch.shape.local_memory,
                serial,
                panic_slot,
                panic_tag: self.panic_tag,
            };
            arguments[0] = (&raw const header).cast();
            let config = LaunchConfig {
                grid,
                block: plan.threads.map(|threads| threads as u32),
                shared_bytes: (plan.groups_per_block * launch.shape.local_memory) as u32,
                stream,
                attributes: &START_EARLY,
                attribute_count: self.forms.starts_early.into(),
            };
            // SAFETY: the arguments are those that the entry declares, and the driver copies them now.
            unsafe {
                self.device
                    .driver
                    .launch(&config, function, arguments.as_ptr(), std::ptr::null())
            }
        })
    }
}

/// Finds a function, and lets one that takes local memory have all that the device has.
fn function(
    device: &CudaDevice,
    module: Handle,
    name: &CStr,
    has_local_memory: bool,
) -> Result<Handle> {
    const MAX_DYNAMIC_SHARED_BYTES: i32 = 8;
    let (driver, local_memory) = (device.driver, device.info.capabilities.local_memory);
    // SAFETY: modules are never unloaded, and the output is writable.
    unsafe {
        let function = output(|function| driver.function(function, module, name.as_ptr()))?;
        if has_local_memory {
            driver.set_function_attribute(
                function,
                MAX_DYNAMIC_SHARED_BYTES,
                local_memory as i32,
            )?;
        }
        Ok(function)
    }
}
