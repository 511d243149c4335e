//! Much work from many threads loses nothing and leaks nothing.

use crate::heap;
use aptus::{Backend, Result, prelude::*};
use aptus_stress::{add, chain};
use libtest_mimic::Failed;
use std::thread;

const THREADS: u32 = 8;

pub fn from_eight_threads(queue: &Queue) -> Result<(), Failed> {
    // An OpenCL driver for a CPU takes a minute over a million.
    let launches = if queue.device().backend() == Backend::OpenCl {
        40_000
    } else {
        1_000_000
    };
    assert_no_leak(launches / THREADS, |thread, launches| {
        let queue = if thread % 2 == 0 {
            queue.clone()
        } else {
            Queue::new(queue.device())?
        };
        let (mut states, mut expected) = (queue.zeroed(50_000)?, [0; 2]);
        for launch in 0..launches {
            // The long ones are shared among the CPU's threads.
            let (link, is_long) = (launch * THREADS + thread, launch % 500 == 0);
            let len = if is_long { states.len() } else { 33 };
            chain::launch(&queue, len, link, &mut states)?;
            for state in &mut expected[..1 + usize::from(is_long)] {
                chain(Item::new([0], [1]), link, state);
            }
            if is_long {
                queue.wait()?;
            }
        }
        let states = states.to_vec()?;
        assert_eq!(states[..33], [expected[0]; 33]);
        assert!(states[33..].iter().all(|&state| state == expected[1]));
        Ok(())
    })
}

/// All read one buffer, which has to keep track of their queues. Half of the launches panic.
pub fn queues_and_buffers_come_and_go(queue: &Queue) -> Result<(), Failed> {
    let rounds = 250;
    let ones = queue.buffer(&[1; 1000])?;
    let round = |ones: &BufferSlice<u32>| {
        let queue = Queue::new(queue.device())?;
        let mut sums = queue.zeroed(1001)?;
        add::launch(&queue, 1000, ones, &mut sums)?;
        assert_eq!(sums.slice(998..).to_vec()?, [1, 1, 0]);
        let too_long = add::launch(&queue, 1001, ones, &mut sums).and_then(|()| queue.wait());
        assert_eq!(too_long.unwrap_err().kind(), ErrorKind::KernelPanicked);
        Ok(())
    };
    assert_no_leak(rounds, |_, rounds| {
        (0..rounds).try_for_each(|_| round(&ones))
    })
}

/// Runs `work` on each thread, with the thread's number and a count: first a fifth of `count`, to
/// fill pools and caches, and then all of it.
fn assert_no_leak(count: u32, work: impl Fn(u32, u32) -> Result<()> + Sync) -> Result<(), Failed> {
    let work = &work;
    let run = |count| {
        thread::scope(|scope| {
            let threads: Vec<_> = (0..THREADS)
                .map(|thread| scope.spawn(move || work(thread, count)))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap())
        })
    };
    run(count / 5)?;
    let (heap, resident) = (heap::in_use(), resident_bytes());
    run(count)?;
    let grown = heap::in_use().saturating_sub(heap);
    assert!(grown < 8 << 10, "the heap grew by {grown} bytes");
    // This sees what a driver keeps, which is not on Rust's heap.
    if let Some((before, after)) = resident.zip(resident_bytes()) {
        let grown = after.saturating_sub(before);
        assert!(grown < 16 << 20, "the process grew by {grown} bytes");
    }
    Ok(())
}

/// Only Linux tells.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim_end_matches("kB").trim().parse::<usize>().ok()? << 10)
}
