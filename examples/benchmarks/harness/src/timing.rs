//! Times contenders in turns, so that a machine whose speed drifts treats them alike.

use crate::Result;
use std::fmt;
use std::time::{Duration, Instant};

const ROUNDS: u32 = 9;

/// A sample repeats the work until it lasts this long, so that the clock and the last wait count for little.
const SAMPLE: Duration = Duration::from_millis(2);

/// Lets the threads of the contender before stop spinning.
const REST: Duration = Duration::from_millis(3);

/// Does the work this many times, and returns once all of it is finished.
pub type Contender<'a> = Box<dyn FnMut(u32) -> Result<()> + 'a>;

/// The time for doing some work once.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Time {
    pub seconds: f64,
}

impl fmt::Display for Time {
    /// Shows three significant digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
        let (scale, unit) = units
            .into_iter()
            .find(|unit| self.seconds >= unit.0)
            .unwrap_or((1e-9, "ns"));
        let value = self.seconds / scale;
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        f.pad(&format!("{value:.decimals$} {unit}"))
    }
}

fn sample(contender: &mut Contender, repeats: u32) -> Result<Duration> {
    let start = Instant::now();
    contender(repeats).map(|()| start.elapsed())
}

/// The median time of each contender, which gets about `budget` in all. Each must have run once before.
pub fn race(contenders: &mut [Contender], budget: Duration) -> Result<Vec<Time>> {
    let mut entrants = Vec::new();
    for contender in contenders {
        let mut repeats = 1;
        let mut took = sample(contender, repeats)?;
        while took < SAMPLE {
            repeats *= 2;
            took = sample(contender, repeats)?;
        }
        // One that needs all of its budget for a sample is not worth waiting for in every round.
        let rounds = if took > budget { 1 } else { ROUNDS };
        entrants.push((contender, repeats, rounds, Vec::new()));
    }
    for round in 0..ROUNDS {
        for (contender, repeats, _, samples) in
            entrants.iter_mut().filter(|entrant| round < entrant.2)
        {
            std::thread::sleep(REST);
            let start = Instant::now();
            loop {
                samples.push(sample(contender, *repeats)?);
                if start.elapsed() >= budget / ROUNDS {
                    break;
                }
            }
        }
    }
    let medians = entrants.into_iter().map(|(_, repeats, _, mut samples)| {
        samples.sort();
        Time {
            seconds: samples[samples.len() / 2].as_secs_f64() / f64::from(repeats),
        }
    });
    Ok(medians.collect())
}

/// NaN if there are no ratios.
pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_three_digits() {
        let shown = [1.5, 0.0135, 2.5e-4, 7.64e-8].map(|seconds| Time { seconds }.to_string());
        assert_eq!(shown, ["1.50 s", "13.5 ms", "250 µs", "76.4 ns"]);
    }

    #[test]
    fn a_gain_and_an_equal_loss_cancel() {
        assert!((geometric_mean(&[4.0, 0.25]) - 1.0).abs() < 1e-12);
    }
}
