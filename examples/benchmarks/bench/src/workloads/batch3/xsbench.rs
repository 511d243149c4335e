//! HeCBench's `xsbench`, the lookup at the heart of Monte Carlo neutron transport, in `f64`: draw an
//! energy and a material, and interpolate the cross sections of each nuclide in it.

use crate::workloads::prelude::*;

const NUCLIDES: usize = 68;
const MATERIAL_SIZES: [u32; 8] = [34, 5, 4, 4, 27, 21, 9, 9];

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct GridPoint {
    energy: f64,
    sections: [f64; 5],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
struct Ingredient {
    nuclide: u64,
    density: f64,
}

fn draw(seed: &mut u64) -> f64 {
    *seed = seed.wrapping_mul(2_806_196_910_506_780_709).wrapping_add(1);
    (*seed >> 11) as f64 / (1u64 << 53) as f64
}

#[kernel]
#[inline]
#[fp_relax(contract)]
fn xsbench(
    item: Item,
    points: usize,
    starts: &[u32],
    ingredients: &[Ingredient],
    grids: &[GridPoint],
    total: &mut [f64; 5],
) {
    let mut seed = (item.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let energy = draw(&mut seed);
    let material = (draw(&mut seed) * (starts.len() - 1) as f64) as usize;
    let mut sums = [0.0; 5];
    for ingredient in &ingredients[starts[material] as usize..starts[material + 1] as usize] {
        let grid = &grids[ingredient.nuclide as usize * points..][..points];
        let (mut low, mut high) = (0, points - 1);
        while high - low > 1 {
            let middle = (low + high) / 2;
            if grid[middle].energy > energy {
                high = middle;
            } else {
                low = middle;
            }
        }
        let (below, above) = (&grid[low], &grid[high]);
        let fraction = (above.energy - energy) / (above.energy - below.energy);
        for (k, sum) in sums.iter_mut().enumerate() {
            *sum += ingredient.density
                * (above.sections[k] - fraction * (above.sections[k] - below.sections[k]));
        }
    }
    *total = sums;
}

pub const WORKLOAD: Workload = Workload {
    name: "xsbench",
    sizes: Sizes::Large {
        cpu: &[8000, 2000],
        gpu: &[500_000, 2000],
        tiny: &[301, 19],
    },
    problem: |dims| {
        let mut starts = vec![0];
        MATERIAL_SIZES
            .iter()
            .for_each(|size| starts.push(starts[starts.len() - 1] + size));
        let ingredients = array_of(starts[starts.len() - 1] as usize, |i| Ingredient {
            nuclide: u64::from(random(1, i)) % NUCLIDES as u64,
            density: uniform(2, i, 0.0, 1.0).into(),
        });
        let grids = array_of(NUCLIDES * dims[1], |i| GridPoint {
            energy: ((i % dims[1]) as f64 + f64::from(uniform(3, i, 0.1, 0.9))) / dims[1] as f64,
            sections: [4, 5, 6, 7, 8].map(|seed| uniform(seed, i, 0.0, 1.0).into()),
        });
        Problem {
            inputs: vec![starts, ingredients, grids],
            outputs: vec![unwritten(10 * dims[0])],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        xsbench::launch(
            queue,
            dims[0],
            dims[1],
            &inputs[0],
            &inputs[1].cast(),
            &inputs[2].cast(),
            &mut outputs[0].cast_mut::<f64>(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (ingredients, grids) = (cast_slice(&inputs[1]), cast_slice(&inputs[2]));
        par_items([dims[0]], &mut outputs[0], |item, total| {
            xsbench(item, dims[1], &inputs[0], ingredients, grids, total)
        });
    },
    tolerance: Tolerance::RelativeF64(1e-10),
    streams: None,
};
