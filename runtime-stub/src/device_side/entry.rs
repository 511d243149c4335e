//! What an entry point makes of its raw arguments. Each function trusts the launch's checks.

#![allow(clippy::missing_safety_doc)]

use super::{intrinsics, item::Item, local::Local, per_group::PerGroup, scatter::Scatter};

/// The words of the markers for the kernel `K` and its parameter `I`.
pub struct Slot<K, const I: usize = 0>(K);

impl<K: crate::signature::Described, const I: usize> Slot<K, I> {
    pub const RANK: u64 = K::SIGNATURE.rank as u64;
    pub const SIZE: u64 = K::SIGNATURE.params[I].size;
    pub const ALIGN: u64 = K::SIGNATURE.params[I].align;
}

#[inline(always)]
pub fn item<const D: usize>() -> Item<D> {
    Item::CURRENT
}

#[inline(always)]
pub unsafe fn value<T>(address: *mut u8) -> T {
    // SAFETY: the back end passes an aligned copy of the launch's value.
    unsafe { (address as *const T).read() }
}

#[inline(always)]
pub unsafe fn slice<'a, T>(address: *mut u8, len: usize) -> &'a [T] {
    // SAFETY: the buffer has `len` elements, and only atomics are written during the launch.
    unsafe { &*std::ptr::slice_from_raw_parts(address as *const T, len) }
}

#[inline(always)]
pub unsafe fn element<'a, T>(address: *mut u8) -> &'a mut T {
    // SAFETY: the buffer has an element for each work-item, and no two have one index.
    unsafe { &mut *(address as *mut T).add(intrinsics::linear_id()) }
}

#[inline(always)]
pub unsafe fn scatter<T>(address: *mut u8, len: usize) -> Scatter<T> {
    Scatter(std::ptr::slice_from_raw_parts_mut(address as *mut T, len))
}

#[inline(always)]
pub unsafe fn per_group<T>(address: *mut u8, len: usize) -> PerGroup<T> {
    PerGroup(std::ptr::slice_from_raw_parts_mut(address as *mut T, len))
}

#[inline(always)]
pub unsafe fn local<T>(address: *mut u8) -> Local<T> {
    Local(address as *mut T)
}

#[inline(always)]
pub unsafe fn local_slice<T>(address: *mut u8, len: usize) -> Local<[T]> {
    Local(std::ptr::slice_from_raw_parts_mut(address as *mut T, len))
}

/// Zeroes a parameter's local memory. The loop's trip count is the same for the whole group.
#[inline(always)]
pub unsafe fn clear(address: *mut u8, size: u64, len: usize) {
    let words = (size as usize).wrapping_mul(len).wrapping_add(3) >> 2;
    let mut base = 0;
    while base < words {
        let word = base.wrapping_add(intrinsics::local_linear_id());
        if word < words {
            // SAFETY: each parameter's local memory is aligned, and padded, to more than a word.
            unsafe { *(address as *mut u32).add(word) = 0 };
        }
        base = base.wrapping_add(intrinsics::group_size());
    }
}

#[inline(always)]
pub fn cleared() {
    intrinsics::barrier();
}
