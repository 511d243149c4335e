//! Checks a one-argument `f32` function on every argument, without leaving the device.
//!
//! The truth is the `f64` function at `high`, which is 2^29 times as precise and is itself checked
//! against MPFR.

use aptus::prelude::*;
use aptus::{Accuracy, Backend, MathFunction};

use crate::bounds::ceiling;
use crate::kernels::Evaluate;
use crate::real::Exact;
use crate::report::{Row, Worst};

const ARGUMENTS_PER_JUDGE: usize = 64;

#[kernel]
fn enumerate(item: Item, first: u32, stride: u32, narrow: &mut [f32; 2], wide: &mut [f64; 2]) {
    let x = f32::from_bits(
        (item.index() as u32)
            .wrapping_mul(stride)
            .wrapping_add(first),
    );
    (*narrow, *wide) = ([x, 0.0], [x.into(), 0.0]);
}

/// Keeps in `worst` the greatest error that this work-item has seen, and its argument.
#[kernel]
fn judge(
    item: Item,
    ceiling: f64,
    arguments: &[[f32; 2]],
    results: &[f32],
    truths: &[f64],
    worst: &mut [f64; 2],
) {
    for turn in 0..ARGUMENTS_PER_JUDGE {
        let index = turn * item.count() + item.index();
        let truth = Exact {
            leading: truths[index],
            rest: 0.0,
        };
        let error = truth.error_under(ceiling, results[index]);
        if error > worst[0] {
            *worst = [error, arguments[index][0].into()];
        }
    }
}

/// The worst error at each level, on every `stride`th bit pattern.
pub fn sweep(queue: &Queue, function: MathFunction, stride: u32) -> aptus::Result<Row> {
    let total = (1usize << 32).div_ceil(stride as usize);
    // A batch fits a CPU's cache, or fills a GPU.
    let most = if queue.device().backend() == Backend::Cpu {
        1 << 19
    } else {
        1 << 24
    };
    let judges = total.min(most).div_ceil(ARGUMENTS_PER_JUDGE);
    let batch = judges * ARGUMENTS_PER_JUDGE;

    let (mut narrow, mut results) = (
        queue.zeroed::<[f32; 2]>(batch)?,
        queue.zeroed::<f32>(batch)?,
    );
    let (mut wide, mut truths) = (
        queue.zeroed::<[f64; 2]>(batch)?,
        queue.zeroed::<f64>(batch)?,
    );
    let records = Accuracy::ALL
        .iter()
        .map(|&level| Ok((level, queue.zeroed::<[f64; 2]>(judges)?)));
    let mut records = records.collect::<aptus::Result<Vec<_>>>()?;
    for start in (0..total).step_by(batch) {
        enumerate::launch(
            queue,
            batch,
            start as u32 * stride,
            stride,
            &mut narrow,
            &mut wide,
        )?;
        f64::evaluate(function, Accuracy::High, &wide, &mut truths)?;
        for (level, record) in &mut records {
            f32::evaluate(function, *level, &narrow, &mut results)?;
            judge::launch(
                queue,
                judges,
                ceiling(function),
                &narrow,
                &results,
                &truths,
                record,
            )?;
        }
    }

    let worst = records.into_iter().map(|(level, record)| {
        let [error, argument] = (record.to_vec()?.into_iter())
            .max_by(|one, other| one[0].total_cmp(&other[0]))
            .expect("there is a judge");
        Ok(Worst {
            level,
            error,
            arguments: [argument, 0.0],
        })
    });
    Ok(Row::new::<f32>(
        function,
        worst.collect::<aptus::Result<_>>()?,
    ))
}
