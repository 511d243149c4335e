//! PolyBench's `gemver` in `f64`: `B = A + u₁v₁ᵀ + u₂v₂ᵀ`, then `x = βBᵀy + z`, then `w = αBx`.

use crate::workloads::prelude::*;

const ALPHA: f64 = 1.5;
const BETA: f64 = 1.2;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn gemver_update(item: Item<2>, a: &[f64], u: &[[f64; 2]], v: &[[f64; 2]], b: &mut f64) {
    let [i, j] = item.id();
    let ([u1, u2], [v1, v2]) = (u[i], v[j]);
    *b = a[item.index()] + u1 * v1 + u2 * v2;
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn gemver_x(item: Item, b: &[f64], y: &[f64], z: &[f64], x: &mut f64) {
    let (i, n) = (item.index(), item.count());
    *x = z[i];
    for j in 0..n {
        *x += BETA * b[j * n + i] * y[j];
    }
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn gemver_w(item: Item, b: &[f64], x: &[f64], w: &mut f64) {
    let (i, n) = (item.index(), item.count());
    *w = (0..n).fold(0.0, |sum, j| sum + ALPHA * b[i * n + j] * x[j]);
}

pub const WORKLOAD: Workload = Workload {
    name: "gemver",
    sizes: Sizes::Large {
        cpu: &[1200],
        gpu: &[4000],
        tiny: &[37],
    },
    problem: |dims| {
        let n = dims[0];
        let inputs = (1..).zip([n * n, 2 * n, 2 * n, n, n]);
        Problem {
            inputs: inputs
                .map(|(seed, len)| random_doubles(seed, len, 0.0, 1.0))
                .collect(),
            outputs: [n * n, n, n].map(|len| unwritten(2 * len)).into(),
        }
    },
    launch: |queue, dims, inputs, outputs| {
        let ([a, y, z], [b, x, w]) = (
            [0, 3, 4].map(|index| inputs[index].cast()),
            each_of(outputs),
        );
        gemver_update::launch(
            queue,
            [dims[0]; 2],
            &a,
            &inputs[1].cast(),
            &inputs[2].cast(),
            &mut b.cast_mut(),
        )?;
        gemver_x::launch(queue, dims[0], &b.cast(), &y, &z, &mut x.cast_mut())?;
        gemver_w::launch(queue, dims[0], &b.cast(), &x.cast(), &mut w.cast_mut())
    },
    rayon: |dims, inputs, outputs| {
        let ([a, y, z], [b, x, w]) = (
            [0, 3, 4].map(|index| cast_slice(&inputs[index])),
            each_of(outputs),
        );
        let [u, v] = [1, 2].map(|index| cast_slice(&inputs[index]));
        par_items([dims[0]; 2], b, |item, b| gemver_update(item, a, u, v, b));
        let b = cast_slice(b);
        par_items([dims[0]], x, |item, x| gemver_x(item, b, y, z, x));
        let x = cast_slice(x);
        par_items([dims[0]], w, |item, w| gemver_w(item, b, x, w));
    },
    tolerance: Tolerance::RelativeF64(1e-12),
    streams: None,
};
