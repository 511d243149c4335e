//! Launches large enough that a GPU thread runs several work-items, which may then part ways.

use crate::{assert_elements, expect_error, random};
use aptus::{Result, prelude::*};

cases! {
    neighbours_branch_on_their_place_and_their_data,
    a_grid_has_edges,
    more_rows_than_a_grid_holds,
    work_groups_branch_and_meet,
    one_panic_among_a_million,
    nobody_waits_for_a_work_item_that_panicked,
}

/// Odd, so that the last threads have fewer work-items than the others.
const ITEMS: usize = 1_200_007;

#[kernel]
fn wander(item: Item, rounds: u32, x: &[u32], out: &mut u32) {
    let i = item.index();
    if i % 1000 == 7 {
        return;
    }
    let (mut a, mut b) = (x[i], *out);
    for round in 0..rounds {
        (a, b) = (b, a.wrapping_add(round));
        if a % 4 == 0 {
            b ^= x[a as usize % ITEMS];
        } else if a % 4 == 1 {
            *out ^= b;
        }
    }
    if b % 8 != 0 {
        *out = out.wrapping_add(x[(a ^ b) as usize % 1000]);
    }
}

fn neighbours_branch_on_their_place_and_their_data(queue: &Queue) -> Result<()> {
    let (x, mut expected) = (random(ITEMS), vec![5; ITEMS + 1]);
    let mut out = queue.buffer(&expected)?;
    wander::launch(queue, ITEMS, 5, &queue.buffer(&x)?, &mut out)?;
    for (i, out) in expected[..ITEMS].iter_mut().enumerate() {
        wander(Item::new([i], [ITEMS]), 5, &x, out);
    }
    assert_elements(&out, expected)
}

#[kernel]
fn differences(item: Item<2>, x: &[u32], out: &mut u32) {
    let ([row, column], [rows, columns]) = (item.id(), item.range());
    if row > 0 && row + 1 < rows && column > 0 {
        let at = |row: usize, column: usize| x[row * columns + column];
        *out = out.wrapping_add(at(row - 1, column) ^ at(row + 1, column - 1));
    }
}

fn check_differences(queue: &Queue, range @ [rows, columns]: [usize; 2]) -> Result<()> {
    let (x, mut expected) = (random(rows * columns), vec![1; rows * columns + 1]);
    let mut out = queue.buffer(&expected)?;
    differences::launch(queue, range, &queue.buffer(&x)?, &mut out)?;
    for (i, out) in expected[..x.len()].iter_mut().enumerate() {
        differences(Item::new([i / columns, i % columns], range), &x, out);
    }
    assert_elements(&out, expected)
}

fn a_grid_has_edges(queue: &Queue) -> Result<()> {
    [[1024, 1024], [1001, 777], [3, 300_001], [300_001, 3]]
        .into_iter()
        .try_for_each(|range| check_differences(queue, range))
}

#[kernel]
fn sum_rows(item: Item<2>, every: usize, sum: &[AtomicU32]) {
    if item.index().is_multiple_of(every) {
        sum[0].fetch_add(item.id()[0] as u32, Relaxed);
    }
}

fn more_rows_than_a_grid_holds(queue: &Queue) -> Result<()> {
    let (rows, columns, every) = (2_200_001, 17, 1009);
    let mut sum = queue.zeroed(1)?;
    sum_rows::launch(queue, [rows, columns], every, &mut sum)?;
    let rows = (0..rows * columns)
        .step_by(every)
        .map(|index| (index / columns) as u32);
    assert_elements(&sum, [rows.fold(0, u32::wrapping_add)])
}

#[kernel]
#[reqd_work_group_size(8, 16)]
fn mix(item: Item<2>, x: &[u32], shared: Local<[u32; 128]>, out: &mut u32) {
    let local = item.local_index();
    if let Some(&value) = x.get(item.index()) {
        shared.set(local, value.rotate_left(local as u32));
    }
    item.barrier();
    let opposite = shared.get(127 - local);
    let value = if opposite.is_multiple_of(2) {
        x[opposite as usize % 1000]
    } else {
        opposite
    };
    *out = item.group().inclusive_scan(value, u32::wrapping_add);
}

fn work_groups_branch_and_meet(queue: &Queue) -> Result<()> {
    let (rows, columns) = (800, 1600);
    let (x, mut expected) = (random::<u32>(ITEMS), vec![0; rows * columns]);
    let mut out = queue.zeroed(expected.len())?;
    mix::launch(queue, [rows, columns], &queue.buffer(&x)?, &mut out)?;
    for group in 0..expected.len() / 128 {
        let first = group / (columns / 16) * 8 * columns + group % (columns / 16) * 16;
        let index = |local: usize| first + local / 16 * columns + local % 16;
        let mut sum = 0u32;
        for local in 0..128 {
            let opposite = x
                .get(index(127 - local))
                .map_or(0, |value| value.rotate_left(127 - local as u32));
            sum = sum.wrapping_add(if opposite.is_multiple_of(2) {
                x[opposite as usize % 1000]
            } else {
                opposite
            });
            expected[index(local)] = sum;
        }
    }
    assert_elements(&out, expected)
}

#[kernel]
#[reqd_work_group_size(128)]
fn gather(item: Item, indices: &[u32], x: &[u32], out: &mut u32) {
    let index = indices[item.index()] as usize;
    *out = item
        .group()
        .reduce(if index > 0 { x[index] + 1 } else { 0 }, u32::max);
}

fn one_panic_among_a_million(queue: &Queue) -> Result<()> {
    let (x, mut out) = (queue.zeroed(10)?, queue.zeroed(1 << 20)?);
    for culprit in [0, 1000, (1 << 20) - 1] {
        let mut indices = vec![1; 1 << 20];
        indices[culprit] = 10;
        let launched = gather::launch(queue, 1 << 20, &queue.buffer(&indices)?, &x, &mut out);
        expect_error(
            launched.and_then(|()| queue.wait()),
            ErrorKind::KernelPanicked,
        );
    }
    gather::launch(
        queue,
        1 << 20,
        &queue.buffer(&vec![1; 1 << 20])?,
        &x,
        &mut out,
    )?;
    assert_elements(&out, vec![1; 1 << 20])
}

#[kernel]
#[reqd_work_group_size(128)]
fn await_first(item: Item, culprit: usize, ready: Local<[u32; 1]>, out: &mut u32) {
    while item.group().broadcast(ready.get(0), 127) == 0 {
        assert!(item.index() != culprit);
        if item.local_index() == 0 {
            ready.set(0, 1);
        }
        *out += 1;
        item.barrier();
    }
}

fn nobody_waits_for_a_work_item_that_panicked(queue: &Queue) -> Result<()> {
    for items in [256, 1 << 20] {
        let mut out = queue.zeroed(items)?;
        let launched = await_first::launch(queue, items, 128, &mut out);
        expect_error(
            launched.and_then(|()| queue.wait()),
            ErrorKind::KernelPanicked,
        );
        out.fill_zero()?;
        await_first::launch(queue, items, usize::MAX, &mut out)?;
        assert_elements(&out, vec![1; items])?;
    }
    Ok(())
}
