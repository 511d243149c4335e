//! Launches and buffers leave the host's heap alone.

use crate::parameters::saxpy;
use aptus::{Result, prelude::*};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

cases! {
    a_launch_allocates_nothing,
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

/// Counts each thread's allocations.
pub struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

fn a_launch_allocates_nothing(queue: &Queue) -> Result<()> {
    let start = ALLOCATIONS.get();
    let (x, mut y) = (queue.zeroed(1 << 20)?, queue.zeroed(1 << 20)?);
    assert!(
        ALLOCATIONS.get() > start,
        "the counting allocator is installed"
    );
    let mut launches = || {
        for len in [1, 1000, 1 << 20] {
            saxpy::launch(queue, len, 1.0, &x, &mut y)?;
        }
        queue.wait()
    };
    // The first launches load the kernel and start threads.
    (0..3).try_for_each(|_| launches())?;
    let before = ALLOCATIONS.get();
    launches()?;
    assert_eq!(ALLOCATIONS.get(), before);
    Ok(())
}
