//! The memory in which a thread keeps a kernel's local memory and private arrays.

use aptus_core::abi::LOCAL_ALIGN;
use std::cell::Cell;

#[repr(align(128))]
struct Line(#[allow(dead_code)] [u8; LOCAL_ALIGN as usize]);

const _: () = assert!(align_of::<Line>() as u64 == LOCAL_ALIGN);

thread_local! {
    /// Always empty: only its capacity is used.
    static SCRATCH: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

/// Calls `work` with at least `bytes` of aligned memory that the thread keeps between launches, if
/// there is that much. It is not cleared, because a kernel asks for enough for the largest
/// work-group, and pages that nothing touches cost nothing.
#[inline]
pub(super) fn with_scratch<R>(bytes: usize, work: impl FnOnce(*mut u8) -> R) -> Option<R> {
    if bytes == 0 {
        return Some(work(std::ptr::dangling_mut::<Line>().cast()));
    }
    // A thread that is ending has lost its locals, and allocates each time.
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    let lines = bytes.div_ceil(size_of::<Line>());
    if scratch.capacity() < lines {
        // Growing would copy the old contents.
        scratch = Vec::new();
        scratch.try_reserve_exact(lines).ok()?;
    }
    let result = work(scratch.as_mut_ptr().cast());
    let _ = SCRATCH.try_with(|kept| kept.set(scratch));
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_much_is_refused_and_the_rest_is_reused() {
        assert_eq!(with_scratch(1 << 60, |_| ()), None);
        let [large, small] = [5000, 1].map(|bytes| with_scratch(bytes, |at| at.addr()).unwrap());
        assert_eq!((large % LOCAL_ALIGN as usize, small), (0, large));
    }
}
