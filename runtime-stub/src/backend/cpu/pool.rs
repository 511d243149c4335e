//! The threads that share a range of work.
//!
//! Each thread starts on its own contiguous share, so repeated launches find their data in the same
//! core's cache, and then takes parts of the others' shares. The caller works too, and never waits
//! for a thread that has not started: a sleeping or descheduled worker costs only its help.

use super::sleepers::Sleepers;
use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{ptr, thread};

/// As much as a main thread has, whatever `RUST_MIN_STACK` says. Kernels keep their arrays elsewhere.
const STACK_BYTES: usize = 8 << 20;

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

/// Some units of work, and the time that one thread took for them.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    pub(super) units: u64,
    pub(super) time: Duration,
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
    /// It returns the caller's pace, without the time spent on waking and waiting.
    pub(super) fn run(&'static self, mut range: Range<u64>, split: Split, work: &Work) -> Pace {
        loop {
            let len = range.end - range.start;
            let threads = split
                .threads
                .min(self.threads())
                .min(len.div_ceil(split.multiple) as usize);
            if threads > 1 && !self.taken.0.swap(true, Acquire) {
                let share = len
                    .div_ceil(threads as u64)
                    .next_multiple_of(split.multiple);
                let pace = self.lead(&Job {
                    range,
                    share,
                    threads,
                    split,
                    work,
                    stopped: AtomicBool::new(false),
                });
                self.taken.0.store(false, Release);
                return pace;
            }
            // While another caller has the workers, do a part and ask again.
            let units = if threads > 1 {
                split.part(len / PARTS_PER_SHARE).min(len)
            } else {
                len
            };
            let (start, part) = (Instant::now(), range.start..range.start + units);
            range.start = part.end;
            if units == 0 || !work(part) || range.is_empty() {
                return Pace {
                    units,
                    time: start.elapsed(),
                };
            }
        }
    }

    fn lead(&'static self, job: &Job) -> Pace {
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

        let start = Instant::now();
        let mut pace = Pace::default();
        for owner in 0..job.threads {
            // The pace ends with the last share that had work, so a search for more is not in it.
            if let units @ 1.. = self.take_parts(job, owner) {
                pace = Pace {
                    units: pace.units + units,
                    time: start.elapsed(),
                };
            }
        }
        if gate.state.fetch_and(!OPEN, SeqCst) & INSIDE != 0 {
            self.waiting_caller
                .wait_until(|| gate.state.load(SeqCst) & INSIDE == 0);
        }
        pace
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
                for step in 0..job.threads {
                    self.take_parts(job, (thread + step) % job.threads);
                }
            }
            if gate.state.fetch_sub(1, SeqCst) & (OPEN | INSIDE) == 1 {
                self.waiting_caller.wake();
            }
        }
    }

    /// Works on the share of the thread `owner` until none is left, and returns the units done.
    fn take_parts(&self, job: &Job, owner: usize) -> u64 {
        let (cursor, end) = (&self.cursors[owner].0, job.share_start(owner + 1));
        // Parts shrink towards the end of a share, so that all threads finish together.
        let part_end = |start: u64| {
            let wanted = ((end - start) / 4).min(job.share / PARTS_PER_SHARE);
            end.min(start.saturating_add(job.split.part(wanted)))
        };
        let mut done = 0;
        while !job.stopped.load(Relaxed)
            && let Ok(start) = cursor.fetch_update(Relaxed, Relaxed, |start| {
                (start < end).then(|| part_end(start))
            })
        {
            let part = start..part_end(start);
            done += part.end - part.start;
            if !(job.work)(part) {
                job.stopped.store(true, Relaxed);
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

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::AtomicU8;

    const ONE_EACH: Split = Split {
        threads: 3,
        multiple: 1,
        least: 1,
    };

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
            let pace = pool.run(0..3, ONE_EACH, &|_| {
                all_here.wait();
                true
            });
            assert_eq!(pace.units, 1);
            thread::sleep(crate::backend::cpu::sleepers::SPIN * 20);
        }
    }

    /// A thread that spins is runnable, and one that polls is switched to again and again.
    #[test]
    #[cfg(target_os = "linux")]
    fn idle_workers_sleep() {
        let own_folder = || std::fs::canonicalize("/proc/thread-self").unwrap();
        let (all_here, folders) = (
            std::sync::Barrier::new(3),
            std::sync::Mutex::new(Vec::new()),
        );
        pool(3).run(0..3, ONE_EACH, &|_| {
            all_here.wait();
            folders.lock().unwrap().push(own_folder());
            true
        });
        let mut workers = folders.into_inner().unwrap();
        workers.retain(|folder| *folder != own_folder());
        assert_eq!(workers.len(), 2);

        let activity = || {
            let mut lines = Vec::new();
            for folder in &workers {
                let status = std::fs::read_to_string(folder.join("status")).unwrap();
                let tells = |line: &&str| line.starts_with("State") || line.contains("switches");
                lines.extend(status.lines().filter(tells).map(str::to_owned));
            }
            lines
        };
        let stay_asleep = |_| {
            let before = activity();
            thread::sleep(Duration::from_millis(100));
            let sleepers = before.iter().filter(|line| line.ends_with("(sleeping)"));
            sleepers.count() == workers.len() && activity() == before
        };
        // A busy machine may take any time to let them finish spinning.
        assert!((0..600).any(stay_asleep), "{:?}", activity());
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
