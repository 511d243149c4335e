//! A radix sort, from the least significant digit up.
//!
//! For each digit, every work-item counts its own run of keys. A scan of all the counts, ordered by
//! digit and then by run, tells it where its keys go.

use crate::{Sum, exclusive_scan};
use aptus::{Result, prelude::*};

const DIGIT_BITS: u32 = 4;
const DIGITS: usize = 1 << DIGIT_BITS;
/// The keys that each work-item takes.
const RUN: usize = 64;

/// What can be sorted.
pub trait Key: Pod {
    /// A number with the key's order, and no more bits than the key has.
    fn rank(self) -> u64;
}

impl Key for u32 {
    fn rank(self) -> u64 {
        self.into()
    }
}

impl Key for i64 {
    fn rank(self) -> u64 {
        self.abs_diff(i64::MIN)
    }
}

/// In the order of `total_cmp`.
impl Key for f32 {
    fn rank(self) -> u64 {
        let flip = if self.is_sign_negative() {
            u32::MAX
        } else {
            1 << 31
        };
        (self.to_bits() ^ flip).into()
    }
}

/// The work-item's keys, each with its digit.
fn run<K: Key>(item: Item, shift: u32, keys: &[K]) -> impl Iterator<Item = (K, usize)> {
    let mine = keys[item.index() * RUN..].iter().take(RUN);
    mine.map(move |&key| (key, (key.rank() >> shift) as usize % DIGITS))
}

/// Writes how many keys of each run have each digit.
#[kernel(instances(<u32>, <i64>, <f32>))]
pub fn count_digits<K: Key>(item: Item, shift: u32, keys: &[K], counts: Scatter<u32>) {
    let mut mine = [0; DIGITS];
    for (_, digit) in run(item, shift, keys) {
        mine[digit] += 1;
    }
    for (digit, count) in mine.into_iter().enumerate() {
        // SAFETY: each work-item has its own column.
        unsafe { counts.write(digit * item.count() + item.index(), count) }
    }
}

/// Moves the keys into the order of one digit, and otherwise keeps their order.
///
/// # Safety
///
/// `starts` is the exclusive scan of what [`count_digits()`] gave for these keys and this range.
#[kernel(instances(<u32>, <i64>, <f32>))]
pub unsafe fn place_keys<K: Key>(
    item: Item,
    shift: u32,
    keys: &[K],
    starts: &[u32],
    out: Scatter<K>,
) {
    let mut next: [u32; DIGITS] =
        std::array::from_fn(|digit| starts[digit * item.count() + item.index()]);
    for (key, digit) in run(item, shift, keys) {
        // SAFETY: the scan gave this work-item as many places of its own as it has such keys.
        unsafe { out.write(next[digit] as usize, key) }
        next[digit] += 1;
    }
}

/// Sorts `keys` in ascending order.
///
/// # Panics
///
/// If there are 2^32 keys or more.
pub fn sort<K: Key>(keys: &mut BufferSlice<K>) -> Result<()>
where
    count_digits<K>: Kernel,
    place_keys<K>: Kernel,
{
    assert!(
        u32::try_from(keys.len()).is_ok(),
        "a sort takes fewer than 2^32 keys"
    );
    let (queue, runs) = (keys.queue().clone(), keys.len().div_ceil(RUN));
    let (mut spare, mut counts) = (queue.zeroed(keys.len())?, queue.zeroed(DIGITS * runs)?);
    let (mut from, mut to) = (keys, &mut *spare);
    // A byte has two digits, so the last pass writes `keys`.
    for shift in (0..8 * size_of::<K>() as u32).step_by(DIGIT_BITS as usize) {
        count_digits::launch::<K>(&queue, runs, shift, from, &mut counts)?;
        exclusive_scan::<u32, Sum>(&mut counts)?;
        // SAFETY: the two lines above are what it asks for.
        unsafe { place_keys::launch::<K>(&queue, runs, shift, from, &counts, to)? };
        (from, to) = (to, from);
    }
    Ok(())
}
