//! HeCBench's `jaccard`: for each edge of a graph, the share of their neighbours that its ends have
//! in common. As there, each entry of the shorter list is sought in the longer by bisection.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
fn jaccard(item: Item, starts: &[u32], sources: &[u32], targets: &[u32], weight: &mut f32) {
    let neighbours =
        |node: u32| &targets[starts[node as usize] as usize..starts[node as usize + 1] as usize];
    let (a, b) = (
        neighbours(sources[item.index()]),
        neighbours(targets[item.index()]),
    );
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let common = short
        .iter()
        .filter(|node| long.binary_search(node).is_ok())
        .count();
    *weight = common as f32 / (a.len() + b.len() - common) as f32;
}

pub const WORKLOAD: Workload = Workload {
    name: "jaccard",
    sizes: Sizes::Large {
        cpu: &[5000, 80_000],
        gpu: &[300_000, 4_800_000],
        tiny: &[131, 2096],
    },
    problem: |dims| {
        let nodes = dims[0] as u32;
        // Each list starts a little off its even share of the edges, which makes the degrees uneven.
        let starts = tabulate(dims[0] + 1, |node| {
            let share = (node * dims[1] / dims[0]) as u32;
            if node % dims[0] == 0 {
                share
            } else {
                share + random(1, node) % 16
            }
        });
        let (mut sources, mut targets) = (Vec::new(), Vec::new());
        for (node, ends) in (0..nodes).zip(starts.windows(2)) {
            // A node's neighbours are near it and in order, so that the lists overlap.
            let degree = ends[1] - ends[0];
            let first = node.saturating_sub(2 * degree).min(nodes - 4 * degree);
            for slot in 0..degree {
                targets.push(first + 4 * slot + random(2, sources.len()) % 4);
                sources.push(node);
            }
        }
        Problem {
            inputs: vec![starts, sources, targets],
            outputs: vec![unwritten(dims[1])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        jaccard::launch(
            queue,
            dims[1],
            &inputs[0],
            &inputs[1],
            &inputs[2],
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [starts, sources, targets] = [0, 1, 2].map(|index| &inputs[index][..]);
        par_items([dims[1]], &mut outputs[0], |item, weight| {
            jaccard(item, starts, sources, targets, weight)
        });
    },
    tolerance: Tolerance::Relative(1e-6),
    streams: None,
};
