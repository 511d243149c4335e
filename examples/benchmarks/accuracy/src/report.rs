//! The worst errors of a function, beside its bounds.

use std::fmt;

use aptus::{Accuracy, MathFunction};

use crate::bounds::bound;
use crate::real::Real;

/// The greatest error at one level, and where it is.
#[derive(Clone, Copy, Debug)]
pub struct Worst {
    pub level: Accuracy,
    pub error: f64,
    pub arguments: [f64; 2],
}

/// A row of a Markdown table, with a column for each level.
pub struct Row {
    function: MathFunction,
    bits: u32,
    cells: Vec<(Worst, f64)>,
}

impl Row {
    pub fn new<T: Real>(function: MathFunction, worst: Vec<Worst>) -> Self {
        let cells = worst
            .into_iter()
            .map(|worst| (worst, bound::<T>(function, worst.level)));
        Self {
            function,
            bits: T::BITS,
            cells: cells.collect(),
        }
    }

    pub fn heading(title: &str) -> String {
        let levels: String = Accuracy::ALL
            .iter()
            .map(|level| format!(" {level} |"))
            .collect();
        format!(
            "| {title} |{levels}\n|---|{}",
            "--:|".repeat(Accuracy::ALL.len())
        )
    }

    /// Describes each bound that does not hold.
    pub fn faults(&self) -> impl Iterator<Item = String> {
        let over = self
            .cells
            .iter()
            .filter(|(worst, bound)| worst.error > *bound);
        over.map(|(Worst { level, error, arguments }, bound)| {
            format!(
                "f{} {}{arguments:?} at {level} is off by {error} ULP, and the bound is {bound}",
                self.bits, self.function
            )
        })
    }
}

impl fmt::Display for Row {
    /// Rounds errors up, so that a figure is never flattering.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "| {} |", self.function)?;
        self.cells
            .iter()
            .try_for_each(|(worst, _)| match worst.error {
                error @ ..100.0 => write!(f, " {:.2} |", (error * 100.0).ceil() / 100.0),
                error => write!(f, " {} |", error.ceil()),
            })
    }
}
