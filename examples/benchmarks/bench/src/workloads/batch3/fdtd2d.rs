//! PolyBench's `fdtd-2d`: one step of Maxwell's equations in a plane, which updates three fields in place.

use crate::workloads::prelude::*;

#[kernel]
#[inline]
#[fp_relax(contract)]
fn fdtd_ey(item: Item<2>, source: f32, hz: &[f32], ey: &mut f32) {
    let (i, columns) = (item.index(), item.range()[1]);
    match item.id() {
        [0, _] => *ey = source,
        _ => *ey -= 0.5 * (hz[i] - hz[i - columns]),
    }
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn fdtd_ex(item: Item<2>, hz: &[f32], ex: &mut f32) {
    if item.id()[1] > 0 {
        *ex -= 0.5 * (hz[item.index()] - hz[item.index() - 1]);
    }
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn fdtd_hz(item: Item<2>, ex: &[f32], ey: &[f32], hz: &mut f32) {
    let ([row, column], [rows, columns], i) = (item.id(), item.range(), item.index());
    if row < rows - 1 && column < columns - 1 {
        *hz -= 0.7 * (ex[i + 1] - ex[i] + ey[i + columns] - ey[i]);
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "fdtd2d",
    sizes: Sizes::Large {
        cpu: &[2000, 2048],
        gpu: &[4000, 4096],
        tiny: &[13, 37],
    },
    problem: |dims| Problem {
        inputs: vec![],
        outputs: [1, 2, 3]
            .map(|seed| random_floats(seed, dims[0] * dims[1], -1.0, 1.0))
            .into(),
    },
    launch: |queue, dims, _, outputs| {
        let (range, [ex, ey, hz]) = ([dims[0], dims[1]], each_of(outputs));
        fdtd_ey::launch(queue, range, 0.25, &hz.cast(), &mut ey.cast_mut())?;
        fdtd_ex::launch(queue, range, &hz.cast(), &mut ex.cast_mut())?;
        fdtd_hz::launch(queue, range, &ex.cast(), &ey.cast(), &mut hz.cast_mut())
    },
    rayon: |dims, _, outputs| {
        let (range, [ex, ey, hz]) = ([dims[0], dims[1]], each_of(outputs));
        let old_hz = floats(hz);
        par_items(range, ey, |item, ey| fdtd_ey(item, 0.25, old_hz, ey));
        par_items(range, ex, |item, ex| fdtd_ex(item, old_hz, ex));
        let (ex, ey) = (floats(ex), floats(ey));
        par_items(range, hz, |item, hz| fdtd_hz(item, ex, ey, hz));
    },
    tolerance: Tolerance::Relative(1e-5),
    streams: None,
};
