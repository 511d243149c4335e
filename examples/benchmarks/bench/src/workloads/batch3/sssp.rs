//! HeCBench's `sssp`: one round of Bellman and Ford's shortest paths on a sparse graph, with atomic minima.

use crate::workloads::prelude::*;

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Edge {
    to: u32,
    length: u32,
}

#[kernel]
#[inline]
fn sssp(item: Item, starts: &[u32], edges: &[Edge], distances: &[u32], next: &[AtomicU32]) {
    let node = item.index();
    if distances[node] != UNREACHED {
        for edge in starts[node]..starts[node + 1] {
            let Edge { to, length } = edges[edge as usize];
            let through = distances[node] + length;
            if through < distances[to as usize] {
                next[to as usize].fetch_min(through, Relaxed);
            }
        }
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "sssp",
    sizes: Sizes::Large {
        cpu: &[300_000],
        gpu: &[5_000_000],
        tiny: &[1003],
    },
    problem: |dims| {
        let (mut starts, mut edges) = (vec![0], Vec::new());
        for node in 0..dims[0] {
            for _ in 0..1 + random(1, node) % 7 {
                // As on a map of roads, an edge leads to a node nearby.
                let word = random(2, edges.len());
                edges.extend([
                    (node as u32 + word % 4096) % dims[0] as u32,
                    1 + (word >> 25),
                ]);
            }
            starts.push(edges.len() as u32 / 2);
        }
        let distances = tabulate(dims[0], |node| {
            Some(random(3, node) % 1500)
                .filter(|&far| far < 1000)
                .unwrap_or(UNREACHED)
        });
        Problem {
            inputs: vec![starts, edges, distances.clone()],
            outputs: vec![distances],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        sssp::launch(
            queue,
            dims[0],
            &inputs[0],
            &inputs[1].cast(),
            &inputs[2],
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let (edges, next) = (cast_slice(&inputs[1]), atomics(&mut outputs[0]));
        par_range(dims[0], |item| {
            sssp(item, &inputs[0], edges, &inputs[2], next)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
