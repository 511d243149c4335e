//! An allocator that counts what is in use, and can be made to run out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Smaller requests never fail, as when it is a large buffer that exhausts a machine.
const SMALL: usize = 1 << 16;

pub fn in_use() -> usize {
    IN_USE.load(Relaxed)
}

/// Runs `work` with only `room` more bytes to be had.
pub fn with_room<R>(room: usize, work: impl FnOnce() -> R) -> R {
    LIMIT.store(in_use() + room, Relaxed);
    let result = work();
    LIMIT.store(usize::MAX, Relaxed);
    result
}

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: it passes each call on to the system's allocator, or reports a failure.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > SMALL && in_use() + layout.size() > LIMIT.load(Relaxed) {
            return std::ptr::null_mut();
        }
        IN_USE.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}
