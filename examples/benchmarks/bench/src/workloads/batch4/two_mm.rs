//! PolyBench's `2mm`, `αABC + βD`: two matrix products with no tiles.

use crate::workloads::prelude::*;

const ALPHA: f32 = 1.5;
const BETA: f32 = 1.2;

#[inline]
fn element_of_product(item: Item<2>, left: &[f32], right: &[f32]) -> f32 {
    let ([i, j], [_, columns]) = (item.id(), item.range());
    let inner = right.len() / columns;
    let mut sum = 0.0;
    for k in 0..inner {
        sum += left[i * inner + k] * right[k * columns + j];
    }
    sum
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn two_mm_first(item: Item<2>, a: &[f32], b: &[f32], ab: &mut f32) {
    *ab = ALPHA * element_of_product(item, a, b);
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn two_mm_second(item: Item<2>, ab: &[f32], c: &[f32], d: &[f32], out: &mut f32) {
    *out = element_of_product(item, ab, c) + BETA * d[item.index()];
}

pub const WORKLOAD: Workload = Workload {
    name: "two_mm",
    sizes: Sizes::Large {
        cpu: &[360, 380, 420, 440],
        gpu: &[800, 900, 1100, 1200],
        tiny: &[13, 19, 23, 37],
    },
    problem: |dims| {
        let [ni, nj, nk, nl] = [0, 1, 2, 3].map(|index| dims[index]);
        let inputs = (1..).zip([ni * nk, nk * nj, nj * nl, ni * nl]);
        Problem {
            inputs: inputs
                .map(|(seed, len)| random_floats(seed, len, 0.0, 1.0))
                .collect(),
            outputs: vec![unwritten(ni * nj), unwritten(ni * nl)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let ([a, b, c, d], [ab, out]) = (
            [0, 1, 2, 3].map(|index| inputs[index].cast()),
            each_of(outputs),
        );
        two_mm_first::launch(queue, [dims[0], dims[1]], &a, &b, &mut ab.cast_mut())?;
        two_mm_second::launch(
            queue,
            [dims[0], dims[3]],
            &ab.cast(),
            &c,
            &d,
            &mut out.cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let ([a, b, c, d], [ab, out]) = (
            [0, 1, 2, 3].map(|index| floats(&inputs[index])),
            each_of(outputs),
        );
        par_items([dims[0], dims[1]], ab, |item, ab| {
            two_mm_first(item, a, b, ab)
        });
        let ab = floats(ab);
        par_items([dims[0], dims[3]], out, |item, out| {
            two_mm_second(item, ab, c, d, out)
        });
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
