//! Memory that work-items touch side by side: atomics, structs, and writes at the edges of the data.

use crate::{assert_elements, random};
use aptus::{Result, prelude::*};
use std::sync::atomic::AtomicI32;

cases! {
    counters_of_any_length,
    atomics_under_masks,
    atomics_in_a_variable_or_a_buffer,
    fields_of_structs_under_masks,
    writes_before_an_edge_happen_once,
    scattered_writes_keep_their_order,
    low_bits_of_floats,
    low_byte_of_a_half(Fp16),
}

/// Lengths that end within a vector, and one that several threads share.
const LENGTHS: [usize; 4] = [1, 31, 1000, 70_001];

#[kernel]
fn count(item: Item, x: &[u32], bins: &[AtomicU32], parity: &[AtomicI32]) {
    let x = x[item.index()];
    if !x.is_multiple_of(3) {
        bins[x as usize % bins.len()].fetch_add(x >> 8, Relaxed);
        parity[1].fetch_sub(2, Relaxed);
    }
    parity[x as usize % 2].fetch_sub(1, Relaxed);
}

fn counters_of_any_length(queue: &Queue) -> Result<()> {
    for (len, bins) in LENGTHS.into_iter().zip([5, 1, 16_385, 16_384]) {
        let host = random::<u32>(len);
        let (mut expected, mut parities) = (vec![7u32; bins], [9; 2]);
        let (mut bins, mut parity) = (queue.buffer(&expected)?, queue.buffer(&parities)?);
        count::launch(queue, len, &queue.buffer(&host)?, &mut bins, &mut parity)?;
        for &x in &host {
            if x % 3 != 0 {
                let bin = &mut expected[x as usize % bins.len()];
                *bin = bin.wrapping_add(x >> 8);
                parities[1] -= 2;
            }
            parities[x as usize % 2] -= 1;
        }
        assert_elements(&bins, expected)?;
        assert_elements(&parity, parities)?;
    }
    Ok(())
}

/// The long chain of arithmetic makes it worth vectorising.
fn stir(x: u32) -> u32 {
    (0..12).fold(x, |x, _| (x ^ x >> 13).wrapping_mul(0x9e37_79b1))
}

#[kernel]
fn extremes(item: Item, shared: &[AtomicI32], own: &[AtomicU32], old: &mut u32) {
    let x = stir(item.index() as u32);
    if x.is_multiple_of(4) {
        shared[0].fetch_max(-((x >> 2) as i32) - 1, Relaxed);
        shared[1].fetch_min((x >> 2) as i32 + 1, Relaxed);
        shared[2].fetch_xor(x as i32, Relaxed);
        shared[3].fetch_and(x as i32 | 0x5555, Relaxed);
        *old = stir(own[item.index()].swap(x, Relaxed));
    } else if let Err(found) = own[item.index()].compare_exchange(x % 4, 0, Relaxed, Relaxed) {
        *old = found;
    }
}

#[kernel]
fn either_place(item: Item, words: &[AtomicU32], sums: &[AtomicF32], seen: &mut [u32; 4]) {
    let i = item.index();
    let (own, own_sum) = ([5, 6].map(AtomicU32::new), AtomicF32::new(0.5));
    let (word, sum) = match i % 2 {
        0 => (&own[0], &own_sum),
        _ => (&words[i], &sums[0]),
    };
    word.store(word.load(Relaxed) + 1, Relaxed);
    let _ = word.compare_exchange(6, 10, Relaxed, Relaxed);
    sum.fetch_add(1.0, Relaxed);
    // This reference passes through memory.
    let old = [&own[0], &words[i], &own[1]][i % 3].fetch_add(100, Relaxed);
    let [first, second] = own.map(AtomicU32::into_inner);
    *seen = [old, first, second, own_sum.load(Relaxed).to_bits()];
}

fn atomics_in_a_variable_or_a_buffer(queue: &Queue) -> Result<()> {
    const LEN: usize = 1000;
    let mut expected = Vec::from_iter(0..LEN as u32);
    let (mut words, mut sums) = (queue.buffer(&expected)?, queue.zeroed(1)?);
    let mut seen = queue.zeroed::<[u32; 4]>(LEN)?;
    either_place::launch(queue, LEN, &mut words, &mut sums, &mut seen)?;
    let rows = Vec::from_iter(expected.iter_mut().enumerate().map(|(i, word)| {
        let mut places = [5, *word, 6];
        places[i % 2] = if places[i % 2] == 5 {
            10
        } else {
            places[i % 2] + 1
        };
        let old = places[i % 3];
        places[i % 3] += 100;
        *word = places[1];
        [old, places[0], places[2], [1.5f32, 0.5][i % 2].to_bits()]
    }));
    assert_elements(&seen, rows)?;
    assert_elements(&words, expected)?;
    assert_elements(&sums, [LEN as f32 / 2.0])
}

fn atomics_under_masks(queue: &Queue) -> Result<()> {
    for len in LENGTHS {
        let mut expected = [i32::MIN, i32::MAX, 0, -1];
        let (mut shared, mut old) = (queue.buffer(&expected)?, queue.zeroed(len)?);
        let mut own = queue.buffer(&vec![2; len])?;
        extremes::launch(queue, len, &mut shared, &mut own, &mut old)?;
        let values = || (0..len as u32).map(stir);
        for x in values().filter(|x| x % 4 == 0) {
            let [most, least, odd, common] = expected;
            expected = [
                most.max(-((x >> 2) as i32) - 1),
                least.min((x >> 2) as i32 + 1),
                odd ^ x as i32,
                common & (x as i32 | 0x5555),
            ];
        }
        assert_elements(&shared, expected)?;
        assert_elements(&own, values().map(|x| [x, 2, 0, 2][x as usize % 4]))?;
        assert_elements(&old, values().map(|x| [stir(2), 2, 0, 2][x as usize % 4]))?;
    }
    Ok(())
}

#[kernel]
fn fields(item: Item, x: &[[u32; 3]], words: &mut [u32; 5], bytes: &mut [u8; 3]) {
    let [a, b, c] = x[x.len() - 1 - item.index()];
    let a = stir(a);
    if !a.is_multiple_of(8) {
        *words = [words[4], a, words[0] ^ b, c, words[2]];
        *bytes = [bytes[2], a as u8, bytes[0]];
    }
    if b % 2 == 0 {
        (words[3], words[1]) = (words[1], stir(words[3]));
    }
}

fn fields_of_structs_under_masks(queue: &Queue) -> Result<()> {
    for len in LENGTHS {
        let x = random::<[u32; 3]>(len);
        let (mut words, mut bytes) = (random::<[u32; 5]>(len + 1), random::<[u8; 3]>(len + 1));
        let (mut wide, mut narrow) = (queue.buffer(&words)?, queue.buffer(&bytes)?);
        fields::launch(queue, len, &queue.buffer(&x)?, &mut wide, &mut narrow)?;
        (0..len).for_each(|i| fields(Item::new([i], [len]), &x, &mut words[i], &mut bytes[i]));
        assert_elements(&wide, words)?;
        assert_elements(&narrow, bytes)?;
    }
    Ok(())
}

/// Each write is followed by an index that is contiguous everywhere but at an edge.
#[kernel]
fn edges(item: Item<3>, x: &[u32], plain: &mut u32, updated: &mut u32, total: &[AtomicU32]) {
    let ([plane, row, column], index) = (item.id(), item.index());
    *plain = stir(x[index.saturating_sub(3)]);
    let near = x[(index + 5).min(x.len() - 1)] ^ x[usize::from(column as u8)];
    *updated = stir(*updated ^ near ^ (plane * 100 + row) as u32);
    total[0].fetch_add(1, Relaxed);
    *plain ^= x[index % 300] ^ x[column.max(9)];
}

fn writes_before_an_edge_happen_once(queue: &Queue) -> Result<()> {
    let range @ [_, rows, columns] = [3, 5, 531];
    let len = range.iter().product();
    let (x, mut expected) = (random::<u32>(len), [vec![0; len], vec![1; len]]);
    let (mut plain, mut updated) = (queue.buffer(&expected[0])?, queue.buffer(&expected[1])?);
    let (input, mut total) = (queue.buffer(&x)?, queue.zeroed(1)?);
    edges::launch(queue, range, &input, &mut plain, &mut updated, &mut total)?;
    let [first, second] = &mut expected;
    for i in 0..len {
        let item = Item::new([i / columns / rows, i / columns % rows, i % columns], range);
        edges(item, &x, &mut first[i], &mut second[i], &[0.into()]);
    }
    assert_elements(&plain, first.clone())?;
    assert_elements(&updated, second.clone())?;
    assert_elements(&total, [len as u32])
}

#[kernel]
fn overwrite(item: Item, x: &[u32], out: Scatter<u32>) {
    let (x, first) = (stir(x[item.index()]), 2 * (item.count() - 1 - item.index()));
    let either = first + x as usize % 2;
    // SAFETY: each work-item keeps to a pair of its own.
    unsafe {
        out.write(first, x);
        out.write(either, stir(out.read(either)));
        out.write(first + 1, out.read(first + 1) ^ out.read(first));
    }
}

fn scattered_writes_keep_their_order(queue: &Queue) -> Result<()> {
    for len in LENGTHS {
        let host = random::<u32>(len);
        let mut out = queue.buffer(&vec![6; 2 * len])?;
        overwrite::launch(queue, len, &queue.buffer(&host)?, &mut out)?;
        let pair = |x: u32| [[stir(x), 6 ^ stir(x)], [x, stir(6) ^ x]][x as usize % 2];
        assert_elements(&out, host.into_iter().rev().map(stir).flat_map(pair))?;
    }
    Ok(())
}

#[kernel]
fn low_bits(item: Item, x: &[f32], byte: &mut u8, half: &mut u16, word: &mut u32) {
    let x = x[item.index()];
    *byte = (x * 3.0).to_bits() as u8;
    *half = (x * 5.0).to_bits() as u16;
    *word = (f64::from(x) * 0.1).to_bits() as u32;
}

/// A store of part of a float's register moves bits, and converts nothing.
fn low_bits_of_floats(queue: &Queue) -> Result<()> {
    let host: Vec<_> = (0..100).map(|index| index as f32 * 1.37).collect();
    let (mut bytes, mut halves, mut words) =
        (queue.zeroed(100)?, queue.zeroed(100)?, queue.zeroed(100)?);
    low_bits::launch(
        queue,
        100,
        &queue.buffer(&host)?,
        &mut bytes,
        &mut halves,
        &mut words,
    )?;
    assert_elements::<u8>(&bytes, host.iter().map(|x| (x * 3.0).to_bits() as u8))?;
    assert_elements::<u16>(&halves, host.iter().map(|x| (x * 5.0).to_bits() as u16))?;
    assert_elements::<u32>(
        &words,
        host.iter().map(|&x| (f64::from(x) * 0.1).to_bits() as u32),
    )
}

#[kernel]
fn low_byte(item: Item, x: &[f32], byte: &mut u8) {
    *byte = f16::from_f32(x[item.index()]).to_bits() as u8;
}

fn low_byte_of_a_half(queue: &Queue) -> Result<()> {
    let host: Vec<_> = (0..100).map(|index| index as f32 * 1.37).collect();
    let mut bytes = queue.zeroed(100)?;
    low_byte::launch(queue, 100, &queue.buffer(&host)?, &mut bytes)?;
    assert_elements::<u8>(
        &bytes,
        host.iter().map(|&x| f16::from_f32(x).to_bits() as u8),
    )
}
