//! HeCBench's `ising`: one Metropolis sweep over the black squares of a torus of spins. As there,
//! each colour is an array of its own, and the random numbers are drawn beforehand.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn ising(item: Item<2>, coldness: f32, white: &[i8], chances: &[f32], spin: &mut i8) {
    let ([i, j], [rows, columns]) = (item.id(), item.range());
    let before = |at: usize, len: usize| if at == 0 { len - 1 } else { at - 1 };
    let after = |at: usize, len: usize| if at + 1 == len { 0 } else { at + 1 };
    let beside = if i % 2 == 1 {
        after(j, columns)
    } else {
        before(j, columns)
    };
    let neighbours = [
        (before(i, rows), j),
        (after(i, rows), j),
        (i, j),
        (i, beside),
    ];
    let field: i8 = neighbours
        .iter()
        .map(|&(i, j)| white[i * columns + j])
        .sum();
    let acceptance = with_peer_accuracy(|| (-2.0 * coldness * f32::from(field * *spin)).exp());
    if chances[item.index()] < acceptance {
        *spin = -*spin;
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "ising",
    sizes: Sizes::Large {
        cpu: &[2560, 1280],
        gpu: &[10_240, 5120],
        tiny: &[12, 37],
    },
    problem: |dims| {
        let len = dims[0] * dims[1];
        let spins = |seed| array_of(len, |i| if random(seed, i) < 1 << 31 { 1i8 } else { -1 });
        Problem {
            inputs: vec![spins(1), random_floats(2, len, 0.0, 1.0)],
            outputs: vec![spins(3)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        ising::launch(
            queue,
            [dims[0], dims[1]],
            0.44,
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (white, chances) = (cast_slice(&inputs[0]), floats(&inputs[1]));
        par_items([dims[0], dims[1]], &mut outputs[0], |item, spin| {
            ising(item, 0.44, white, chances, spin)
        });
    },
    tolerance: Tolerance::Outliers(1e-5),
    streams: None,
};
