//! Parboil's `cutcp`: the potential at each point of a lattice from the atoms within a cutoff, which are sorted into bins.

use crate::workloads::prelude::*;

const SPACING: f32 = 0.5;
const CUTOFF: f32 = 4.0;
/// The points along the side of a bin, which is as long as the cutoff.
const BIN_SIDE: usize = 8;
const BIN_DEPTH: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(16))]
struct Atom {
    position: [f32; 3],
    charge: f32,
}

/// Its unused places are at the end, and have no charge.
type Bin = [Atom; BIN_DEPTH];

/// The bins reach one beyond the lattice on each side.
fn bins_along(points: usize) -> usize {
    points.div_ceil(BIN_SIDE) + 2
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn cutcp(item: Item<3>, bins: &[Bin], potential: &mut f32) {
    let point = item.id().map(|id| id as f32 * SPACING);
    let ([z, y, x], side) = (
        item.id().map(|id| id / BIN_SIDE),
        bins_along(item.range()[0]),
    );
    let mut sum = 0.0;
    for layer in z..z + 3 {
        for row in y..y + 3 {
            for bin in &bins[(layer * side + row) * side + x..][..3] {
                for atom in bin.iter().take_while(|atom| atom.charge != 0.0) {
                    let [dz, dy, dx] = [0, 1, 2].map(|axis| atom.position[axis] - point[axis]);
                    let r2 = dx * dx + dy * dy + dz * dz;
                    if r2 < CUTOFF * CUTOFF {
                        let fade = 1.0 - r2 / (CUTOFF * CUTOFF);
                        sum += atom.charge * with_peer_accuracy(|| r2.rsqrt()) * fade * fade;
                    }
                }
            }
        }
    }
    *potential = sum;
}

pub const WORKLOAD: Workload = Workload {
    name: "cutcp",
    sizes: Sizes::Large {
        cpu: &[40],
        gpu: &[128],
        tiny: &[9],
    },
    problem: |dims| {
        let side = bins_along(dims[0]);
        let atoms = array_of(side.pow(3) * BIN_DEPTH, |i| {
            let bin = i / BIN_DEPTH;
            let corner = [bin / (side * side), bin / side % side, bin % side];
            let is_used = i % BIN_DEPTH < 4 + random(1, bin) as usize % 5;
            Atom {
                position: [0, 1, 2].map(|axis| {
                    CUTOFF * (corner[axis] as f32 - uniform(2, 3 * i + axis, 0.0, 1.0))
                }),
                charge: if is_used {
                    uniform(3, i, -1.0, 1.0)
                } else {
                    0.0
                },
            }
        });
        Problem {
            inputs: vec![atoms],
            outputs: vec![unwritten(dims[0].pow(3))],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        cutcp::launch(
            queue,
            [dims[0]; 3],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let bins = cast_slice(&inputs[0]);
        par_items([dims[0]; 3], &mut outputs[0], |item, potential| {
            cutcp(item, bins, potential)
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
