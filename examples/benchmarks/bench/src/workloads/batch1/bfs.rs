//! Rodinia's `bfs`: each node of the frontier marks those of its neighbours that are not yet visited.

use crate::workloads::prelude::*;

const UNVISITED: u32 = u32::MAX;
const LEVEL: u32 = 3;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Node {
    first_edge: u32,
    degree: u32,
}

#[kernel]
#[inline]
fn bfs(item: Item, level: u32, nodes: &[Node], edges: &[u32], levels: &[u32], next: &[AtomicU32]) {
    if levels[item.index()] != level {
        return;
    }
    let node = nodes[item.index()];
    for &neighbour in &edges[node.first_edge as usize..][..node.degree as usize] {
        if levels[neighbour as usize] == UNVISITED {
            next[neighbour as usize].store(level + 1, Relaxed);
        }
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "bfs",
    sizes: Sizes::Large {
        cpu: &[1_000_000],
        gpu: &[8_000_000],
        tiny: &[1003],
    },
    problem: |dims| {
        let (mut nodes, mut edges) = (Vec::new(), 0);
        for node in 0..dims[0] {
            let degree = 2 + random(1, node) % 9;
            nodes.extend([edges, degree]);
            edges += degree;
        }
        let levels = tabulate(dims[0], |node| {
            [LEVEL - 1, LEVEL, UNVISITED, UNVISITED][random(3, node) as usize % 4]
        });
        Problem {
            inputs: vec![
                nodes,
                tabulate(edges as usize, |edge| random(2, edge) % dims[0] as u32),
                levels.clone(),
            ],
            outputs: vec![levels],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        bfs::launch(
            queue,
            dims[0],
            LEVEL,
            &inputs[0].cast(),
            &inputs[1],
            &inputs[2],
            &mut outputs[0],
        )
    },
    rayon: |dims, inputs, outputs| {
        let (nodes, next) = (cast_slice(&inputs[0]), atomics(&mut outputs[0]));
        par_range(dims[0], |item| {
            bfs(item, LEVEL, nodes, &inputs[1], &inputs[2], next)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
