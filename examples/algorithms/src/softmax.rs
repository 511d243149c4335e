//! Turns each row of a matrix into probabilities.

use crate::{Max, Operation, Sum};
use aptus::{Result, prelude::*};
use std::ops::{Div, Sub};

/// The work-items that share a row.
const TEAM: usize = 64;

pub trait Float: Pod + Sub<Output = Self> + Div<Output = Self> {
    fn exp(self) -> Self;
}

impl Float for f32 {
    fn exp(self) -> Self {
        self.exp()
    }
}

impl Float for f64 {
    fn exp(self) -> Self {
        self.exp()
    }
}

/// Each group takes one row of `x`.
#[kernel(instances(<f32>, <f64>))]
#[reqd_work_group_size(TEAM)]
pub fn softmax_rows<T: Float>(item: Item, width: usize, x: &[T], out: Scatter<T>)
where
    Sum: Operation<T>,
    Max: Operation<T>,
{
    let start = item.group_index() * width;
    let row = &x[start..][..width];
    let columns = || (item.local_index()..width).step_by(TEAM);

    // Taking away the peak keeps `exp` from overflowing.
    let peak = columns()
        .map(|col| row[col])
        .fold(Max::IDENTITY, Max::apply);
    let peak = item.group().reduce(peak, Max::apply);
    let mut total = Sum::IDENTITY;
    for col in columns() {
        let weight = (row[col] - peak).exp();
        total = Sum::apply(total, weight);
        // SAFETY: each group has its own row, and each of its work-items its own columns.
        unsafe { out.write(start + col, weight) }
    }
    let total = item.group().reduce(total, Sum::apply);
    for col in columns() {
        // SAFETY: as above.
        unsafe { out.write(start + col, out.read(start + col) / total) }
    }
}

/// The softmax of each run of `width` elements of `x`.
///
/// # Panics
///
/// If `x` is not a whole number of rows.
pub fn softmax<T: Float>(x: &BufferSlice<T>, width: usize) -> Result<Buffer<T>>
where
    Sum: Operation<T>,
    Max: Operation<T>,
    softmax_rows<T>: Kernel,
{
    let (len, rows) = (x.len(), x.len() / width.max(1));
    assert!(
        rows * width == len,
        "{len} elements are not whole rows of {width}"
    );
    let mut out = x.queue().zeroed(len)?;
    softmax_rows::launch::<T>(x.queue(), rows * TEAM, width, x, &mut out)?;
    Ok(out)
}
