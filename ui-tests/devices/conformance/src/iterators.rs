//! Loops over ranges and slices, which the compiler reshapes, with bounds at the edges of their types.

use crate::{assert_elements, random};
use aptus::{Result, prelude::*};

cases! {
    stepping_ranges,
    adapters_of_slices,
}

const ITEMS: usize = 150;

/// Depends on each value and on their order. It is a `for` loop, which calls `next`.
fn by_next(values: impl Iterator<Item = u64>) -> u64 {
    let mut digest = 1;
    for value in values {
        digest = mix(digest, value);
    }
    digest
}

/// Many iterators have a loop of their own for `fold`.
fn by_fold(values: impl Iterator<Item = u64>) -> u64 {
    values.fold(1, mix)
}

fn mix(digest: u64, value: u64) -> u64 {
    digest.rotate_left(7) ^ value
}

#[kernel]
fn ranges(item: Item, first: usize, end: usize, step: usize, out: &mut [u64; 9]) {
    let start = first.saturating_add(item.index());
    let narrow = |value: usize| value as u8;
    *out = [
        by_next((start..end).step_by(step).map(|i| i as u64)),
        by_fold((start..end).step_by(64).map(|i| i as u64)),
        by_next((item.index()..item.count()).step_by(7).map(|i| i as u64)),
        by_next((start..=end).step_by(step).map(|i| i as u64)),
        by_next((start..=end).map(|i| i as u64)),
        by_next((start as u32..end as u32).step_by(step).map(u64::from)),
        by_fold((narrow(start)..narrow(end)).step_by(100).map(u64::from)),
        by_next((start as i8..end as i8).step_by(step).map(|i| i as u64)),
        by_next(((start..end).step_by(step).zip(0..5)).map(|(i, k)| i as u64 ^ k)),
    ];
}

fn stepping_ranges(queue: &Queue) -> Result<()> {
    const MAX: usize = usize::MAX;
    let mut out = queue.zeroed::<[u64; 9]>(ITEMS)?;
    for (first, end) in [
        (0, 0),
        (0, 128),
        (3, 255),
        (MAX - 200, MAX),
        (MAX - 99, MAX - 1),
    ] {
        for step in [1, 3, 64, 300, 1 << 32, MAX] {
            ranges::launch(queue, ITEMS, first, end, step, &mut out)?;
            let on_host = |index| {
                let mut out = [0; 9];
                ranges(Item::new([index], [ITEMS]), first, end, step, &mut out);
                out
            };
            assert_elements(&out, (0..ITEMS).map(on_host))?;
        }
    }
    Ok(())
}

#[kernel]
fn adapters(item: Item, x: &[u64], step: usize, out: &mut [u64; 9]) {
    let index = item.index();
    let rest = x.get(index..).unwrap_or_default();
    let pairs = || {
        x.iter()
            .zip(x.iter().rev())
            .map(|(a, b)| a.wrapping_sub(*b))
    };
    let is_wanted = |value: &u64| value % 5 == index as u64 % 5;
    *out = [
        by_next(x.iter().skip(index).step_by(step).copied()),
        by_fold(x.iter().copied().skip(index).step_by(64)),
        by_next(pairs().skip(index).step_by(step)),
        by_next((x.iter().zip(rest).skip(index).step_by(9)).map(|(a, b)| a ^ b)),
        by_next(x.iter().skip(index).take(step).copied()),
        by_next(x.iter().copied().filter(is_wanted)),
        by_next((rest.iter().enumerate().rev()).map(|(k, value)| value >> (k % 8))),
        by_next(rest.windows(3).map(|three| three[0] ^ three[2])),
        by_next(
            rest.chunks(step)
                .map(|chunk| chunk[0])
                .chain(x.first().copied()),
        ),
    ];
}

fn adapters_of_slices(queue: &Queue) -> Result<()> {
    let mut out = queue.zeroed::<[u64; 9]>(ITEMS)?;
    for len in [0, 1, 128, 333] {
        let x = random::<u64>(len);
        let buffer = queue.buffer(&x)?;
        for step in [1, 5, ITEMS, 1 << 61, usize::MAX] {
            adapters::launch(queue, ITEMS, &buffer, step, &mut out)?;
            let on_host = |index| {
                let mut out = [0; 9];
                adapters(Item::new([index], [ITEMS]), &x, step, &mut out);
                out
            };
            assert_elements(&out, (0..ITEMS).map(on_host))?;
        }
    }
    Ok(())
}
