//! A work-group leaves together after a panic, whichever barrier comes next.

use aptus::prelude::*;

/// Each step is a place to panic. After some, the next barrier is one of several, or there is none.
#[inline(always)]
fn steps(
    item: Item,
    [rounds, late]: [u32; 2],
    tile: Local<[u32; 64]>,
    mut check: impl FnMut(),
    sum: &mut u32,
) {
    let pass = |value| {
        tile.set(item.local_index(), value);
        item.barrier();
        let next = tile.get((item.local_index() + 1) % 64);
        item.barrier();
        next
    };
    check();
    for _ in 0..rounds {
        *sum = pass(*sum + 1);
        check();
    }
    for _ in 0..rounds {
        check();
        item.barrier();
    }
    check();
    if late == 1 {
        *sum = pass(*sum * 2);
    }
    check();
}

/// The work-item `culprit[0]` panics at its step `culprit[1]`.
fn checker(item: Item, culprit: [u32; 2]) -> impl FnMut() {
    let mut step = 0;
    move || {
        assert!([item.index() as u32, step] != culprit);
        step += 1;
    }
}

#[kernel]
#[reqd_work_group_size(64)]
pub fn branching(
    item: Item,
    plan: [u32; 2],
    culprit: [u32; 2],
    tile: Local<[u32; 64]>,
    sum: &mut u32,
) {
    steps(item, plan, tile, checker(item, culprit), sum);
}

/// Only the first sub-group exchanges, while the others wait at a barrier or have finished.
#[kernel]
#[reqd_work_group_size(64)]
pub fn exchanging(
    item: Item,
    plan: [u32; 2],
    culprit: [u32; 2],
    tile: Local<[u32; 64]>,
    sum: &mut u32,
) {
    let (mut check, lanes) = (checker(item, culprit), item.sub_group());
    let check_and_exchange = || {
        check();
        if lanes.index() == 0 {
            assert!(lanes.shuffle_xor(lanes.lane(), 1) < usize::MAX);
        }
    };
    steps(item, plan, tile, check_and_exchange, sum);
}

#[cfg(test)]
fn panic_at_every_step(
    launch: impl Fn(&Queue, [u32; 2], [u32; 2], &mut Buffer<u32>) -> aptus::Result<()>,
) {
    crate::support::on_each_device(|queue| {
        for plan @ [rounds, late] in [[0, 0], [0, 1], [1, 0], [3, 0], [3, 1]] {
            let steps = 3 + 2 * rounds;
            for (culprit, step) in [0, 77, 191]
                .into_iter()
                .flat_map(|item| (0..=steps).map(move |step| (item, step)))
            {
                let mut sums = queue.buffer(&[1; 192])?;
                let result =
                    launch(queue, plan, [culprit, step], &mut sums).and_then(|()| sums.to_vec());
                let expected = match step < steps {
                    true => Err(ErrorKind::KernelPanicked),
                    false => Ok(vec![(1 + rounds) << late; 192]),
                };
                assert_eq!(
                    result.map_err(|error| error.kind()),
                    expected,
                    "{plan:?}, item {culprit}, step {step}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn a_panic_may_come_before_any_barrier() {
    panic_at_every_step(|queue, plan, culprit, sums| {
        branching::launch(queue, 192, plan, culprit, sums)
    });
}

#[test]
fn a_panic_may_come_while_some_exchange() {
    panic_at_every_step(|queue, plan, culprit, sums| {
        exchanging::launch(queue, 192, plan, culprit, sums)
    });
}
