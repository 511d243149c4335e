//! Each rank, and each kind of parameter outside local memory.

use crate::{assert_elements, expect_error, random, whole_floats};
use aptus::{Result, prelude::*};
use std::ops::MulAssign;

cases! {
    any_length_at_any_offset,
    ids_in_two_dimensions,
    ids_in_three_dimensions,
    rows_of_flat_and_nested_buffers,
    each_instance_has_its_own_code(Fp64),
    values_keep_their_layout,
    scattered_writes,
    atomics_of_32_bits,
    atomics_of_64_bits(Atomic64, Fp64),
    vast_launch(Atomic64),
}

#[kernel]
pub(crate) fn saxpy(item: Item, a: f32, x: &[f32], y: &mut f32) {
    *y += a * x[item.index()];
}

fn any_length_at_any_offset(queue: &Queue) -> Result<()> {
    for (len, offset) in [
        (0, 0),
        (1, 0),
        (3, 1),
        (63, 2),
        (64, 0),
        (65, 3),
        (1000, 4),
        (100_003, 1),
        (1 << 20, 0),
    ] {
        let host = whole_floats(len + 80);
        let (x, mut y) = (queue.buffer(&host)?, queue.buffer(&host)?);
        saxpy::launch(
            queue,
            len,
            3.0,
            &x.slice(2 * offset..),
            &mut y.slice_mut(offset..),
        )?;
        let touched = offset..offset + len;
        let expected = (0..host.len()).map(|i| {
            host[i]
                + if touched.contains(&i) {
                    3.0 * host[i + offset]
                } else {
                    0.0
                }
        });
        assert_elements(&y, expected)?;
    }
    Ok(())
}

#[kernel(instances(<2>, <3>))]
fn ids<const D: usize>(item: Item<D>, out: &mut [[usize; D]; 3]) {
    let mut totals = [item.index(); D];
    totals[0] = item.count();
    *out = [item.id(), item.range(), totals];
}

fn ids_in_two_dimensions(queue: &Queue) -> Result<()> {
    for range @ [rows, columns] in [[1, 1], [5, 70], [300, 3], [70_000, 1], [33, 129]] {
        let mut out = queue.zeroed::<[[usize; 2]; 3]>(rows * columns)?;
        ids::launch::<2>(queue, range, &mut out)?;
        let count = out.len();
        assert_elements(
            &out,
            (0..count).map(|i| [[i / columns, i % columns], range, [count, i]]),
        )?;
    }
    Ok(())
}

fn ids_in_three_dimensions(queue: &Queue) -> Result<()> {
    for range @ [planes, rows, columns] in [[2, 3, 5], [70_000, 1, 1], [1, 70_000, 1], [7, 9, 67]] {
        let mut out = queue.zeroed::<[[usize; 3]; 3]>(planes * rows * columns)?;
        ids::launch::<3>(queue, range, &mut out)?;
        let id = |i| [i / columns / rows, i / columns % rows, i % columns];
        let count = out.len();
        assert_elements(&out, (0..count).map(|i| [id(i), range, [count, i, i]]))?;
    }
    Ok(())
}

#[kernel(instances(<u8, 3>, <f32, 4>, <f64, 1>))]
pub(crate) fn scale<T: Pod + MulAssign, const N: usize>(_: Item, factor: T, row: &mut [T; N]) {
    row.iter_mut().for_each(|x| *x *= factor);
}

fn rows_of_flat_and_nested_buffers(queue: &Queue) -> Result<()> {
    let mut flat = queue.buffer(&[2u8; 302])?;
    scale::launch::<u8, 3>(queue, 100, 5, &mut flat)?;
    assert_elements(&flat, [10; 300].into_iter().chain([2, 2]))?;
    expect_error(
        scale::launch::<u8, 3>(queue, 101, 5, &mut flat),
        ErrorKind::BufferSize,
    );

    let mut nested = queue.buffer(&[[1.0f32, 2.0, 3.0, 4.0]; 77])?;
    scale::launch::<f32, 4>(queue, 77, 0.5, &mut nested)?;
    assert_elements(&nested, [[0.5, 1.0, 1.5, 2.0]; 77])
}

fn each_instance_has_its_own_code(queue: &Queue) -> Result<()> {
    fn triple<T: Pod + MulAssign + From<u8>, const N: usize>(queue: &Queue, x: T) -> Result<T>
    where
        scale<T, N>: Kernel,
    {
        let mut row = queue.buffer(&[[x; N]])?;
        scale::launch::<T, N>(queue, 1, 3.into(), &mut row)?;
        Ok(row.to_vec()?[0][0])
    }
    assert_eq!(triple::<f32, 4>(queue, 0.1)?, 0.1f32 * 3.0);
    assert_eq!(triple::<f64, 1>(queue, 0.1)?, 0.1f64 * 3.0);
    Ok(())
}

macro_rules! plain_structs {
    ($(#[$repr:meta] $name:ident $fields:tt)*) => {$(
        #[derive(Clone, Copy)]
        #[$repr]
        struct $name $fields
        // SAFETY: its fields are integers, with no padding between or after them.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}
    )*};
}

plain_structs! {
    #[repr(C)] Wide { value: u128 }
    #[repr(C, align(32))] Aligned { words: [u64; 4] }
    #[repr(C, packed)] Packed { small: u8, large: u64, middle: u16 }
    #[repr(Rust)] Reordered { first: u16, second: u32, third: u16 }
}

#[kernel]
#[allow(clippy::too_many_arguments)]
fn echo(
    item: Item,
    byte: u8,
    wide: Wide,
    _: (),
    wides: [Wide; 2],
    short: i16,
    aligned: Aligned,
    packed: Packed,
    Reordered {
        first,
        second,
        third,
    }: Reordered,
    packed_buffer: &[Packed],
    out: &mut [u128; 12],
) {
    let i = item.index();
    *out = [
        byte.into(),
        wide.value,
        wides[i % 2].value,
        short as u128,
        aligned.words[i % 4].into(),
        packed.small.into(),
        packed.large.into(),
        packed.middle.into(),
        first.into(),
        second.into(),
        third.into(),
        packed_buffer[i].large.into(),
    ];
}

fn values_keep_their_layout(queue: &Queue) -> Result<()> {
    let (wides, aligned, packed) = (random::<[Wide; 2]>(2), random(1)[0], random::<Packed>(9));
    let (wide, wides, reordered) = (wides[0][0], wides[1], random(1)[0]);
    let mut out = queue.zeroed::<[u128; 12]>(9)?;
    echo::launch(
        queue,
        9,
        201,
        wide,
        (),
        wides,
        -7,
        aligned,
        packed[0],
        reordered,
        &queue.buffer(&packed)?,
        &mut out,
    )?;
    assert_elements(
        &out,
        (0..9).map(|i| {
            let mut row = [0; 12];
            echo(
                Item::new([i], [9]),
                201,
                wide,
                (),
                wides,
                -7,
                aligned,
                packed[0],
                reordered,
                &packed,
                &mut row,
            );
            row
        }),
    )
}

#[kernel]
pub(crate) fn reverse(item: Item, x: &[u16], out: Scatter<u16>) {
    let to = x.len() - 1 - item.index();
    // SAFETY: each work-item has another index.
    unsafe { out.write(to, out.read(to) ^ x[item.index()]) }
}

fn scattered_writes(queue: &Queue) -> Result<()> {
    let host = random::<u16>(5001);
    let mut out = queue.buffer(&[0xffff; 5001])?;
    reverse::launch(queue, host.len(), &queue.buffer(&host)?, &mut out)?;
    assert_elements(&out, host.iter().rev().map(|x| !x))
}

#[kernel]
fn tally(
    item: Item,
    x: &[u32],
    unsigned: &[AtomicU32],
    signed: &[AtomicI32],
    floats: &[AtomicF32],
    ticket: &mut u32,
) {
    let x = x[item.index()];
    *ticket = unsigned[0].fetch_add(1, Relaxed);
    unsigned[1].fetch_max(x, Relaxed);
    unsigned[2].fetch_xor(x, Relaxed);
    let _ = unsigned[3].fetch_update(Relaxed, Relaxed, |product| {
        Some(product.wrapping_mul(x | 1))
    });
    signed[x as usize % 2].fetch_min(x as i32, Relaxed);
    floats[0].fetch_add((x % 16) as f32, Relaxed);
    floats[1].fetch_max(x as f32, Relaxed);
}

fn atomics_of_32_bits(queue: &Queue) -> Result<()> {
    let host = random::<u32>(3001);
    let all = || host.iter().copied();
    let (mut unsigned, mut signed, mut floats) = (
        queue.buffer(&[0, 0, 0, 1])?,
        queue.zeroed(2)?,
        queue.zeroed(2)?,
    );
    let mut tickets = queue.zeroed(host.len())?;
    tally::launch(
        queue,
        host.len(),
        &queue.buffer(&host)?,
        &mut unsigned,
        &mut signed,
        &mut floats,
        &mut tickets,
    )?;

    let mut tickets = tickets.to_vec()?;
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq(0..3001));
    let max = all().max().unwrap();
    assert_elements(
        &unsigned,
        [
            3001,
            max,
            all().fold(0, |a, x| a ^ x),
            all().fold(1, |a: u32, x| a.wrapping_mul(x | 1)),
        ],
    )?;
    assert_elements(
        &signed,
        [0, 1].map(|parity| {
            all()
                .filter(|x| x % 2 == parity)
                .map(|x| x as i32)
                .min()
                .unwrap()
        }),
    )?;
    assert_elements(&floats, [all().map(|x| (x % 16) as f32).sum(), max as f32])
}

#[kernel]
pub(crate) fn tally_wide(item: Item, x: &[u64], unsigned: &[AtomicU64], floats: &[AtomicF64]) {
    let x = x[item.index()];
    unsigned[0].fetch_add(x, Relaxed);
    unsigned[1].fetch_max(x, Relaxed);
    floats[0].fetch_add((x >> 32) as f64, Relaxed);
}

fn atomics_of_64_bits(queue: &Queue) -> Result<()> {
    let host = random::<u64>(3001);
    let all = || host.iter().copied();
    let (mut unsigned, mut floats) = (queue.zeroed(2)?, queue.zeroed(1)?);
    tally_wide::launch(
        queue,
        host.len(),
        &queue.buffer(&host)?,
        &mut unsigned,
        &mut floats,
    )?;
    assert_elements(
        &unsigned,
        [all().fold(0, u64::wrapping_add), all().max().unwrap()],
    )?;
    assert_elements(&floats, [all().map(|x| (x >> 32) as f64).sum()])
}

const MILESTONE: usize = 1 << 28;

#[kernel]
fn milestones(item: Item, seen: &[AtomicU64]) {
    if item.index() % MILESTONE == 5 {
        seen[item.index() / MILESTONE].fetch_add(item.index() as u64, Relaxed);
    }
}

fn vast_launch(queue: &Queue) -> Result<()> {
    let mut seen = queue.zeroed(17)?;
    milestones::launch(queue, (1 << 32) + 6, &mut seen)?;
    assert_elements(&seen, (0..17).map(|i| (i * MILESTONE + 5) as u64))
}
