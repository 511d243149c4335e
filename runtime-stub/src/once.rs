//! Values that are made on first use, with no lock.
//!
//! Threads that race each make a value, and the first to finish wins. Nobody waits, so a child that
//! was forked while another thread was making one can still make its own. A `OnceLock` would wait
//! there for ever.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

pub(crate) struct OnceBox<T> {
    value: AtomicPtr<T>,
    /// One thread may make the value and another drop it, so this is `Send` and `Sync` when an `Arc` is.
    sharing: PhantomData<std::sync::Arc<T>>,
}

impl<T> OnceBox<T> {
    pub(crate) const fn new() -> Self {
        Self {
            value: AtomicPtr::new(ptr::null_mut()),
            sharing: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null or from a box, which only `drop` frees.
        unsafe { self.value.load(Acquire).as_ref() }
    }

    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.init(make))
    }

    /// Leaks the value, so that the next use makes another.
    pub(crate) fn forget(&self) {
        self.value.store(ptr::null_mut(), Relaxed);
    }

    #[cold]
    fn init(&self, make: impl FnOnce() -> T) -> &T {
        let new = Box::into_raw(Box::new(make()));
        let raced = (self.value).compare_exchange(ptr::null_mut(), new, AcqRel, Acquire);
        // SAFETY: both pointers are from boxes, and nobody else has seen one that lost the race.
        unsafe {
            &*raced.map_or_else(
                |winner| {
                    drop(Box::from_raw(new));
                    winner
                },
                |_| new,
            )
        }
    }
}

impl<T> Drop for OnceBox<T> {
    fn drop(&mut self) {
        let value = *self.value.get_mut();
        if !value.is_null() {
            // SAFETY: the pointer is from a box, and no reference to it outlives `self`.
            drop(unsafe { Box::from_raw(value) });
        }
    }
}

/// A list that only grows.
pub(crate) struct OnceList<T>(OnceBox<(T, OnceList<T>)>);

impl<T> OnceList<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// The first element that `is_wanted`, which what `make` gives must be.
    #[inline]
    pub(crate) fn find_or_push(&self, is_wanted: impl Fn(&T) -> bool, make: impl Fn() -> T) -> &T {
        let mut list = self;
        loop {
            match list.0.get_or_init(|| (make(), Self::new())) {
                (element, _) if is_wanted(element) => return element,
                (_, rest) => list = rest,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;

    #[test]
    fn a_second_maker_does_not_wait_for_the_first() {
        let (list, alive) = (OnceList::new(), Arc::new(()));
        let get =
            |key: u32| list.find_or_push(|it: &(u32, _)| it.0 == key, || (key, alive.clone()));
        let overtaken = || {
            get(1);
            get(2);
            (2, alive.clone())
        };
        assert!(ptr::eq(
            list.find_or_push(|it| it.0 == 2, overtaken),
            get(2)
        ));
        assert_eq!(Arc::strong_count(&alive), 3);
        drop(list);
        assert_eq!(Arc::strong_count(&alive), 1);
    }
}
