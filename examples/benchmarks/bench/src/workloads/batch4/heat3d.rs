//! PolyBench's `heat-3d` in `f64`: one step of diffusion inside a cube, whose faces stay as they are.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn heat3d(item: Item<3>, a: &[f64], b: &mut f64) {
    let (i, n) = (item.index(), item.range()[0]);
    *b = a[i];
    if item.id().iter().all(|id| (1..n - 1).contains(id)) {
        for stride in [n * n, n, 1] {
            *b += 0.125 * (a[i + stride] - 2.0 * a[i] + a[i - stride]);
        }
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "heat3d",
    sizes: Sizes::Large {
        cpu: &[160],
        gpu: &[288],
        tiny: &[11],
    },
    problem: |dims| Problem {
        inputs: vec![random_doubles(1, dims[0].pow(3), 0.0, 10.0)],
        outputs: vec![unwritten(2 * dims[0].pow(3))],
    },
    launch: |queue, dims, inputs, outputs| {
        heat3d::launch(
            queue,
            [dims[0]; 3],
            &inputs[0].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let a = cast_slice(&inputs[0]);
        par_items([dims[0]; 3], &mut outputs[0], |item, b| heat3d(item, a, b));
    },
    tolerance: Tolerance::RelativeF64(1e-13),
    streams: None,
};
