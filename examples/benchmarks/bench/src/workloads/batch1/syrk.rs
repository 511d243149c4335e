//! PolyBench's `syrk`, `αAAᵀ + βC` in the lower triangle, in `f64`.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn syrk(item: Item<2>, depth: usize, alpha: f64, beta: f64, a: &[f64], c: &[f64], out: &mut f64) {
    let [i, j] = item.id();
    *out = c[item.index()];
    if j <= i {
        let mut sum = 0.0;
        for k in 0..depth {
            sum += a[i * depth + k] * a[j * depth + k];
        }
        *out = alpha * sum + beta * *out;
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "syrk",
    sizes: Sizes::Large {
        cpu: &[480, 200],
        gpu: &[1600, 600],
        tiny: &[37, 19],
    },
    problem: |dims| Problem {
        inputs: vec![
            random_doubles(1, dims[0] * dims[1], -1.0, 1.0),
            random_doubles(2, dims[0] * dims[0], -1.0, 1.0),
        ],
        outputs: vec![unwritten(2 * dims[0] * dims[0])],
    },
    launch: |queue, dims, inputs, outputs| {
        let [a, c] = [0, 1].map(|index| inputs[index].cast());
        syrk::launch(
            queue,
            [dims[0]; 2],
            dims[1],
            1.5,
            1.2,
            &a,
            &c,
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [a, c] = [0, 1].map(|index| cast_slice(&inputs[index]));
        par_items([dims[0]; 2], &mut outputs[0], |item, out| {
            syrk(item, dims[1], 1.5, 1.2, a, c, out)
        });
    },
    tolerance: Tolerance::RelativeF64(1e-12),
    streams: None,
};
