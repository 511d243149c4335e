//! Atomic sums of floats round as the host's do, however small they are.

use crate::assert_elements;
use aptus::{Result, prelude::*};

cases! {
    each_sum_is_the_hosts,
    contended_sums_of_subnormals,
    contended_sums_of_subnormal_doubles(Atomic64, Fp64),
}

#[kernel]
fn add_each(item: Item, x: &[f32], sums: &[AtomicF32], step: usize, old: &mut f32) {
    *old = sums[item.index() * step].fetch_add(x[item.index()], Relaxed);
}

/// A GPU flushes subnormals in its own instruction, which is harmless from an addend of 2^-101.
fn each_sum_is_the_hosts(queue: &Queue) -> Result<()> {
    let powers = [-126, -125, -103, -102, -101, -100, 0].map(|power| 2f64.powi(power) as f32);
    let sizes = (powers.into_iter())
        .flat_map(|power| [power.next_down(), power, power.next_up()])
        .chain([0.0, f32::from_bits(1), f32::MAX]);
    let values: Vec<_> = sizes.flat_map(|size| [size, -size]).collect();
    let pairs = values
        .iter()
        .flat_map(|&a| values.iter().map(move |&b| (a, b)));
    let (before, x): (Vec<f32>, Vec<f32>) = pairs.clone().unzip();

    let (mut sums, mut old) = (queue.buffer(&before)?, queue.zeroed(x.len())?);
    add_each::launch(queue, x.len(), &queue.buffer(&x)?, &mut sums, 1, &mut old)?;
    assert_elements(&sums.cast::<u32>(), pairs.map(|(a, b)| (a + b).to_bits()))?;
    assert_elements(&old.cast::<u32>(), before.into_iter().map(f32::to_bits))
}

#[kernel]
fn drain(item: Item, x: f32, shared: Local<[AtomicF32; 1]>, total: &[AtomicF32]) {
    shared[0].fetch_add(x, Relaxed);
    item.barrier();
    if item.local_index() == 0 {
        total[0].fetch_sub(shared[0].load(Relaxed), Relaxed);
    }
}

fn contended_sums_of_subnormals(queue: &Queue) -> Result<()> {
    const ITEMS: u32 = 1024;
    let (items, least) = (ITEMS as usize, f32::from_bits(1));
    let (mut total, mut old) = (queue.zeroed(1)?, queue.zeroed(items)?);
    add_each::launch(
        queue,
        items,
        &queue.buffer(&vec![least; items])?,
        &mut total,
        0,
        &mut old,
    )?;
    assert_elements(&total.cast::<u32>(), [ITEMS])?;
    let mut tickets = old.cast::<u32>().to_vec()?;
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq(0..ITEMS));

    drain::launch(queue, NdRange::new(items - 64, 64), least, &mut total)?;
    assert_elements(&total.cast::<u32>(), [64])
}

#[kernel]
fn add_double(_: Item, x: f64, total: &[AtomicF64]) {
    total[0].fetch_add(x, Relaxed);
}

fn contended_sums_of_subnormal_doubles(queue: &Queue) -> Result<()> {
    let mut total = queue.zeroed(1)?;
    add_double::launch(queue, 1000, f64::from_bits(1), &mut total)?;
    assert_elements(&total.cast::<u64>(), [1000])
}
