//! Checks a function on special and random arguments, against MPFR.

use std::thread;

use aptus::{Accuracy, MathFunction, Queue};

use crate::arguments;
use crate::bounds::ceiling;
use crate::kernels::Evaluate;
use crate::mpfr::Mpfr;
use crate::real::Exact;
use crate::report::{Row, Worst};

const SEED: u64 = 1;

fn truths(mpfr: &Mpfr, function: MathFunction, arguments: &[[f64; 2]]) -> Vec<Exact> {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = arguments.chunks(arguments.len().div_ceil(threads));
        let tasks: Vec<_> = shares
            .map(|share| scope.spawn(|| mpfr.evaluate(function, share)))
            .collect();
        tasks
            .into_iter()
            .flat_map(|task| task.join().expect("MPFR has the function"))
            .collect()
    })
}

/// The worst error at each level, on the special arguments and `count` random ones.
pub fn sample<T: Evaluate>(
    queue: &Queue,
    mpfr: &Mpfr,
    function: MathFunction,
    count: usize,
) -> aptus::Result<Row> {
    let mut arguments = arguments::special::<T>(function);
    arguments.extend(arguments::random::<T>(function, count, SEED));
    let wide: Vec<_> = arguments.iter().map(|pair| pair.map(T::widen)).collect();
    let truths = truths(mpfr, function, &wide);

    let arguments = queue.buffer(&arguments)?;
    let mut results = queue.zeroed::<T>(arguments.len())?;
    let worst = Accuracy::ALL.iter().map(|&level| {
        T::evaluate(function, level, &arguments, &mut results)?;
        let errors = (results.to_vec()?.into_iter().zip(&truths))
            .map(|(result, truth)| truth.error_under(ceiling(function), result));
        let (error, &arguments) = (errors.zip(&wide))
            .max_by(|one, other| one.0.total_cmp(&other.0))
            .expect("there are special arguments");
        Ok(Worst {
            level,
            error,
            arguments,
        })
    });
    Ok(Row::new::<T>(
        function,
        worst.collect::<aptus::Result<_>>()?,
    ))
}
