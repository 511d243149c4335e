//! What a program can use.

// A batch of programs may leave any of it unused.
#![allow(dead_code)]

use aptus::prelude::*;

/// What one work-item computes from.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub index: usize,
    pub row: usize,
    pub column: usize,
    /// What it last heard from another work-item.
    pub seen: u64,
    pub given: Given,
    pub words: &'a [u64],
    pub bytes: &'a [u8],
    pub floats: &'a [f32],
}

/// Numbers that all work-items share, and that the compiler cannot know.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Given {
    pub zero: usize,
    pub small: usize,
    pub large: usize,
    /// Of each slice.
    pub length: usize,
    /// How often the work-items of a group compute and exchange.
    pub rounds: usize,
}

// SAFETY: it holds only integers of one size.
unsafe impl Zeroable for Given {}
// SAFETY: as above.
unsafe impl Pod for Given {}

#[derive(Clone, Copy)]
pub struct Pair {
    pub small: u8,
    pub real: f32,
    pub large: u64,
}

#[derive(Clone, Copy)]
pub enum Choice {
    Nothing,
    Count(u32),
    Point { x: f32, y: i16 },
}

/// A row of a constant table, with references of every depth.
#[derive(Clone, Copy)]
pub struct Row<T: 'static> {
    pub name: &'static str,
    pub own: T,
    pub values: &'static [T],
    pub link: Option<&'static &'static T>,
}

/// How far `value` is from its alignment, in a way that the compiler cannot answer from the type.
pub fn misalignment<T>(value: &T, given: Given) -> usize {
    std::ptr::from_ref(value)
        .addr()
        .wrapping_mul(given.zero + 1)
        % align_of::<T>()
}

pub fn read<T: Copy>(place: &T) -> T {
    // SAFETY: the pointer comes from a reference.
    unsafe { std::ptr::read_volatile(place) }
}

pub fn write<T: Copy>(place: &mut T, value: T) {
    // SAFETY: the pointer comes from a reference.
    unsafe { std::ptr::write_volatile(place, value) }
}

/// Passes a number through volatile accesses to `memory`, and leaves that as it was.
pub fn through<T: Copy>(memory: &mut [u64; 4], number: T) -> T {
    let old = *memory;
    // SAFETY: any 24 bytes of words have room for a number at its alignment, and are words again afterwards.
    let number = unsafe {
        let start = memory.as_mut_ptr();
        let place = start.byte_add(start.addr() % 16).cast::<T>();
        place.write_volatile(number);
        place.read_volatile()
    };
    *memory = old;
    number
}

/// Every bit of a value, but for the payload of a NaN.
pub trait Digest {
    fn digest(self) -> u64;
}

macro_rules! digest {
    ($($($ty:ty),+: $value:ident => $digest:expr;)*) => {$($(
        impl Digest for $ty {
            fn digest(self) -> u64 {
                let $value = self;
                $digest
            }
        }
    )+)*};
}

digest! {
    u64: value => value;
    bool, u8, u16, u32, usize, i8, i16, i32, i64: value => value as u64;
    u128, i128: value => value as u64 ^ ((value >> 64) as u64).rotate_left(13);
    f32: value => if value.is_nan() { 1 } else { value.to_bits().into() };
    f64: value => if value.is_nan() { 1 } else { value.to_bits() };
    Pair: pair => pair.small.digest() << 56 ^ pair.real.digest() ^ pair.large;
    Choice: choice => match choice {
        Choice::Nothing => 0,
        Choice::Count(count) => 1 << 32 | count.digest(),
        Choice::Point { x, y } => x.digest() ^ y.digest() << 33,
    };
}
