//! Sub-group operations under conditions that differ across a work-group, but not across a sub-group.

use crate::assert_elements;
use aptus::{Result, prelude::*};

cases! {
    by_the_index_in_the_launch,
    by_the_outer_ids,
    by_the_local_index_at_any_size,
}

/// The sum of the indices in the sub-group and the number of its lanes, or zeros if it stays away.
fn meet<const D: usize>(item: Item<D>, takes_part: bool) -> [u32; 2] {
    if !takes_part {
        return [0; 2];
    }
    let sub = item.sub_group();
    let sum = sub.reduce(item.index() as u32, u32::wrapping_add);
    [sum, sub.ballot(true).count_ones()]
}

/// What [`meet`] gives in the sub-group of these `indices`.
fn met(indices: impl Iterator<Item = usize> + Clone, takes_part: bool) -> [u32; 2] {
    let all = [indices.clone().sum(), indices.count()];
    all.map(|n| n as u32 * u32::from(takes_part))
}

fn of_index(index: usize, rows: usize) -> [bool; 8] {
    [
        index / 32 < rows,
        index as u32 >> 5 & 1 == 1,
        index & !31 == 160,
        index < rows * 32,
        index % 192 <= 63,
        (32..224).contains(&index),
        index / 96 == 1,
        index.min(rows + 100) / 32 == 3,
    ]
}

#[kernel]
#[reqd_work_group_size(128)]
#[reqd_sub_group_size(32)]
fn in_one_dimension(item: Item, rows: usize, out: &mut [[u32; 2]; 10]) {
    let [a, b, c, d, e, f, g, h] = of_index(item.index(), rows);
    let mut strided = [0; 2];
    let mut index = item.index();
    while index < rows * 128 {
        strided[0] += meet(item, true)[0];
        strided[1] += 1;
        index += item.count();
    }
    *out = [
        meet(item, a),
        meet(item, b),
        meet(item, c),
        meet(item, d),
        meet(item, e),
        meet(item, f),
        meet(item, g),
        meet(item, h),
        meet(item, item.index() - item.sub_group().lane() < rows * 10),
        strided,
    ];
}

fn by_the_index_in_the_launch(queue: &Queue) -> Result<()> {
    let (len, rows) = (384, 5);
    let mut out = queue.zeroed::<[[u32; 2]; 10]>(len)?;
    in_one_dimension::launch(queue, len, rows, &mut out)?;
    let expected = (0..len).map(|index| {
        let first = index / 32 * 32;
        let met = |takes_part| met(first..first + 32, takes_part);
        let turns = (index..rows * 128).step_by(len).count() as u32;
        let mut results = of_index(index, rows).map(met).to_vec();
        results.extend([met(first < rows * 10), [met(true)[0] * turns, turns]]);
        results.try_into().unwrap()
    });
    assert_elements(&out, expected)
}

#[kernel]
#[reqd_work_group_size(4, 32)]
#[reqd_sub_group_size(32)]
fn in_whole_rows(item: Item<2>, rows: usize, out: &mut [[u32; 2]; 3]) {
    let [row, column] = item.id();
    *out = [
        meet(item, row < rows),
        meet(item, column >= 32),
        meet(item, item.index() / 32 % 3 == 1),
    ];
}

/// A sub-group is two rows, and a plane is two sub-groups.
#[kernel]
#[reqd_work_group_size(2, 4, 16)]
#[reqd_sub_group_size(32)]
fn in_pairs_of_rows(item: Item<3>, out: &mut [[u32; 2]; 2]) {
    let [plane, row, _] = item.id();
    *out = [meet(item, plane % 3 == 0), meet(item, row / 2 == 1)];
}

fn by_the_outer_ids(queue: &Queue) -> Result<()> {
    let mut out = queue.zeroed::<[[u32; 2]; 3]>(8 * 64)?;
    in_whole_rows::launch(queue, [8, 64], 5, &mut out)?;
    let expected = (0..out.len()).map(|index| {
        let first = index / 32 * 32;
        [index / 64 < 5, index % 64 >= 32, index / 32 % 3 == 1]
            .map(|takes_part| met(first..first + 32, takes_part))
    });
    assert_elements(&out, expected)?;

    let mut out = queue.zeroed::<[[u32; 2]; 2]>(4 * 8 * 48)?;
    in_pairs_of_rows::launch(queue, [4, 8, 48], &mut out)?;
    let expected = (0..out.len()).map(|index| {
        let (plane, row) = (index / (8 * 48), index / 48 % 8);
        let first = index / 16 * 16 - row % 2 * 48;
        let indices = (first..first + 16).chain(first + 48..first + 64);
        [plane % 3 == 0, row / 2 == 1].map(|takes_part| met(indices.clone(), takes_part))
    });
    assert_elements(&out, expected)
}

#[kernel]
fn with_no_required_size(item: Item, out: &mut [[u32; 2]; 3]) {
    let (index, size) = (item.local_index(), item.sub_group().size());
    *out = [
        meet(item, index >= 64),
        meet(item, index / size % 2 == 1),
        [size as u32; 2],
    ];
}

fn by_the_local_index_at_any_size(queue: &Queue) -> Result<()> {
    for group in [5, 100, 128] {
        let mut out = queue.zeroed::<[[u32; 2]; 3]>(3 * group)?;
        with_no_required_size::launch(queue, NdRange::new(out.len(), group), &mut out)?;
        let size = out.to_vec()?[0][2][0] as usize;
        let expected = (0..out.len()).map(|index| {
            let (local, end) = (index % group, (index / group + 1) * group);
            let first = index - local % size;
            let met = |takes_part| met(first..end.min(first + size), takes_part);
            [
                met(local >= 64),
                met(local / size % 2 == 1),
                [size as u32; 2],
            ]
        });
        assert_elements(&out, expected)?;
    }
    Ok(())
}
