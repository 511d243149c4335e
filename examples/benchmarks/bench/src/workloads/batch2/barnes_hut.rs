//! HeCBench's `bh`, in a plane: each body walks a quadtree with a stack, and takes a distant cell as one mass.

use crate::workloads::prelude::*;

/// A child of 0 is absent, and a leaf has a size of 0.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Cell {
    x: f32,
    y: f32,
    mass: f32,
    size: f32,
    children: [u32; 4],
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn barnes_hut(item: Item, cells: &[Cell], bodies: &[[f32; 2]], pull: &mut [f32; 2]) {
    let [x, y] = bodies[item.index()];
    let (mut stack, mut depth) = ([0u32; 64], 1);
    let (mut ax, mut ay) = (0.0, 0.0);
    while depth > 0 {
        depth -= 1;
        let cell = &cells[stack[depth] as usize];
        let (dx, dy) = (cell.x - x, cell.y - y);
        let squared = dx * dx + dy * dy + 1e-4;
        if cell.size * cell.size < 0.25 * squared {
            let strength = cell.mass * with_peer_accuracy(|| squared.rsqrt()).powi(3);
            ax += dx * strength;
            ay += dy * strength;
        } else {
            for &child in cell.children.iter().filter(|&&child| child != 0) {
                stack[depth] = child;
                depth += 1;
            }
        }
    }
    *pull = [ax, ay];
}

/// Adds the cells of a square, and leaves its bodies in the order of the leaves.
fn build(cells: &mut Vec<Cell>, bodies: &mut [[f32; 2]], corner: [f32; 2], size: f32) -> u32 {
    let (index, mass, half) = (cells.len(), bodies.len() as f32, size / 2.0);
    let [x, y] = [0, 1].map(|axis| bodies.iter().map(|body| body[axis]).sum::<f32>() / mass);
    cells.push(Cell {
        x,
        y,
        mass,
        ..Cell::default()
    });
    if bodies.len() > 1 && size > 1e-5 {
        cells[index].size = size;
        let quadrant =
            |body: &[f32; 2]| [0, 1].map(|axis| u8::from(body[axis] >= corner[axis] + half));
        bodies.sort_unstable_by_key(quadrant);
        for (slot, part) in bodies
            .chunk_by_mut(|a, b| quadrant(a) == quadrant(b))
            .enumerate()
        {
            let corner =
                [0, 1].map(|axis| corner[axis] + half * f32::from(quadrant(&part[0])[axis]));
            cells[index].children[slot] = build(cells, part, corner, half);
        }
    }
    index as u32
}

pub const WORKLOAD: Workload = Workload {
    name: "barnes_hut",
    sizes: Sizes::Large {
        cpu: &[12_000],
        gpu: &[400_000],
        tiny: &[301],
    },
    problem: |dims| {
        let (mut cells, mut bodies) = (Vec::new(), random_floats(1, 2 * dims[0], 0.0, 1.0));
        build(&mut cells, cast_slice_mut(&mut bodies), [0.0; 2], 1.0);
        Problem {
            inputs: vec![cast_slice(&cells).to_vec(), bodies],
            outputs: vec![unwritten(2 * dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        barnes_hut::launch(
            queue,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut::<f32>(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (cells, bodies) = (cast_slice(&inputs[0]), cast_slice(&inputs[1]));
        par_items([dims[0]], &mut outputs[0], |item, pull| {
            barnes_hut(item, cells, bodies, pull)
        });
    },
    // Rounding may decide whether a cell is opened.
    tolerance: Tolerance::Relative(3e-2),
    streams: None,
};
