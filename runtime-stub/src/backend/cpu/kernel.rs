//! Runs a compiled kernel, on as many threads as its work is worth.

use super::pool::{Pace, Pool, Split};
use super::scratch::with_scratch;
use crate::backend::{Kernel, LinkedCode};
use crate::error::{Error, Result};
use aptus_core::abi::{CpuEntry, LaunchShape, RawArg};
use aptus_core::record::{CpuCode, Launch};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

/// The nanoseconds of work that pay for bringing in one more thread.
const WORTH_A_THREAD: f32 = 2500.0;

/// The nanoseconds that reading the clock, and a call with cold caches, add to a short sample.
const CALL_OVERHEAD: f32 = 100.0;

/// A launch of fewer instructions than this is not even worth timing.
const TRIVIAL: u64 = 40_000;

/// Stands in for the result of a [`CpuEntry`] that could not be called.
const NO_SCRATCH: u32 = u32::MAX;

pub(super) struct CpuKernel {
    linked: LinkedCode,
    code: &'static CpuCode,
    entry: CpuEntry,
    /// The nanoseconds that a work-item took in the last launch, as the bits of an `f32`.
    pace: AtomicU32,
}

impl Kernel for CpuKernel {}

impl CpuKernel {
    pub(super) fn new(linked: LinkedCode) -> Self {
        let Launch::Cpu(code) = &linked.code.launch else {
            unreachable!("the CPU prefers only its own code")
        };
        // SAFETY: for CPU code the build helper links the address of a `CpuEntry`.
        let entry = unsafe { std::mem::transmute::<*const u8, CpuEntry>(linked.bytes.start) };
        // With loops and no history, a launch may be of any length, so the first gets every thread.
        let guess = code.cost.map_or(f32::INFINITY, |cost| {
            cost as f32 / code.lanes.clamp(1, 16) as f32
        });
        Self {
            linked,
            code,
            entry,
            pace: AtomicU32::new(guess.to_bits()),
        }
    }

    /// # Safety
    ///
    /// The shape and the arguments have passed the checks of a launch.
    pub(super) unsafe fn run(
        &self,
        pool: &'static Pool,
        shape: &LaunchShape,
        args: &[RawArg],
    ) -> Result<()> {
        let items: u64 = shape.global.iter().product();
        let (unit_items, multiple) = match self.linked.variant.uses_work_group {
            true => (shape.local.iter().product(), 1),
            false => (1, u64::from(self.code.lanes.max(1))),
        };
        let units = items / unit_items;
        let scratch = (shape.local_memory + self.code.scratch) as usize;

        let outcome = AtomicU32::new(0);
        let work = |part: Range<u64>| {
            // SAFETY: the caller vouches for the launch, parts are disjoint, and the scratch memory is this thread's.
            let code = with_scratch(scratch, |scratch| unsafe {
                (self.entry)(shape, args.as_ptr(), part.start, part.end, scratch)
            });
            let code = code.unwrap_or(NO_SCRATCH);
            if code != 0 {
                outcome.store(code, Relaxed);
            }
            code == 0
        };

        let is_trivial = self
            .code
            .cost
            .is_some_and(|cost| items.saturating_mul(cost.into()) < TRIVIAL);
        if is_trivial || units <= multiple || pool.threads() == 1 {
            work(0..units);
        } else {
            self.share(pool, units, unit_items as f32, multiple, &work);
        }
        match outcome.into_inner() {
            0 => Ok(()),
            NO_SCRATCH => Err(Error::out_of_memory("the host", scratch as u128)),
            site => Err(self.linked.panicked(site - 1)),
        }
    }

    /// Runs `work` on as many threads as the last launch suggests, and notes the pace for the next.
    fn share(
        &self,
        pool: &'static Pool,
        units: u64,
        unit_items: f32,
        multiple: u64,
        work: &(impl Fn(Range<u64>) -> bool + Sync),
    ) {
        let mut pace = f32::from_bits(self.pace.load(Relaxed)) * unit_items;
        let threads = |units: u64, pace: f32| (units as f32 * pace / WORTH_A_THREAD) as usize;

        // The arguments decide how long loops run, so a launch that looks short proves it on a sample.
        let mut sampled = 0;
        if self.code.cost.is_none() && threads(units, pace) < pool.threads() {
            sampled = (units / (16 * pool.threads() as u64))
                .max(1)
                .next_multiple_of(multiple);
            let start = Instant::now();
            if !work(0..sampled) {
                return;
            }
            pace = pace.max((start.elapsed().as_nanos() as f32 - CALL_OVERHEAD) / sampled as f32);
        }
        let split = Split {
            threads: threads(units - sampled, pace),
            multiple,
            least: (WORTH_A_THREAD / 2.0 / pace) as u64,
        };
        if let Pace {
            units: units @ 1..,
            time,
        } = pool.run(sampled..units, split, work)
        {
            let pace = time.as_nanos() as f32 / units as f32 / unit_items;
            self.pace.store(pace.to_bits(), Relaxed);
        }
    }
}
