//! Checks and times each spelling on the best device. Arguments choose algorithms by name.

use aptus::prelude::*;
use aptus_harness::{Contender, Result, Time, race};
use aptus_spellings::{ALL, Algorithm};
use std::time::Duration;

const BUDGET: Duration = Duration::from_millis(30);

/// A GPU needs this many times the work of a CPU before the kernel outweighs its launch.
const GPU_SCALE: usize = 64;

fn main() -> Result<()> {
    let names = Vec::from_iter(std::env::args().skip(1));
    let known = Vec::from_iter(ALL.iter().map(|algorithm| algorithm.name));
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        let known = known.join(", ");
        return Err(format!("there is no algorithm `{name}`; the names are {known}").into());
    }
    let queue = Queue::new(&Device::best()?)?;
    println!("{}", queue.device().name());
    for algorithm in ALL {
        if names.is_empty() || names.iter().any(|name| name == algorithm.name) {
            print_times(algorithm, &measure(&queue, algorithm)?);
        }
    }
    Ok(())
}

fn measure(queue: &Queue, algorithm: &Algorithm) -> Result<Vec<Time>> {
    let size = match queue.device().backend() {
        aptus::Backend::Cuda => algorithm.size * GPU_SCALE,
        _ => algorithm.size,
    };
    let data = algorithm.make_inputs(size);
    let inputs = &[queue.buffer(&data[0])?, queue.buffer(&data[1])?];
    // All write to one buffer, since where a buffer lies in memory can change the time.
    let results = &std::cell::RefCell::new(queue.zeroed(size * algorithm.result_words)?);
    let mut contenders = Vec::<Contender>::new();
    for spelling in algorithm.spellings {
        let run = move |repeats| {
            for _ in 0..repeats {
                (spelling.launch)(queue, size, inputs, &mut results.borrow_mut())?;
            }
            Ok(queue.wait()?)
        };
        results.borrow_mut().fill_zero()?;
        run(1)?;
        if !algorithm.is_right(&data, &results.borrow().to_vec()?) {
            return Err(format!("`{}` of `{}` is wrong", spelling.name, algorithm.name).into());
        }
        contenders.push(Box::new(run));
    }
    race(&mut contenders, BUDGET)
}

fn print_times(algorithm: &Algorithm, times: &[Time]) {
    let seconds = || times.iter().map(|time| time.seconds);
    let least = seconds().fold(f64::MAX, f64::min);
    let spread = seconds().fold(0.0, f64::max) / least;
    println!("\n{:<32}{spread:>6.2}x", algorithm.name);
    for (spelling, time) in algorithm.spellings.iter().zip(times) {
        println!(
            "  {:<20}{time:>10}{:>6.2}x",
            spelling.name,
            time.seconds / least
        );
    }
}
