//! Chooses between the two forms of a kernel by timing them on neighbouring slices of one launch.
//!
//! The forms give the same results, so the slices are real work, and a race costs only what the slower form loses on its
//! half of them. Neighbours tend to have similar data, which two launches need not have. Which form is faster depends on
//! the arguments, so the race is run again once the kernel has worked far longer than the last one took.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::{Duration, Instant};

/// A shorter slice would measure the clock and the call more than the work.
const SHORTEST_SLICE: Duration = Duration::from_micros(4);
/// Slices grow to this if the launch is long enough, since a form may need a while to get its prefetches going.
const FULL_SLICE: Duration = Duration::from_micros(64);
/// No heat counts for more than this, as a natural logarithm of the ratio of times, in case a thread was descheduled.
const MOST_LEAD_PER_HEAT: f32 = 0.7;
/// A race ends at this lead, or after this many heats.
const DECISIVE_LEAD: f32 = 2.0;
const MOST_HEATS: u32 = 12;
/// The time between races, over the time of one.
const REST: u32 = 100;

pub(super) struct Race {
    /// Whether the second form won the last race.
    second_leads: AtomicBool,
    /// The nanoseconds of work until the next race.
    rest: AtomicI64,
}

impl Race {
    /// The first form is the favourite.
    pub(super) fn new() -> Self {
        Self {
            second_leads: AtomicBool::new(false),
            rest: AtomicI64::new(0),
        }
    }

    /// The index of the form to use.
    #[inline]
    pub(super) fn winner(&self) -> usize {
        self.second_leads.load(Relaxed).into()
    }

    /// Notes that the winner has worked for so many nanoseconds, and says whether it is time for another race.
    pub(super) fn is_due_after(&self, nanoseconds: f32) -> bool {
        let rest = self.rest.load(Relaxed).saturating_sub(nanoseconds as i64);
        self.rest.store(rest, Relaxed);
        rest <= 0
    }

    /// Runs the forms in turn on slices from the start of `units`, whose lengths are multiples of `multiple`.
    ///
    /// `time` runs a form on a slice, and gives `None` if the launch must stop. Otherwise this returns the first unit
    /// that is left.
    pub(super) fn run(
        &self,
        units: Range<u64>,
        multiple: u64,
        mut time: impl FnMut(usize, Range<u64>) -> Option<Duration>,
    ) -> Option<u64> {
        let (mut next, mut slice, mut total) = (units.start, multiple, Duration::ZERO);
        let (mut lead, mut heats) = (0.0f32, 0);
        while heats < MOST_HEATS && lead.abs() < DECISIVE_LEAD && (units.end - next) / 2 >= slice {
            let mut times = [Duration::ZERO; 2];
            // Whichever runs second may find its data in the cache, so they take turns at that.
            for form in [heats as usize % 2, 1 - heats as usize % 2] {
                times[form] = time(form, next..next + slice)?;
                next += slice;
            }
            // The first slices also bring the code into the cache, which only long ones can ignore.
            let is_warm = !total.is_zero() || times[0].min(times[1]) > FULL_SLICE;
            total += times[0] + times[1];
            let shorter = times[0].min(times[1]);
            if is_warm && shorter >= SHORTEST_SLICE {
                let ratio = times[0].div_duration_f32(times[1]);
                lead += ratio.ln().clamp(-MOST_LEAD_PER_HEAT, MOST_LEAD_PER_HEAT);
                heats += 1;
            }
            if shorter < SHORTEST_SLICE
                || times[0].max(times[1]) < FULL_SLICE && (units.end - next) / 8 >= slice
            {
                // What shorter slices showed counts for less.
                (slice, lead) = (2 * slice, lead / 2.0);
            }
        }
        if heats > 0 {
            self.second_leads.store(lead > 0.0, Relaxed);
        }
        let rest = total.saturating_mul(REST).as_nanos();
        self.rest
            .store(rest.try_into().unwrap_or(i64::MAX), Relaxed);
        Some(next)
    }
}

/// The time of `work`, unless it returns false.
pub(super) fn timed(work: impl FnOnce() -> bool) -> Option<Duration> {
    let start = Instant::now();
    work().then(|| start.elapsed())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Races forms that take so many nanoseconds for a unit, and returns the winner and the units that were run.
    fn winner(paces: [u64; 2], units: u64, mut delay: impl FnMut() -> u64) -> (usize, u64) {
        let (race, mut covered) = (Race::new(), 0);
        let left = race.run(0..units, 16, |form, slice| {
            assert_eq!((slice.start, slice.end % 16), (covered, 0));
            covered = slice.end;
            Some(Duration::from_nanos(
                paces[form] * (slice.end - slice.start) + delay(),
            ))
        });
        assert!(left == Some(covered) && covered <= units);
        (race.winner(), covered)
    }

    #[test]
    fn the_faster_form_wins_on_a_small_part_of_a_launch() {
        for (paces, faster) in [([10, 12], 0), ([12, 10], 1), ([1000, 1], 1)] {
            let (winner, units) = winner(paces, 1 << 24, || 0);
            assert_eq!(winner, faster);
            assert!(units < 1 << 18, "{units}");
        }
    }

    #[test]
    fn one_interruption_does_not_decide_a_race() {
        let mut slices = 0;
        let interruption = || {
            slices += 1;
            if slices == 4 { 10_000_000 } else { 0 }
        };
        assert_eq!(winner([600, 400], 1 << 20, interruption).0, 1);
    }

    #[test]
    fn a_launch_that_is_too_short_to_tell_keeps_the_favourite() {
        assert_eq!(winner([12, 10], 100, || 0).0, 0);
    }

    #[test]
    fn a_race_is_due_at_first_and_then_only_after_a_long_rest() {
        let race = Race::new();
        assert!(race.is_due_after(0.0));
        race.run(0..32, 16, |_, _| Some(Duration::from_micros(5)));
        assert!(!race.is_due_after(900_000.0));
        assert!(race.is_due_after(100_000.0));
    }

    #[test]
    fn a_panic_ends_a_race() {
        assert_eq!(Race::new().run(0..1 << 20, 16, |_, _| None), None);
    }
}
