//! What a work-item holds across barriers: arrays, advancing indices and pointers.

use crate::{assert_elements, expect_error, random};
use aptus::{Result, prelude::*};

cases! {
    an_array_outlives_barriers,
    an_address_leads_back_to_its_array,
    indices_advance_across_barriers,
    a_chosen_buffer_is_still_that_buffer,
    sub_groups_go_their_own_ways,
    a_barrier_that_only_panics_follow,
}

#[kernel]
fn collect(item: Item<3>, rounds: u32, x: &[u16], shared: Local<[u16]>, out: &mut [u16; 6]) {
    let (me, mut value) = (item.local_index(), x[item.index()]);
    let mut seen = [value; 6];
    for _ in 0..rounds {
        shared.set(me, value);
        item.barrier();
        value = shared.get((me + 1) % item.local_count());
        seen[usize::from(value) % 6] ^= value;
        item.barrier();
    }
    *out = seen;
}

fn an_array_outlives_barriers(queue: &Queue) -> Result<()> {
    // Each group is a run of the launch.
    for local @ [planes, rows, columns] in [[1, 1, 1], [2, 3, 7], [3, 2, 37]] {
        let (group, rounds) = (planes * rows * columns, 9);
        let host = random::<u16>(4 * group);
        let mut out = queue.zeroed::<[u16; 6]>(host.len())?;
        let range = NdRange::new([4 * planes, rows, columns], local);
        collect::launch(queue, range, rounds, &queue.buffer(&host)?, group, &mut out)?;
        let expected = (0..host.len()).map(|i| {
            let mut seen = [host[i]; 6];
            for round in 1..=rounds as usize {
                let value = host[i / group * group + (i + round) % group];
                seen[usize::from(value) % 6] ^= value;
            }
            seen
        });
        assert_elements(&out, expected)?;
    }
    Ok(())
}

#[kernel]
#[reqd_work_group_size(40)]
fn advance(item: Item, x: &[u32], shared: Local<[u32; 40]>, out: &mut u32) {
    let (me, mut sum, mut previous) = (item.local_index(), 0u32, 0);
    let (mut index, mut byte) = (item.index(), (me as u8).wrapping_add(200));
    for step in 1..x.len() / 100 {
        shared.set(me, x[index] ^ x[usize::from(byte)]);
        item.barrier();
        sum = sum.rotate_left(1) ^ shared.get(39 - me) ^ previous as u32;
        (previous, index, byte) = (index, index + step, byte.wrapping_add(7));
        item.barrier();
    }
    *out = sum ^ x[index];
}

fn indices_advance_across_barriers(queue: &Queue) -> Result<()> {
    let x = random::<u32>(1200);
    let mut out = queue.zeroed(120)?;
    advance::launch(queue, 120, &queue.buffer(&x)?, &mut out)?;
    let expected = (0..120).map(|i| {
        let (other, mut sum, mut previous, mut distance) = (39 - i % 40, 0u32, 0, 0);
        for step in 1..12 {
            let byte = (other + 200 + 7 * (step - 1)) % 256;
            sum =
                sum.rotate_left(1) ^ x[i / 40 * 40 + other + distance] ^ x[byte] ^ previous as u32;
            (previous, distance) = (i + distance, distance + step);
        }
        sum ^ x[i + distance]
    });
    assert_elements(&out, expected)
}

/// The first write looks dead to a compiler that forgets where `chosen` points.
#[kernel]
#[reqd_work_group_size(64)]
fn choose(item: Item, turns: u32, front: Local<[u32; 64]>, back: Local<[u32; 64]>, out: &mut u32) {
    let (me, mut chosen, mut other) = (item.local_index(), front, back);
    for _ in 0..turns {
        (chosen, other) = (other, chosen);
        item.barrier();
    }
    item.barrier();
    front.set(me, 1);
    let seen = chosen.get(me);
    front.set(me, 2);
    item.barrier();
    *out = seen * 10 + other.get(63 - me);
}

fn a_chosen_buffer_is_still_that_buffer(queue: &Queue) -> Result<()> {
    for (turns, expected) in [(2, 10), (3, 2)] {
        let mut out = queue.zeroed(128)?;
        choose::launch(queue, 128, turns, &mut out)?;
        assert_elements(&out, [expected; 128])?;
    }
    Ok(())
}

#[kernel]
fn rounds_by_sub_group(item: Item<2>, x: &[u32], out: &mut [u32; 2]) {
    let (sub, mut value) = (item.sub_group(), x[item.index()]);
    for _ in 0..sub.index() % 3 {
        value ^= sub.shuffle_down(value, 1) >> 1;
    }
    item.barrier();
    while sub.any(value % 5 == 0 && value != 0) {
        value /= 2;
    }
    *out = [value, sub.size() as u32];
}

fn sub_groups_go_their_own_ways(queue: &Queue) -> Result<()> {
    for (rows, columns) in [(1, 3), (5, 7), (9, 21)] {
        let mut host = random::<u32>(2 * rows * columns);
        let mut out = queue.zeroed::<[u32; 2]>(host.len())?;
        let range = NdRange::new([2 * rows, columns], [rows, columns]);
        rounds_by_sub_group::launch(queue, range, &queue.buffer(&host)?, &mut out)?;
        let [_, size] = out.to_vec()?[0];
        let groups = host.chunks_mut(rows * columns);
        for (index, sub) in groups.flat_map(|group| group.chunks_mut(size as usize).enumerate()) {
            let len = sub.len();
            for lane in (0..index % 3).flat_map(|_| 0..len) {
                sub[lane] ^= sub[(lane + 1).min(len - 1)] >> 1;
            }
            while sub.iter().any(|&value| value % 5 == 0 && value != 0) {
                sub.iter_mut().for_each(|value| *value /= 2);
            }
        }
        assert_elements(&out, host.into_iter().map(|value| [value, size]))?;
    }
    Ok(())
}

/// Only the optimiser finds that the second assertion always fails.
#[kernel]
#[reqd_work_group_size(64)]
fn doomed(item: Item, x: &[u32]) {
    assert!(x[item.index()] == 0);
    item.barrier();
    assert!(item.local_count() == 32, "the group is too large");
}

fn a_barrier_that_only_panics_follow(queue: &Queue) -> Result<()> {
    let launched = doomed::launch(queue, 64, &queue.zeroed(64)?);
    let ended = launched.and_then(|()| queue.wait());
    let error = expect_error(ended, ErrorKind::KernelPanicked);
    assert!(error.to_string().contains("too large"), "{error}");
    Ok(())
}

/// # Safety
///
/// `bytes` is the size of at most four elements.
#[kernel]
unsafe fn look_back(item: Item, bytes: usize, out: &mut u32) {
    let own: [u32; 8] = std::array::from_fn(|place| (10 * item.index() + place) as u32);
    item.barrier();
    let address = (&raw const own[4 + item.index() % 4]).expose_provenance();
    let earlier = std::ptr::with_exposed_provenance::<u32>(address.wrapping_sub(bytes));
    // SAFETY: it is an element. Unlike a dereference, this has no debug check of the address.
    let [&earlier] = unsafe { std::mem::transmute::<[*const u32; 1], [&u32; 1]>([earlier]) };
    *out = earlier;
}

fn an_address_leads_back_to_its_array(queue: &Queue) -> Result<()> {
    let mut out = queue.zeroed(8)?;
    // SAFETY: that is two elements.
    unsafe { look_back::launch(queue, 8, 8, &mut out) }?;
    assert_elements(&out, (0..8).map(|index| 10 * index + 2 + index % 4))
}
