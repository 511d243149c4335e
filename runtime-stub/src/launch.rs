//! The checks between a launch stub and a back end. A launch that passes them allocates nothing.

use crate::backend::{Launch, Place};
use crate::buffer::{Access, BufferSlice, Region, Rows};
use crate::error::{Detail, Result, ShapeFault};
use crate::kernel_id::KernelId;
use crate::queue::Queue;
use crate::range::{self, Grouping, Request};
use aptus_core::abi::{ParamKind, RawArg, place_local_memory};

/// One argument, with its type erased.
pub struct Argument<'a> {
    buffer: Option<(&'a Region, Access)>,
    raw: RawArg,
}

#[doc(hidden)]
impl<'a> Argument<'a> {
    #[inline]
    pub fn value<T>(value: &'a T) -> Self {
        let address = std::ptr::from_ref(value).expose_provenance() as u64;
        Self {
            buffer: None,
            raw: RawArg { address, len: 0 },
        }
    }

    #[inline]
    pub fn shared<T>(buffer: &'a BufferSlice<T>) -> Self {
        Self::buffer(buffer.region(), buffer.len(), Access::Read)
    }

    #[inline]
    pub fn exclusive<T>(buffer: &'a mut BufferSlice<T>) -> Self {
        Self::buffer(buffer.region(), buffer.len(), Access::Write)
    }

    #[inline]
    pub fn rows<R>(buffer: &'a mut (impl Rows<R> + ?Sized)) -> Self {
        let (region, rows) = buffer.rows();
        Self::buffer(region, rows, Access::Write)
    }

    #[inline]
    pub fn local(len: usize) -> Self {
        Self {
            buffer: None,
            raw: RawArg {
                address: 0,
                len: len as u64,
            },
        }
    }

    #[inline]
    fn buffer(region: &'a Region, len: usize, access: Access) -> Self {
        let raw = RawArg {
            address: region.address(),
            len: len as u64,
        };
        Self {
            buffer: Some((region, access)),
            raw,
        }
    }
}

/// # Safety
///
/// The arguments have the types of the kernel's parameters, and `I` is the type of its item.
#[inline]
pub unsafe fn launch<I, const N: usize>(
    kernel: KernelId,
    queue: &Queue,
    range: impl range::LaunchRange<I>,
    arguments: [Argument; N],
) -> Result<()> {
    let (mut args, mut places) = ([RawArg::default(); N], [None; N]);
    // SAFETY: the caller's promise is the same.
    unsafe {
        submit(
            kernel,
            queue,
            range.request(),
            &arguments,
            &mut args,
            &mut places,
        )
    }
}

/// The part of a launch that is compiled once. `args` and `places` are room on the caller's stack.
unsafe fn submit<'a>(
    id: KernelId,
    queue: &Queue,
    request: Request,
    arguments: &[Argument<'a>],
    args: &mut [RawArg],
    places: &mut [Option<Place<'a>>],
) -> Result<()> {
    let device = queue.device();
    let plan = id.plan(device)?;
    let (record, variant) = (plan.code.record, plan.code.variant);
    let kernel = &*record.path;
    let misshapen = |fault| Detail::NdRange { kernel, fault };

    let global = request.global;
    let items = match global.product() {
        _ if global.as_slice().contains(&0) => 0,
        Some(items) if isize::try_from(items).is_ok() => items,
        _ => return Err(misshapen(ShapeFault::TooManyItems { global }).into()),
    };
    for (index, argument) in arguments.iter().enumerate() {
        args[index] = argument.raw;
        let Some((region, _)) = argument.buffer else {
            continue;
        };
        if region.device() != device {
            let parameter = id.signature().labels[index];
            let (owner, device) = (region.device().to_string(), device.to_string());
            return Err(Detail::WrongDevice {
                kernel,
                parameter,
                owner,
                device,
            }
            .into());
        }
        places[index] = Some(region.place());
    }
    if items == 0 {
        return Ok(());
    }

    let loaded = plan.loaded()?;
    let grouping = Grouping {
        required: variant.requirements.work_group_size(),
        allowed: variant.requirements.max_work_group_size(),
        hint: record.work_group_size_hint,
        uses_work_group: variant.uses_work_group,
        device: device.capabilities(),
        max_size: loaded.max_work_group_size(),
    };
    let local = (grouping.local(request)).map_err(|fault| misshapen(loaded.explain(fault)))?;

    let is_short =
        |index: usize| record.params[index].kind == ParamKind::Element && args[index].len < items;
    if let Some(index) = (0..args.len()).find(|&index| is_short(index)) {
        let (parameter, len) = (id.signature().labels[index], args[index].len);
        return Err(Detail::BufferTooSmall {
            kernel,
            parameter,
            needed: items,
            len,
        }
        .into());
    }
    let bytes = place_local_memory(
        &record.params,
        |index| arguments[index].raw.len,
        |index, offset| args[index].address = offset,
    );
    let max = device.capabilities().local_memory;
    if bytes > max {
        return Err(Detail::LocalMemory {
            kernel,
            device: device.to_string(),
            bytes,
            max,
        }
        .into());
    }

    let launch = Launch {
        kernel: loaded,
        shape: range::shape(global, local, bytes),
        args,
        places,
    };
    let buffers = arguments.iter().filter_map(|argument| argument.buffer);
    // SAFETY: the checks above bound each access, borrows keep the buffers apart, and `in_order` holds off other queues.
    queue.in_order(buffers, |driver| unsafe { driver.launch(&launch) })
}
