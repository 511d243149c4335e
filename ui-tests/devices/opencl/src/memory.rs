//! Pointers, which SPIR-V keeps in separate address spaces, and values of every size.

use aptus::prelude::*;

static NAMES: [&str; 4] = ["", "one", "three", "seventeen"];

struct Node {
    value: u64,
    next: Option<&'static Node>,
}

static FIRST: Node = Node {
    value: 3,
    next: Some(&SECOND),
};
static SECOND: Node = Node {
    value: 5,
    next: Some(&FIRST),
};

/// More words than one row of a table holds.
static SQUARES: [u32; 9000] = {
    let (mut squares, mut index) = ([0; 9000], 0);
    while index < squares.len() {
        squares[index] = (index * index) as u32;
        index += 1;
    }
    squares
};

crate::same_as_host! {
    fn constants_and_their_addresses([a, b, c, _]) -> [u64; 3] {
        let nodes = std::iter::successors(Some(&FIRST), |node| node.next);
        [
            NAMES[a as usize % 4].bytes().map(u64::from).sum(),
            nodes.take(b as usize % 7).map(|node| node.value).sum(),
            SQUARES[c as usize % SQUARES.len()].into(),
        ]
    }

    fn one_of_two_arrays([a, b, c, _]) -> [u64; 2] {
        let (mut even, mut odd) = ([1u32; 8], [2u32; 8]);
        let chosen = if a & 1 == 0 { &mut even } else { &mut odd };
        chosen[b as usize % 8] = 9;
        [even[c as usize % 8].into(), odd[c as usize % 8].into()]
    }

    fn a_walk_through_an_array([a, b, c, d]) -> [u64; 1] {
        let mut digits: [u32; 16] = std::array::from_fn(|at| (a >> (4 * at)) as u32 & 15);
        let mut ahead = digits[..b as usize % 16].iter_mut();
        if let Some(digit) = ahead.find(|digit| **digit > c as u32 % 16) {
            *digit = 99;
        }
        [digits[d as usize % 16].into()]
    }
}

/// One pointer leads to private, constant or global memory, and is itself kept in memory.
#[kernel]
pub fn anywhere(item: Item, global: &[u32], out: &mut u32) {
    let index = item.index();
    let private = [index as u32, 1, 2];
    let places: [&[u32]; 4] = [&private, &SQUARES[2..5], global, &[]];
    *out = places[index % 4].iter().sum();
}

#[test]
fn a_pointer_may_lead_to_any_memory() {
    crate::support::on_each_device(|queue| {
        let mut out = queue.zeroed(6)?;
        anywhere::launch(queue, 6, &queue.buffer(&[1, 10, 100])?.slice(1..), &mut out)?;
        assert_eq!(out.to_vec()?, [3, 29, 110, 0, 7, 29]);
        Ok(())
    });
}

#[kernel]
pub fn values(item: Item, short: [u8; 11], long: [u16; 1001], out: &mut u32) {
    *out = u32::from(short[item.index() % 11]) << 16 | u32::from(long[item.index()]);
}

#[test]
fn each_launch_has_its_own_values() {
    crate::support::on_each_device(|queue| {
        let mut out = queue.zeroed(3 * 1001)?;
        let value = |round, index: usize| 7 * round + index;
        for round in 0..3 {
            let short = std::array::from_fn(|index| value(round, index) as u8);
            let long = std::array::from_fn(|index| value(round, index) as u16);
            values::launch(queue, 1001, short, long, &mut out.slice_mut(round * 1001..))?;
        }
        let expected = (0..3).flat_map(|round| {
            (0..1001).map(move |index| value(round, index % 11) << 16 | value(round, index))
        });
        assert!(
            out.to_vec()?
                .into_iter()
                .eq(expected.map(|value| value as u32))
        );
        Ok(())
    });
}

/// A driver gives a new buffer the handle of one that is gone, which must still count as a new argument.
#[test]
fn a_new_buffer_is_never_taken_for_the_last() {
    crate::support::on_each_device(|queue| {
        for round in 0..20 {
            let mut out = queue.zeroed(3)?;
            anywhere::launch(queue, 3, &queue.buffer(&[round])?, &mut out)?;
            assert_eq!(out.to_vec()?[2], round);
        }
        Ok(())
    });
}

#[kernel]
pub fn updates(item: Item, words: &[AtomicU32], sums: &[AtomicF32], shared: Local<[AtomicF32; 1]>) {
    words[0].fetch_nand(u32::MAX, std::sync::atomic::Ordering::SeqCst);
    shared[0].fetch_add(0.5, Relaxed);
    item.barrier();
    if item.local_index() == 0 {
        sums[0].fetch_add(shared[0].load(Relaxed), Relaxed);
    }
}

#[test]
fn updates_that_are_loops_lose_nothing() {
    crate::support::on_each_device(|queue| {
        let (mut words, mut sums) = (queue.buffer(&[5])?, queue.zeroed(1)?);
        updates::launch(queue, NdRange::new(63 * 101, 63), &mut words, &mut sums)?;
        assert_eq!(
            (words.to_vec()?[0], sums.to_vec()?[0]),
            (!5, 63.0 * 101.0 / 2.0)
        );
        Ok(())
    });
}
