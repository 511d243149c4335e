//! Checks and times one workload at one size.

use crate::table::Row;
use crate::{Bench, Size};
use aptus::Backend;
use aptus_bench::data::{Problem, Words};
use aptus_bench::workloads::Workload;
use aptus_harness::{Contender, Result, race};

pub fn measure(bench: &Bench, workload: &Workload, size: Size) -> Result<Row> {
    let (queue, name) = (&bench.queue, workload.name);
    let is_gpu = queue.device().backend() == Backend::Cuda;
    let dims = if is_gpu { workload.gpu } else { workload.cpu }[size as usize];
    let extents = dims
        .iter()
        .map(usize::to_string)
        .collect::<Vec<_>>()
        .join(" x ");
    let Problem {
        inputs,
        mut outputs,
    } = (workload.problem)(dims);

    let upload = |arrays: &[Words]| {
        arrays
            .iter()
            .map(|words| queue.buffer(words))
            .collect::<aptus::Result<Vec<_>>>()
    };
    let (own_inputs, mut own_outputs) = (upload(&inputs)?, upload(&outputs)?);
    let vendor = bench.peers.vendor().map(|peer| {
        let arrays: Vec<_> = inputs
            .iter()
            .chain(&outputs)
            .map(|words| peer.buffer(words))
            .collect();
        (peer, arrays)
    });

    (workload.rayon)(dims, &inputs, &mut outputs);
    let check = |who: &str, actual: &[u32], expected: &[u32]| {
        (workload.tolerance.check(actual, expected))
            .map_err(|problem| format!("{name} at {extents} by {who}: {problem}"))
    };
    (workload.launch)(queue, dims, &own_inputs, &mut own_outputs)?;
    for (actual, expected) in own_outputs.iter().zip(&outputs) {
        check("aptus", &actual.to_vec()?, expected)?;
    }
    let mut contenders = vec![repeat(
        is_gpu,
        || {
            Ok((workload.launch)(
                queue,
                dims,
                &own_inputs,
                &mut own_outputs,
            )?)
        },
        || Ok(queue.wait()?),
    )];

    if let Some((peer, arrays)) = &vendor {
        // SAFETY: the peer's kernel of this name works on the same problem.
        let kernel = unsafe { peer.kernel(name, dims, arrays) }?;
        kernel.launch();
        for (actual, expected) in arrays[inputs.len()..].iter().zip(&outputs) {
            check("the peer", &actual.to_vec(), expected)?;
        }
        let launch = move || {
            kernel.launch();
            Ok(())
        };
        let wait = || {
            peer.wait();
            Ok(())
        };
        contenders.push(repeat(is_gpu, launch, wait));
    }
    if bench.peers.rayon {
        contenders.push(Box::new(|repeats| {
            (0..repeats).for_each(|_| (workload.rayon)(dims, &inputs, &mut outputs));
            Ok(())
        }));
    }
    Ok(Row {
        name,
        size: Some(size),
        extents,
        times: if bench.budget.is_zero() {
            Vec::new()
        } else {
            race(&mut contenders, bench.budget)?
        },
        bytes: workload
            .streams
            .map(|bytes| bytes * dims.iter().product::<usize>()),
    })
}

/// A GPU is kept fed, and waited for once. On the CPU, each launch is waited for.
fn repeat<'a>(
    is_gpu: bool,
    mut launch: impl FnMut() -> Result<()> + 'a,
    wait: impl Fn() -> Result<()> + 'a,
) -> Contender<'a> {
    Box::new(move |repeats| {
        for left in (0..repeats).rev() {
            launch()?;
            if !is_gpu || left == 0 {
                wait()?;
            }
        }
        Ok(())
    })
}
