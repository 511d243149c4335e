//! Rodinia's `lavaMD`: the potential and force on each particle of a box, from the boxes around it.
//! A group takes a box, and stages each neighbour in local memory.

use crate::workloads::prelude::*;

const PER_BOX: usize = 128;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C, align(16))]
struct Four {
    v: f32,
    x: f32,
    y: f32,
    z: f32,
}

/// The boxes of a cube that touch box `home`, and itself.
fn neighbours(home: usize, side: usize) -> impl Iterator<Item = usize> {
    let near = move |at: usize| at.saturating_sub(1)..side.min(at + 2);
    let [z, y, x] = [home / (side * side), home / side % side, home % side];
    near(z).flat_map(move |z| {
        near(y).flat_map(move |y| near(x).map(move |x| (z * side + y) * side + x))
    })
}

#[inline]
fn interact(force: &mut Four, own: Four, other: Four, charge: f32) {
    let r2 = own.v + other.v - (own.x * other.x + own.y * other.y + own.z * other.z);
    let potential = charge * with_peer_accuracy(|| (-0.5 * r2).exp());
    force.v += potential;
    force.x += 2.0 * potential * (own.x - other.x);
    force.y += 2.0 * potential * (own.y - other.y);
    force.z += 2.0 * potential * (own.z - other.z);
}

#[kernel]
#[reqd_work_group_size(PER_BOX)]
#[fp_relax(contract)]
fn lavamd(
    item: Item,
    starts: &[u32],
    boxes: &[u32],
    particles: &[Four],
    charges: &[f32],
    near: Local<[Four; PER_BOX]>,
    near_charges: Local<[f32; PER_BOX]>,
    force: &mut Four,
) {
    let (home, local, own) = (
        item.group_index(),
        item.local_index(),
        particles[item.index()],
    );
    let mut sum = Four::default();
    for &other in &boxes[starts[home] as usize..starts[home + 1] as usize] {
        let source = other as usize * PER_BOX + local;
        near.set(local, particles[source]);
        near_charges.set(local, charges[source]);
        item.barrier();
        for j in 0..PER_BOX {
            interact(&mut sum, own, near.get(j), near_charges.get(j));
        }
        item.barrier();
    }
    *force = sum;
}

pub const WORKLOAD: Workload = Workload {
    name: "lavamd",
    sizes: Sizes::Large {
        cpu: &[4],
        gpu: &[10],
        tiny: &[2],
    },
    problem: |dims| {
        let (mut starts, mut boxes, count) = (vec![0], Vec::new(), dims[0].pow(3) * PER_BOX);
        for home in 0..dims[0].pow(3) {
            boxes.extend(neighbours(home, dims[0]).map(|other| other as u32));
            starts.push(boxes.len() as u32);
        }
        Problem {
            inputs: vec![
                starts,
                boxes,
                random_floats(1, 4 * count, 0.1, 1.0),
                random_floats(2, count, 0.1, 1.0),
            ],
            outputs: vec![unwritten(4 * count)],
        }
    },
    launch: |queue, dims, inputs, outputs| {
        lavamd::launch(
            queue,
            dims[0].pow(3) * PER_BOX,
            &inputs[0],
            &inputs[1],
            &inputs[2].cast(),
            &inputs[3].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let (starts, boxes) = (&inputs[0], &inputs[1]);
        let (particles, charges): (&[Four], _) = (cast_slice(&inputs[2]), floats(&inputs[3]));
        par_items(
            [dims[0].pow(3) * PER_BOX],
            &mut outputs[0],
            |item, force| {
                let (home, own, mut sum) = (
                    item.index() / PER_BOX,
                    particles[item.index()],
                    Four::default(),
                );
                for &other in &boxes[starts[home] as usize..starts[home + 1] as usize] {
                    let first = other as usize * PER_BOX;
                    for (&near, &charge) in
                        particles[first..][..PER_BOX].iter().zip(&charges[first..])
                    {
                        interact(&mut sum, own, near, charge);
                    }
                }
                *force = sum;
            },
        );
    },
    tolerance: Tolerance::Relative(1e-4),
    streams: None,
};
