//! Sets a kernel's arguments and launches it.

use super::OpenClDevice;
use super::driver::{Handle, query_one};
use super::memory::{Buffer, COPY_HOST_MEMORY, READ_WRITE};
use super::program::Program;
use super::range::{Limits, Range};
use crate::backend::{Kernel, Launch, LinkedCode, downcast, lock};
use crate::error::{Detail, Result};
use aptus_core::abi::LOCAL_ALIGN;
use aptus_core::aspect::Aspect;
use aptus_core::opencl::{Argument, RESERVED_LOCAL_MEMORY};
use aptus_core::record::{self, OpenClCode};
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

pub(super) struct OpenClKernel {
    device: &'static OpenClDevice,
    handle: Handle,
    linked: LinkedCode,
    code: &'static OpenClCode,
    panic_tag: u32,
    max_work_group_size: u64,
    limits: Limits,
    /// For each argument, what tells the value that the driver has, which a launch need not set
    /// again. The lock is held from the first argument to the launch.
    known: Mutex<Vec<Option<u64>>>,
}

impl Kernel for OpenClKernel {
    fn max_work_group_size(&self) -> u64 {
        self.max_work_group_size
    }
}

/// The value of an argument.
enum Given<'a> {
    Number(u64),
    Buffer(&'a Buffer),
    LocalBytes(u64),
}

impl OpenClKernel {
    pub(super) fn load(device: &'static OpenClDevice, linked: LinkedCode) -> Result<Self> {
        const MAX_WORK_GROUP_SIZE: u32 = 0x11b0;
        let invalid = |problem: &str| Detail::InvalidImage {
            kernel: &linked.record.path,
            problem: problem.to_owned(),
        };
        let record::Launch::OpenCl(code) = &linked.code.launch else {
            return Err(invalid("it is not for OpenCL").into());
        };
        let name =
            CString::new(&*linked.code.entry).map_err(|_| invalid("its symbol holds a NUL"))?;
        let (driver, program) = (device.driver, Program::load(device, &linked)?);
        // SAFETY: the program is built, and `query_one` passes room for what it asks. The kernel is never released.
        let (handle, most): (_, usize) = unsafe {
            let handle = driver.create_kernel(program.handle, name.as_ptr())?;
            let ask = |room, value, size| {
                driver.kernel_info(
                    handle,
                    device.handle,
                    MAX_WORK_GROUP_SIZE,
                    room,
                    value,
                    size,
                )
            };
            (handle, query_one(ask)?)
        };
        let offer = &device.info.capabilities;
        let [z, y, x] = offer.max_work_item_sizes;
        // A CPU pays for each group, while a GPU wants several in each compute unit.
        let suitable = if offer.aspects.contains(Aspect::Cpu) {
            4096
        } else {
            256
        };
        Ok(Self {
            device,
            handle,
            linked,
            code,
            panic_tag: device.panics.tag(linked),
            max_work_group_size: if linked.variant.uses_work_group {
                most as u64
            } else {
                u64::MAX
            },
            limits: Limits {
                most_items: most.min(suitable) as u64,
                extents: [x, y, z],
                compute_units: device.info.compute_units as u64,
            },
            known: Mutex::new(vec![None; code.arguments.len()]),
        })
    }

    pub(super) fn can_panic(&self) -> bool {
        !self.linked.variant.panic_sites.is_empty()
    }

    /// # Safety
    ///
    /// `launch` is for this kernel, and `queue` is of its device.
    #[inline]
    pub(super) unsafe fn launch(
        &self,
        queue: Handle,
        panic_slot: &Buffer,
        launch: &Launch,
    ) -> Result<()> {
        let (driver, params, shape) = (
            self.device.driver,
            &self.linked.record.params,
            &launch.shape,
        );
        let place = |param: usize| launch.places[param].expect("a buffer has a place");
        // SAFETY: the argument for a value is its address, and the value outlives the launch call.
        let value = |param: usize| unsafe {
            std::slice::from_raw_parts(
                launch.args[param].address as *const u8,
                params[param].size as usize,
            )
        };
        let (mut copies, mut local_bytes) =
            (Vec::new(), self.linked.variant.requirements.local_memory());
        let mut known = lock(&self.known);
        for (index, (&argument, known)) in self.code.arguments.iter().zip(&mut *known).enumerate() {
            let given = match argument {
                Argument::PanicSlot => Given::Buffer(panic_slot),
                Argument::PanicTag => Given::Number(self.panic_tag.into()),
                Argument::GlobalSize(axis) => Given::Number(shape.global[usize::from(axis)]),
                Argument::LocalSize(axis) => Given::Number(shape.local[usize::from(axis)]),
                Argument::Buffer(param) => Given::Buffer(downcast(place(param).memory)),
                Argument::Offset(param) => Given::Number(place(param).offset as u64),
                Argument::Len(param) => Given::Number(launch.args[param].len),
                Argument::Word(param, start) => {
                    let bytes = value(param)[start..].iter().take(8).rev();
                    Given::Number(bytes.fold(0, |word, &byte| word << 8 | u64::from(byte)))
                }
                Argument::Value(param) => {
                    let (flags, value) = (READ_WRITE | COPY_HOST_MEMORY, value(param));
                    // SAFETY: the value is that long, and the driver copies it now.
                    copies.push(unsafe {
                        Buffer::new(self.device, flags, value.len(), value.as_ptr().cast())
                    }?);
                    Given::Buffer(&copies[copies.len() - 1])
                }
                Argument::LocalSlice(param) => Given::LocalBytes(
                    (launch.args[param].len * params[param].size).next_multiple_of(8) + LOCAL_ALIGN,
                ),
                Argument::Scratch(bytes) => {
                    let sub_groups = shape
                        .local
                        .iter()
                        .product::<u64>()
                        .div_ceil(self.code.sub_group_size.into());
                    Given::LocalBytes(sub_groups * u64::from(bytes) + LOCAL_ALIGN)
                }
            };
            let (mark, size, bits) = match given {
                Given::Number(number) => (number, 8, Some(number)),
                Given::Buffer(buffer) => (buffer.serial, 8, Some(buffer.handle.0 as u64)),
                Given::LocalBytes(bytes) => {
                    local_bytes += bytes;
                    (bytes, bytes as usize, None)
                }
            };
            if known.take() != Some(mark) {
                let bits = bits.as_ref().map_or(null(), std::ptr::from_ref);
                // SAFETY: the entry declares this argument, and the driver copies it now.
                unsafe { driver.set_argument(self.handle, index as u32, size, bits) }?;
            }
            *known = Some(mark);
        }
        self.check_local_memory(local_bytes)?;

        let Range { global, local } = match self.linked.variant.uses_work_group {
            true => Range::grouped(shape, self.code.native_sub_groups),
            false => Range::covering(shape.global, &self.limits),
        };
        let (rank, global, local) = (
            self.linked.record.rank.into(),
            global.as_ptr(),
            local.as_ptr(),
        );
        // SAFETY: every argument is set, and the launch has passed every check.
        unsafe {
            driver.launch(
                queue,
                self.handle,
                rank,
                null(),
                global,
                local,
                0,
                null(),
                null_mut(),
            )
        }
    }

    /// The layer above does not know of scratch memory. Half of the reserve is left for the entry's own.
    fn check_local_memory(&self, bytes: u64) -> Result<()> {
        let info = &self.device.info;
        let max = info.capabilities.local_memory + RESERVED_LOCAL_MEMORY / 2;
        if bytes > max {
            let (kernel, device) = (&*self.linked.record.path, info.name.clone());
            return Err(Detail::LocalMemory {
                kernel,
                device,
                bytes,
                max,
            }
            .into());
        }
        Ok(())
    }
}
