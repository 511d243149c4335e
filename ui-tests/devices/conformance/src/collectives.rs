//! Shuffles, votes, reductions and scans, in full and partial sub-groups.

use crate::{assert_elements, expect_error, random};
use aptus::{Missing, Result, prelude::*};

cases! {
    sub_groups_of_each_size,
    group_reductions_and_scans,
    an_op_gets_only_neighbouring_runs,
    a_float_sum_has_one_order,
    a_loop_of_barriers_ends_by_vote,
}

/// Composes the maps `x -> a * x + b`, packed in halves. It is associative and not commutative.
fn compose(first: u64, then: u64) -> u64 {
    let [a, b, c, d] = [first >> 32, first, then >> 32, then].map(|half| half as u32);
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(b.wrapping_mul(c).wrapping_add(d))
}

const START: u64 = 3 << 32 | 5;

/// Maps that lose nothing, so that every work-item's value shows in the result.
fn maps(len: usize) -> Vec<u64> {
    random::<u64>(len)
        .into_iter()
        .map(|map| map | 1 << 32)
        .collect()
}

/// The reduction, the inclusive scan and the exclusive scan at `index`.
fn combined(values: &[u64], index: usize) -> [u64; 3] {
    let all = |values: &[u64]| values.iter().copied().reduce(compose).unwrap();
    [
        all(values),
        all(&values[..=index]),
        values[..index].iter().copied().fold(START, compose),
    ]
}

#[kernel(instances(<8>, <32>, <64>))]
#[reqd_sub_group_size(SIZE)]
fn exchange<const SIZE: usize>(item: Item, x: &[u64], out: &mut [u64; 10]) {
    let (sub, x) = (item.sub_group(), x[item.index()]);
    *out = [
        sub.reduce(x, compose),
        sub.inclusive_scan(x, compose),
        sub.exclusive_scan(x, START, compose),
        sub.broadcast(x, 0),
        sub.shuffle(x as u8, (x >> 8) as usize % sub.lanes()).into(),
        sub.shuffle_up([x as u32, 0, (x >> 32) as u32], 1)[2].into(),
        sub.shuffle_down(x, 2),
        sub.ballot(x % 2 == 1),
        u64::from(sub.any(x % 16 == 0)) * 2 + u64::from(sub.all(x % 16 != 1)),
        u64::from_le_bytes(
            [
                sub.size(),
                sub.lanes(),
                sub.lane(),
                sub.index(),
                sub.count(),
                0,
                0,
                0,
            ]
            .map(|n| n as u8),
        ),
    ];
}

fn sub_groups_of<const SIZE: usize>(queue: &Queue) -> Result<()>
where
    exchange<SIZE>: Kernel,
{
    for group in [1, 5, 64, 100, 192] {
        let host = maps(3 * group);
        let mut out = queue.zeroed::<[u64; 10]>(host.len())?;
        let launched = exchange::launch::<SIZE>(
            queue,
            NdRange::new(host.len(), group),
            &queue.buffer(&host)?,
            &mut out,
        );
        if !queue.device().sub_group_sizes().contains(&(SIZE as u32)) {
            let error = expect_error(launched, ErrorKind::KernelNotSupported);
            assert!(
                matches!(error.refusal().unwrap().missing[0].value, Missing::SubGroupSize { size, .. } if size == SIZE as u32)
            );
            return Ok(());
        }
        launched?;
        let subs = host
            .chunks(group)
            .flat_map(|group| group.chunks(SIZE).enumerate());
        let expected = subs.flat_map(|(index, sub)| {
            sub.iter().enumerate().map(move |(lane, &x)| {
                let [total, inclusive, exclusive] = combined(sub, lane);
                [
                    total,
                    inclusive,
                    exclusive,
                    sub[0],
                    sub[(x >> 8) as usize % sub.len()] & 0xff,
                    sub[lane.saturating_sub(1)] >> 32,
                    *sub.get(lane + 2).unwrap_or(&x),
                    sub.iter().rev().fold(0, |bits, x| bits << 1 | (x % 2)),
                    u64::from(sub.iter().any(|x| x % 16 == 0)) * 2
                        + u64::from(sub.iter().all(|x| x % 16 != 1)),
                    u64::from_le_bytes(
                        [SIZE, sub.len(), lane, index, group.div_ceil(SIZE), 0, 0, 0]
                            .map(|n| n as u8),
                    ),
                ]
            })
        });
        assert_elements(&out, expected)?;
    }
    Ok(())
}

fn sub_groups_of_each_size(queue: &Queue) -> Result<()> {
    sub_groups_of::<8>(queue)?;
    sub_groups_of::<32>(queue)?;
    sub_groups_of::<64>(queue)
}

#[kernel]
fn across_group(item: Item, x: &[u64], out: &mut [u64; 4]) {
    let (group, x) = (item.group(), x[item.index()]);
    *out = [
        group.reduce(x, compose),
        group.inclusive_scan(x, compose),
        group.exclusive_scan(x, START, compose),
        group.broadcast(x, item.local_count() / 2),
    ];
}

fn group_reductions_and_scans(queue: &Queue) -> Result<()> {
    for group in [1, 3, 32, 33, 250, 1000] {
        let host = maps(3 * group);
        let mut out = queue.zeroed::<[u64; 4]>(host.len())?;
        across_group::launch(
            queue,
            NdRange::new(host.len(), group),
            &queue.buffer(&host)?,
            &mut out,
        )?;
        let expected = host.chunks(group).flat_map(|values| {
            (0..group).map(move |index| {
                let [total, inclusive, exclusive] = combined(values, index);
                [total, inclusive, exclusive, values[group / 2]]
            })
        });
        assert_elements(&out, expected)?;
    }
    Ok(())
}

/// The work-items from the first index up to the second.
type Run = [u32; 2];

fn join(left: Run, right: Run) -> Run {
    assert!(left[0] < left[1] && left[1] == right[0] && right[0] < right[1]);
    [left[0], right[1]]
}

/// Joins runs as a reduction of `all` must: the left one is a whole, aligned subtree.
fn join_in_pairs(all: Run) -> impl Fn(Run, Run) -> Run {
    move |left, right| {
        let len = left[1] - left[0];
        assert!(len.is_power_of_two() && (left[0] - all[0]) & (2 * len - 1) == 0);
        assert!(right[1] == all[1].min(left[1] + len));
        join(left, right)
    }
}

/// Joins runs as an exclusive scan of `all` must, without the last work-item.
fn join_before_last(all: Run) -> impl Fn(Run, Run) -> Run {
    move |left, right| {
        assert!(right[1] < all[1]);
        join(left, right)
    }
}

/// Runs start at 1, which leaves room for the start of an exclusive scan, and shows up zeros.
#[kernel]
fn runs(item: Item, out: &mut [Run; 7]) {
    let (group, sub, me) = (item.group(), item.sub_group(), item.index() as u32 + 1);
    let around = |place: usize, len: usize| [me - place as u32, me + (len - place) as u32];
    let of_group = around(item.local_index(), item.local_count());
    let of_sub = around(sub.lane(), sub.lanes());
    let (mine, before) = ([me, me + 1], |all: Run| [all[0] - 1, all[0]]);
    *out = [
        group.reduce(mine, join_in_pairs(of_group)),
        group.inclusive_scan(mine, join),
        group.exclusive_scan(mine, before(of_group), join_before_last(of_group)),
        sub.reduce(mine, join_in_pairs(of_sub)),
        sub.inclusive_scan(mine, join),
        sub.exclusive_scan(mine, before(of_sub), join_before_last(of_sub)),
        of_sub,
    ];
}

fn an_op_gets_only_neighbouring_runs(queue: &Queue) -> Result<()> {
    for group in [1, 2, 3, 14, 16, 29, 32, 33, 96, 250, 256] {
        let mut out = queue.zeroed::<[Run; 7]>(2 * group)?;
        runs::launch(queue, NdRange::new(out.len(), group), &mut out)?;
        for (index, results) in out.to_vec()?.into_iter().enumerate() {
            let (me, first) = (index as u32 + 1, (index / group * group) as u32 + 1);
            let expected = |all: Run| [all, [all[0], me + 1], [all[0] - 1, me]];
            assert_eq!(results[..3], expected([first, first + group as u32]));
            assert_eq!(results[3..6], expected(results[6]));
        }
    }
    Ok(())
}

#[kernel]
#[reqd_work_group_size(300)]
fn group_sum(item: Item, x: &mut f32, sums: PerGroup<f32>) {
    *x = item.group().reduce(*x, |a, b| a + b);
    sums.set(item, *x + item.local_index() as f32);
}

fn a_float_sum_has_one_order(queue: &Queue) -> Result<()> {
    fn pairwise(values: &[f32]) -> f32 {
        match values.split_at(values.len().next_power_of_two() / 2) {
            ([], only) => only[0],
            (left, right) => pairwise(left) + pairwise(right),
        }
    }
    let host: Vec<_> = random::<i32>(900)
        .into_iter()
        .map(|x| x as f32 / 7.0)
        .collect();
    let mut x = queue.buffer(&host)?;
    let mut sums = queue.zeroed(4)?;
    group_sum::launch(queue, 900, &mut x, &mut sums)?;
    assert_elements(&sums, host.chunks(300).map(pairwise).chain([0.0]))?;
    assert_elements(
        &x,
        host.chunks(300).flat_map(|group| [pairwise(group); 300]),
    )
}

#[kernel]
fn halve_until_zero(item: Item, x: &mut u32) {
    let mut rounds = 0;
    while item.group().any(*x != 0) {
        *x /= 2;
        rounds += 1;
    }
    *x = rounds;
}

fn a_loop_of_barriers_ends_by_vote(queue: &Queue) -> Result<()> {
    let host: Vec<u32> = (0..480).map(|i| i * i).collect();
    let mut x = queue.buffer(&host)?;
    halve_until_zero::launch(queue, NdRange::new(480, 48), &mut x)?;
    assert_elements(
        &x,
        host.chunks(48)
            .flat_map(|group| [group[47].ilog2() + 1; 48]),
    )
}
