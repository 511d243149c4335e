//! Work-group ids, local memory and barriers, all in safe code.

use crate::{assert_elements, expect_error, random, whole_floats};
use aptus::{Detail, Result, ShapeFault, prelude::*};

cases! {
    ids_within_groups,
    a_plain_range_gets_groups_that_tile_it,
    groups_stay_within_a_kernel_s_limit,
    tiled_matrix_product,
    tree_reduction_sized_at_launch,
    too_much_local_memory,
    histogram_in_local_atomics,
    a_barrier_between_equal_guards,
    reads_stay_between_their_barriers,
}

#[kernel]
#[work_group_size_hint(1, 2, 3)]
pub(crate) fn places(item: Item<3>, out: &mut [[usize; 3]; 5]) {
    let indices = [
        item.local_index(),
        item.group_index(),
        item.local_count() * item.group_count(),
    ];
    *out = [
        item.local_id(),
        item.local_range(),
        item.group_id(),
        item.group_range(),
        indices,
    ];
}

fn expected_places(global: [usize; 3], local: [usize; 3]) -> impl Iterator<Item = [[usize; 3]; 5]> {
    let count = global.iter().product();
    let linear =
        |[z, y, x]: [usize; 3], [_, rows, columns]: [usize; 3]| (z * rows + y) * columns + x;
    (0..count).map(move |i| {
        let id = [
            i / global[2] / global[1],
            i / global[2] % global[1],
            i % global[2],
        ];
        let per_axis = |value: &dyn Fn(usize) -> usize| [0, 1, 2].map(value);
        let (inner, outer) = (
            per_axis(&|d| id[d] % local[d]),
            per_axis(&|d| id[d] / local[d]),
        );
        let groups = per_axis(&|d| global[d] / local[d]);
        [
            inner,
            local,
            outer,
            groups,
            [linear(inner, local), linear(outer, groups), count],
        ]
    })
}

#[kernel]
#[max_work_group_size(3, 20)]
#[work_group_size_hint(6, 10)]
fn limited(item: Item<2>, out: &mut [usize; 3]) {
    let [rows, columns] = item.local_range();
    *out = [rows, columns, item.group().reduce(1, |a, b| a + b)];
}

fn groups_stay_within_a_kernel_s_limit(queue: &Queue) -> Result<()> {
    let mut out = queue.zeroed(12 * 60)?;
    limited::launch(queue, [12, 60], &mut out)?;
    assert_elements(&out, [[3, 20, 60]; 12 * 60])?;
    limited::launch(queue, NdRange::new([12, 60], [2, 15]), &mut out)?;
    assert_elements(&out, [[2, 15, 30]; 12 * 60])?;
    let too_tall = limited::launch(queue, NdRange::new([12, 60], [4, 1]), &mut out);
    let error = expect_error(too_tall, ErrorKind::NdRange);
    let is_explained = matches!(
        error.detail(),
        Detail::NdRange {
            fault: ShapeFault::AboveTheMaximumSize { .. },
            ..
        }
    );
    assert!(
        is_explained && error.to_string().contains("at most (3, 20), not (4, 1)"),
        "{error}"
    );
    Ok(())
}

fn ids_within_groups(queue: &Queue) -> Result<()> {
    for (global, local) in [
        ([4, 9, 10], [2, 3, 5]),
        ([2, 4, 128], [1, 2, 64]),
        ([70_000, 1, 1], [1; 3]),
        ([1, 70_000, 2], [1, 1, 2]),
    ] {
        let mut out = queue.zeroed::<[[usize; 3]; 5]>(global.iter().product())?;
        places::launch(queue, NdRange::new(global, local), &mut out)?;
        assert_elements(&out, expected_places(global, local))?;
    }
    Ok(())
}

fn a_plain_range_gets_groups_that_tile_it(queue: &Queue) -> Result<()> {
    for global in [[3, 7, 1009], [6, 10, 12]] {
        let mut out = queue.zeroed::<[[usize; 3]; 5]>(global.iter().product())?;
        places::launch(queue, global, &mut out)?;
        let [_, local, ..] = out.slice(..1).to_vec()?[0];
        assert_eq!(
            local == [1, 2, 3],
            global == [6, 10, 12],
            "the hint is taken where it fits"
        );
        assert_elements(&out, expected_places(global, local))?;
    }
    Ok(())
}

const TILE: usize = 16;
type Tile = [[f32; TILE]; TILE];

#[reqd_work_group_size(TILE, TILE)]
#[kernel]
pub(crate) fn product(
    item: Item<2>,
    inner: usize,
    a: &[f32],
    b: &[f32],
    tile_a: Local<Tile>,
    tile_b: Local<Tile>,
    c: &mut f32,
) {
    let ([row, column], [y, x]) = (item.id(), item.local_id());
    let [_, columns] = item.range();
    let mut sum = 0.0;
    for start in (0..inner).step_by(TILE) {
        tile_a.set([y, x], a[row * inner + start + x]);
        tile_b.set([y, x], b[(start + y) * columns + column]);
        item.barrier();
        for k in 0..TILE {
            sum += tile_a.get([y, k]) * tile_b.get([k, x]);
        }
        item.barrier();
    }
    *c = sum;
}

fn tiled_matrix_product(queue: &Queue) -> Result<()> {
    let (rows, inner, columns) = (32, 80, 48);
    let (a, b) = (whole_floats(rows * inner), whole_floats(inner * columns));
    let mut c = queue.zeroed(rows * columns)?;
    product::launch(
        queue,
        [rows, columns],
        inner,
        &queue.buffer(&a)?,
        &queue.buffer(&b)?,
        &mut c,
    )?;
    let dot = |i: usize| {
        (0..inner)
            .map(|k| a[i / columns * inner + k] * b[k * columns + i % columns])
            .sum()
    };
    assert_elements(&c, (0..rows * columns).map(dot))
}

/// It adds to `sums` without clearing it, and so also checks that local memory starts as zeros.
#[kernel]
pub(crate) fn tree_sum(
    item: Item,
    x: &[f32],
    padding: Local<[u8]>,
    sums: Local<[f32]>,
    total: &[AtomicF32],
) {
    let me = item.local_index();
    sums.update(me, |zero| {
        zero + x.get(item.index()).unwrap_or(&0.0) + f32::from(padding.get(padding.len() - 1))
    });
    let mut width = item.local_count();
    while width > 1 {
        let half = width.div_ceil(2);
        item.barrier();
        if me + half < width {
            sums.set(me, sums.get(me) + sums.get(me + half));
        }
        width = half;
    }
    if me == 0 {
        total[0].fetch_add(sums.get(0), Relaxed);
    }
}

fn tree_reduction_sized_at_launch(queue: &Queue) -> Result<()> {
    let host = whole_floats(10_007);
    let x = queue.buffer(&host)?;
    for (group, padding) in [(1, 1), (7, 3), (64, 129), (100, 1000), (256, 20_001)] {
        let mut total = queue.zeroed(1)?;
        tree_sum::launch(
            queue,
            NdRange::covering(x.len(), group),
            &x,
            padding,
            group,
            &mut total,
        )?;
        assert_elements(&total, [host.iter().sum()])?;
    }
    Ok(())
}

fn too_much_local_memory(queue: &Queue) -> Result<()> {
    let (x, mut total) = (queue.buffer(&[1.0; 32])?, queue.zeroed(1)?);
    let limit = queue.device().local_memory();
    let mut launch = |padding, sums| {
        tree_sum::launch(queue, NdRange::new(32, 32), &x, padding, sums, &mut total)
    };
    let error = expect_error(launch(limit, 32), ErrorKind::LocalMemory);
    assert!(
        matches!(*error.detail(), Detail::LocalMemory { bytes, max, .. } if bytes > max && max == limit as u64)
    );
    expect_error(launch(1, usize::MAX), ErrorKind::LocalMemory);
    launch(limit - 128, 32)?;
    assert_elements(&total, [32.0])
}

#[kernel]
fn histogram(
    item: Item,
    x: &[u8],
    counts: Local<[AtomicU32; 256]>,
    sum: Local<[AtomicF32; 1]>,
    bins: &[AtomicU32],
) {
    for &byte in x.iter().skip(item.index()).step_by(item.count()) {
        counts[usize::from(byte)].fetch_add(1, Relaxed);
        sum[0].fetch_add(f32::from(byte), Relaxed);
    }
    item.barrier();
    for bin in (item.local_index()..256).step_by(item.local_count()) {
        bins[bin].fetch_add(counts[bin].load(Relaxed), Relaxed);
    }
    if item.local_index() == 0 {
        bins[256].fetch_add(sum[0].load(Relaxed) as u32, Relaxed);
    }
}

fn histogram_in_local_atomics(queue: &Queue) -> Result<()> {
    let host = random::<u8>(50_001);
    let mut expected = [0; 257];
    for &byte in &host {
        expected[usize::from(byte)] += 1;
        expected[256] += u32::from(byte);
    }
    let mut bins = queue.zeroed(257)?;
    histogram::launch(
        queue,
        NdRange::new(960, 96),
        &queue.buffer(&host)?,
        &mut bins,
    )?;
    assert_elements(&bins, expected)
}

#[inline(always)]
fn meet(item: Item) {
    item.barrier();
}

/// Jump threading would copy each barrier into both arms of the guard.
#[kernel]
fn rotate(item: Item, x: &[u32], shared: Local<[u32; 512]>, out: &mut u32) {
    let (me, inside) = (item.local_index(), item.index() < x.len());
    if inside {
        shared.set(me, x[item.index()]);
    }
    item.barrier();
    let mut next = 0;
    if inside {
        next = shared.get((me + 1) % 512);
    }
    meet(item);
    if inside {
        shared.set(me, 0);
        *out = next;
    }
}

fn a_barrier_between_equal_guards(queue: &Queue) -> Result<()> {
    let host = random::<u32>(1000);
    let mut out = queue.zeroed(1024)?;
    rotate::launch(
        queue,
        NdRange::covering(1000, 512),
        &queue.buffer(&host)?,
        &mut out,
    )?;
    let next = |i: usize| host.get(i / 512 * 512 + (i + 1) % 512).filter(|_| i < 1000);
    assert_elements(&out, (0..1024).map(|i| *next(i).unwrap_or(&0)))
}

/// The build cannot know that `rounds` is equal across a group, so the kernel vouches for it.
#[kernel]
fn relay(item: Item, rounds: &[u32], shared: Local<[u32; 1]>, seen: &mut u32) {
    for round in 1..=rounds[item.index()] {
        if item.local_index() == 0 {
            shared.set(0, round);
        }
        // SAFETY: the host gives each work-item of a group the same number of rounds.
        unsafe { item.barrier_unchecked() };
        *seen = *seen * 10 + shared.get(0);
        // SAFETY: as above.
        unsafe { item.barrier_unchecked() };
    }
}

fn reads_stay_between_their_barriers(queue: &Queue) -> Result<()> {
    let rounds: Vec<u32> = (0..512).map(|i| i / 128).collect();
    let mut seen = queue.zeroed(512)?;
    relay::launch(
        queue,
        NdRange::new(512, 128),
        &queue.buffer(&rounds)?,
        &mut seen,
    )?;
    assert_elements(
        &seen,
        rounds
            .iter()
            .map(|&rounds| [0, 1, 12, 123][rounds as usize]),
    )
}
