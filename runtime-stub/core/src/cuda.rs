//! How the runtime calls CUDA kernels.
//!
//! An entry takes a [`Header`], and then for each [`Param`] what [`passing`] says. Local memory is
//! the launch's dynamic shared memory.
//!
//! A kernel may also have a *coarse form*, in which a thread runs several work-items. It is only
//! for launches that are one grid.
//!
//! - If it uses its work-group, that form is the entry [`coarse_entry`]. A block is still one
//!   work-group, but has fewer threads along [`CudaCode::axis`](crate::record::CudaCode::axis).
//!   If that leaves one warp, a block holds several work-groups instead: its `x` is the lane, and its `y` counts
//!   work-groups along axis 0, which share out its local memory.
//! - If not, the first [`Header::coarse_blocks`] blocks along that axis take the coarse form and
//!   the others the plain one, so one launch serves any range.

use crate::abi::{Param, ParamKind};

/// The threads of a warp, which is a sub-group.
pub const WARP: u32 = 32;

/// The most threads that a block can have.
pub const MAX_BLOCK: u32 = 1024;

/// The most threads in a block of a kernel that does not use its work-group. In rank 1, a block
/// of the coarse form has exactly this many.
pub const FREE_BLOCK: u32 = 256;

/// The most blocks that a grid has along each axis.
pub const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65535, 65535];

/// The largest extent of a launch that takes a coarse form along an axis other than 0.
pub const MAX_COARSE_EXTENT: u64 = i32::MAX as u64;

/// The most work-groups in a block, where the coarse form of each is one warp.
pub const MAX_GROUPS_PER_BLOCK: u32 = 4;

/// The static shared memory of a kernel with group collectives.
pub const GROUP_SCRATCH: u64 = crate::abi::GROUP_SCRATCH_PER_SUB_GROUP * (MAX_BLOCK / WARP) as u64;

/// The first argument of every entry, which takes only [`Header::size`] bytes of it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Header {
    /// The blocks that take the coarse form. All of their work-items are in range on that axis.
    pub coarse_blocks: u64,
    /// The bytes of local memory for each work-group.
    pub local_memory: u64,
    /// Tells this launch from every other. It is never 0.
    pub serial: u64,
    /// The device address of the queue's [`PanicSlot`].
    pub panic_slot: u64,
    /// What a panic reports, once one more than the index of its site is added.
    pub panic_tag: u64,
    /// Axis 0 is CUDA's `x`.
    pub axes: [Axis; 3],
}

impl Header {
    /// The bytes that a kernel of this rank takes. Each byte adds to the cost of a launch.
    pub const fn size(rank: usize) -> usize {
        std::mem::offset_of!(Self, axes) + rank * size_of::<Axis>()
    }
}

/// A launch along one axis.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Axis {
    /// Its work-items.
    pub global: u64,
    /// Its work-groups, if the kernel uses them.
    pub groups: u64,
    /// The first block of this grid, since one launch can need more blocks than a grid holds.
    pub first_block: u64,
}

/// Where kernels report panics. It is in device memory, where a million threads can race for it
/// cheaply; only the winner writes to the host.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct PanicSlot {
    /// Zero until a work-item panics.
    pub claimed: u64,
    /// The [`Header::serial`] of the latest launch that panicked, whose threads stop waiting for each other.
    pub stopped: u64,
    /// The address of a `u64` in pinned host memory, which receives the report.
    pub report: u64,
}

/// The arguments that an entry takes for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// None.
    Nothing,
    /// The value's bytes.
    Bytes,
    /// The two fields of its [`RawArg`](crate::abi::RawArg).
    AddressAndLen,
}

/// How an entry takes `param`.
pub fn passing(param: &Param) -> Passing {
    match param.kind {
        ParamKind::Local => Passing::Nothing,
        ParamKind::Value if param.size == 0 => Passing::Nothing,
        ParamKind::Value => Passing::Bytes,
        _ => Passing::AddressAndLen,
    }
}

/// The symbol of the coarse form of the work-group kernel `entry`.
pub fn coarse_entry(entry: &str) -> String {
    format!("{entry}_coarse")
}
