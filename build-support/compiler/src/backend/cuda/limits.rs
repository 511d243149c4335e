//! The limits that no GPU lifts. The driver would load a kernel that is over one, and then refuse each launch.

use super::signature::PARAM_ALIGN;
use crate::error::Error;
use aptus_core::abi::Param;
use aptus_core::cuda::{Header, Passing, passing};
use aptus_core::fitness::Missing;

/// A thread has 512 KiB of what CUDA calls local memory. The driver keeps a part, as measured on an H100.
const MOST_PRIVATE_MEMORY: u64 = (512 << 10) - 576;

pub(super) fn check_arguments(params: &[Param], capability: u16) -> Result<(), Error> {
    let max = if capability < 70 { 4096 } else { 32764 };
    let bytes = params
        .iter()
        .fold(size_of::<Header>() as u64, |end, param| {
            match passing(param) {
                Passing::Nothing => end,
                Passing::Bytes => end.next_multiple_of(param.align.min(PARAM_ALIGN)) + param.size,
                Passing::AddressAndLen => end.next_multiple_of(8) + 16,
            }
        });
    if bytes > max {
        return Err(Error::Lacks(Missing::ArgumentSize { bytes, max }));
    }
    Ok(())
}

/// Reads the PTX, because the code generator decides which variables share a place. It gives each
/// entry one array for them all, as in `.local .align 4 .b8 __local_depot0[1024];`.
pub(super) fn check_private_memory(ptx: &[u8]) -> Result<(), Error> {
    let frame_size = |line: &str| {
        let (_, size) = line.trim().strip_prefix(".local")?.split_once('[')?;
        size.strip_suffix("];")?.parse().ok()
    };
    let max = MOST_PRIVATE_MEMORY;
    match String::from_utf8_lossy(ptx)
        .lines()
        .filter_map(frame_size)
        .max()
    {
        Some(bytes) if bytes > max => Err(Error::Lacks(Missing::PrivateMemory { bytes, max })),
        _ => Ok(()),
    }
}
