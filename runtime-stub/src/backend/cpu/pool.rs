//! The threads that share a range of work.
//!
//! Each thread starts on its own contiguous share, so repeated launches find their data in the same
//! core's cache, and then takes parts of the others' shares. The caller works too, and never waits
//! for a thread that has not started: a sleeping or descheduled worker costs only its help.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

/// How long a thread spins before it sleeps. It bridges the gap between launches in a loop.
const SPIN: Duration = Duration::from_micros(200);

/// Vectorised kernels keep each private array once for every lane.
const STACK_BYTES: usize = 64 << 20;

/// No part is more than this fraction of a share, which bounds the wait for uneven work.
const PARTS_PER_SHARE: u64 = 32;

// `Pool::gate` holds the workers inside the job, whether it is open, and a count of jobs.
const INSIDE: u64 = (1 << 16) - 1;
const OPEN: u64 = 1 << 16;
const NEXT_JOB: u64 = 1 << 17;

/// Does a part of the range, and says whether to go on.
type Work<'a> = dyn Fn(Range<u64>) -> bool + Sync + 'a;

/// How to cut a range.
#[derive(Clone, Copy)]
pub(super) struct Split {
    /// The most threads that the work is worth.
    pub(super) threads: usize,
    /// Parts start at multiples of this, from the start of the range.
    pub(super) multiple: u64,
    /// The least part that is worth taking.
    pub(super) least: u64,
}

#[derive(Default)]
#[repr(align(128))]
struct OwnLine<T>(T);

pub(super) struct Pool {
    /// The next unit of each thread's share.
    cursors: Box<[OwnLine<AtomicU64>]>,
    started: Once,
    /// Whether a caller has the workers.
    taken: OwnLine<AtomicBool>,
    gate: OwnLine<Gate>,
    idle_workers: Sleepers,
    waiting_caller: Sleepers,
}

#[derive(Default)]
struct Gate {
    state: AtomicU64,
    /// The caller's `Job`, which lives while the gate is open or a worker is inside.
    job: AtomicPtr<()>,
    /// The threads that the job is for.
    threads: AtomicUsize,
}

struct Job<'a> {
    range: Range<u64>,
    share: u64,
    threads: usize,
    split: Split,
    work: &'a Work<'a>,
    stopped: AtomicBool,
}

impl Pool {
    /// A pool of `threads`, the caller among them. None starts before the first work that needs it.
    pub(super) fn new(threads: usize) -> Self {
        Self {
            cursors: (0..threads).map(|_| OwnLine::default()).collect(),
            started: Once::new(),
            taken: OwnLine::default(),
            gate: OwnLine::default(),
            idle_workers: Sleepers::default(),
            waiting_caller: Sleepers::default(),
        }
    }

    pub(super) fn threads(&self) -> usize {
        self.cursors.len()
    }

    /// Calls `work`, which must not unwind, on disjoint parts that cover `range`, until a call returns false.
    /// It returns how much of the range the calling thread did.
    pub(super) fn run(&'static self, mut range: Range<u64>, split: Split, work: &Work) -> u64 {
        let first = range.start;
        while !range.is_empty() {
            let len = range.end - range.start;
            let threads = split
                .threads
                .min(self.threads())
                .min(len.div_ceil(split.multiple) as usize);
            if threads > 1 && !self.taken.0.swap(true, Acquire) {
                let share = len
                    .div_ceil(threads as u64)
                    .next_multiple_of(split.multiple);
                let alone = range.start - first;
                let own = self.lead(&Job {
                    range,
                    share,
                    threads,
                    split,
                    work,
                    stopped: AtomicBool::new(false),
                });
                self.taken.0.store(false, Release);
                return alone + own;
            }
            // While another caller has the workers, do a part and ask again.
            let part = if threads > 1 {
                split.part(len / PARTS_PER_SHARE).min(len)
            } else {
                len
            };
            range.start += part;
            if !work(range.start - part..range.start) {
                break;
            }
        }
        range.start - first
    }

    fn lead(&'static self, job: &Job) -> u64 {
        let gate = &self.gate.0;
        for (thread, cursor) in self.cursors[..job.threads].iter().enumerate() {
            cursor.0.store(job.share_start(thread), Relaxed);
        }
        gate.job
            .store(ptr::from_ref(job).cast_mut().cast(), Relaxed);
        gate.threads.store(job.threads, Relaxed);
        gate.state.fetch_add(NEXT_JOB | OPEN, SeqCst);
        self.idle_workers.wake();
        self.started.call_once(|| self.spawn(1));

        let own = self.take_parts(job, 0);
        if gate.state.fetch_and(!OPEN, SeqCst) & INSIDE != 0 {
            self.waiting_caller
                .wait_until(|| gate.state.load(SeqCst) & INSIDE == 0);
        }
        own
    }

    /// Each worker starts two more, so the first caller pays for one.
    fn spawn(&'static self, thread: usize) {
        if thread < self.threads() {
            let builder = thread::Builder::new()
                .name(format!("aptus-{thread}"))
                .stack_size(STACK_BYTES);
            // If the system refuses a thread, the others take its share.
            let _ = builder.spawn(move || {
                self.spawn(2 * thread);
                self.spawn(2 * thread + 1);
                self.serve(thread)
            });
        }
    }

    fn serve(&self, thread: usize) -> ! {
        let gate = &self.gate.0;
        let mut seen = 0;
        loop {
            // A job that has closed still counts as news: more are likely, so it is worth spinning.
            self.idle_workers
                .wait_until(|| gate.state.load(SeqCst) / NEXT_JOB != seen);
            let state = gate.state.load(SeqCst);
            seen = state / NEXT_JOB;
            if state & OPEN == 0 || thread >= gate.threads.load(Relaxed) {
                continue;
            }
            if gate.state.fetch_add(1, SeqCst) & OPEN != 0 {
                // SAFETY: the gate was open, and the caller keeps its job until all inside have left.
                let job = unsafe { &*gate.job.load(Relaxed).cast::<Job>() };
                self.take_parts(job, thread);
            }
            if gate.state.fetch_sub(1, SeqCst) & (OPEN | INSIDE) == 1 {
                self.waiting_caller.wake();
            }
        }
    }

    /// Works through this thread's share and then the others', and returns the units done.
    fn take_parts(&self, job: &Job, thread: usize) -> u64 {
        let mut done = 0;
        for owner in (0..job.threads).map(|step| (thread + step) % job.threads) {
            let (cursor, end) = (&self.cursors[owner].0, job.share_start(owner + 1));
            // Parts shrink towards the end of a share, so that all threads finish together.
            let part_end = |start: u64| {
                let wanted = ((end - start) / 4).min(job.share / PARTS_PER_SHARE);
                end.min(start.saturating_add(job.split.part(wanted)))
            };
            while let Ok(start) = cursor.fetch_update(Relaxed, Relaxed, |start| {
                (start < end).then(|| part_end(start))
            }) {
                let part = start..part_end(start);
                done += part.end - part.start;
                if job.stopped.load(Relaxed) || !(job.work)(part) {
                    job.stopped.store(true, Relaxed);
                    return done;
                }
            }
        }
        done
    }
}

impl Split {
    fn part(self, wanted: u64) -> u64 {
        wanted
            .max(self.least)
            .clamp(1, u64::MAX / 2)
            .next_multiple_of(self.multiple)
    }
}

impl Job<'_> {
    fn share_start(&self, thread: usize) -> u64 {
        self.range
            .end
            .min(self.range.start + self.share * thread as u64)
    }
}

/// Threads that wait for a condition: first by spinning, and then asleep.
#[derive(Default)]
struct Sleepers {
    asleep: AtomicUsize,
    lock: Mutex<()>,
    signal: Condvar,
}

impl Sleepers {
    /// `ready` must read with `SeqCst`, and whoever makes it true must then call [`wake`](Self::wake).
    fn wait_until(&self, ready: impl Fn() -> bool) {
        let mut spinning_since = None;
        loop {
            for _ in 0..256 {
                if ready() {
                    return;
                }
                hint::spin_loop();
            }
            if spinning_since.get_or_insert_with(Instant::now).elapsed() > SPIN {
                break;
            }
            // The thread that we wait for may need this core.
            thread::yield_now();
        }
        let mut guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            self.asleep.fetch_add(1, SeqCst);
            if ready() {
                return;
            }
            guard = self
                .signal
                .wait(guard)
                .unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Only the first call after a thread fell asleep costs a system call.
    fn wake(&self) {
        if self.asleep.load(SeqCst) > 0 {
            let guard = self.lock.lock();
            self.asleep.store(0, SeqCst);
            drop(guard);
            self.signal.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::AtomicU8;

    fn pool(threads: usize) -> &'static Pool {
        Box::leak(Box::new(Pool::new(threads)))
    }

    fn assert_covers_once(pool: &'static Pool, range: Range<u64>, split: Split) {
        let visits: Vec<_> = (0..range.end).map(|_| AtomicU8::new(0)).collect();
        let misaligned = AtomicBool::new(false);
        pool.run(range.clone(), split, &|part| {
            misaligned.fetch_or(
                !(part.start - range.start).is_multiple_of(split.multiple),
                Relaxed,
            );
            part.for_each(|unit| _ = visits[unit as usize].fetch_add(1, Relaxed));
            true
        });
        assert!(!misaligned.into_inner());
        for (unit, visits) in (0..).zip(visits) {
            assert_eq!(
                visits.into_inner(),
                u8::from(range.contains(&unit)),
                "unit {unit} of {range:?}"
            );
        }
    }

    #[test]
    fn callers_at_once_each_get_every_unit_once() {
        let pool = pool(5);
        thread::scope(|scope| {
            for multiple in [1, 16, 64] {
                scope.spawn(move || {
                    for len in (0..70).chain([1000, 4097, 30_000]) {
                        let split = Split {
                            threads: len as usize % 7,
                            multiple,
                            least: len % 3 * 20,
                        };
                        assert_covers_once(pool, 3..3 + len, split);
                    }
                });
            }
        });
    }

    #[test]
    fn workers_wake_after_sleeping() {
        let pool = pool(3);
        for _ in 0..3 {
            // No part can end before all three threads hold one.
            let all_here = std::sync::Barrier::new(3);
            let own = pool.run(
                0..3,
                Split {
                    threads: 3,
                    multiple: 1,
                    least: 1,
                },
                &|_| {
                    all_here.wait();
                    true
                },
            );
            assert_eq!(own, 1);
            thread::sleep(SPIN * 20);
        }
    }

    #[test]
    fn a_failed_part_stops_a_vast_range() {
        let calls = AtomicUsize::new(0);
        pool(4).run(
            0..1 << 62,
            Split {
                threads: 4,
                multiple: 64,
                least: 1,
            },
            &|_| {
                calls.fetch_add(1, Relaxed);
                false
            },
        );
        assert!((1..=4).contains(&calls.into_inner()));
    }
}
