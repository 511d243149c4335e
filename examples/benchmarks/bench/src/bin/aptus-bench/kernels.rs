//! Checks and times one workload at one size.

use crate::table::Row;
use crate::{Bench, Size};
use aptus::Backend;
use aptus_bench::data::{Problem, Words};
use aptus_bench::workloads::{Dims, Sizes, Workload};
use aptus_harness::{Contender, Peer, Result, race};

fn dims(sizes: &Sizes, size: Size, is_gpu: bool) -> Option<Dims> {
    match (sizes, size) {
        (Sizes::Three { cpu, .. }, Size::Tiny) => Some(cpu[Size::Small as usize]),
        (Sizes::Three { cpu, gpu }, _) => Some(if is_gpu { gpu } else { cpu }[size as usize]),
        (Sizes::Large { tiny, .. }, Size::Tiny) => Some(tiny),
        (Sizes::Large { cpu, gpu, .. }, Size::Large) => Some(if is_gpu { gpu } else { cpu }),
        (Sizes::Large { .. }, _) => None,
    }
}

/// `None` if the workload lacks that size.
pub fn measure(
    bench: &Bench,
    vendor: Option<&Peer>,
    workload: &Workload,
    size: Size,
) -> Result<Option<Row>> {
    let (queue, name) = (&bench.queue, workload.name);
    let is_gpu = queue.device().backend() == Backend::Cuda;
    let Some(dims) = dims(&workload.sizes, size, is_gpu) else {
        return Ok(None);
    };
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
    // Each launch shape has outputs of its own, since a kernel may add to them.
    let mut shapes = Vec::new();
    if let Some(peer) = vendor {
        let other = Some(format!("{name}_nd_range")).filter(|other| peer.has_kernel(other));
        for shape in [name.to_owned()].into_iter().chain(other) {
            let arrays = inputs.iter().chain(&outputs);
            let arrays: Vec<_> = arrays.map(|words| peer.buffer(words)).collect();
            shapes.push((peer, shape, arrays));
        }
    }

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

    for (peer, shape, arrays) in &shapes {
        // SAFETY: the peer's kernel of this name works on the same problem.
        let kernel = unsafe { peer.kernel(shape, dims, arrays) }?;
        kernel.launch();
        for (actual, expected) in arrays[inputs.len()..].iter().zip(&outputs) {
            check(&format!("the peer's `{shape}`"), &actual.to_vec(), expected)?;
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
    let mut times = Vec::new();
    if !bench.budget.is_zero() {
        times = race(&mut contenders, bench.budget)?;
        // The vendor's time is that of its better launch shape.
        if shapes.len() == 2 {
            let other = times.remove(2);
            times[1].seconds = times[1].seconds.min(other.seconds);
        }
    }
    Ok(Some(Row {
        name,
        size: Some(size),
        extents,
        times,
        bytes: workload
            .streams
            .map(|bytes| bytes * dims.iter().product::<usize>()),
    }))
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
