//! Parboil's `sad`: the sum of absolute differences between each 4 x 4 block of a frame and the
//! frame before, at each offset of a search.

use crate::workloads::prelude::*;

const BLOCK: usize = 4;
const REACH: usize = 8;
const OFFSETS: usize = 2 * REACH + 1;

#[kernel]
#[inline]
fn sad(item: Item<3>, frame: &[u8], reference: &[u8], sum: &mut u16) {
    let ([block_row, block_column, offset], [rows, columns, _]) = (item.id(), item.range());
    let (height, width) = ((rows * BLOCK) as i32, (columns * BLOCK) as i32);
    let dy = (offset / OFFSETS) as i32 - REACH as i32;
    let dx = (offset % OFFSETS) as i32 - REACH as i32;
    let mut total = 0;
    for y in 0..BLOCK {
        for x in 0..BLOCK {
            let (y, x) = (
                (block_row * BLOCK + y) as i32,
                (block_column * BLOCK + x) as i32,
            );
            let moved = (y + dy).clamp(0, height - 1) * width + (x + dx).clamp(0, width - 1);
            total += u16::from(frame[(y * width + x) as usize].abs_diff(reference[moved as usize]));
        }
    }
    *sum = total;
}

fn range(dims: &[usize]) -> [usize; 3] {
    [dims[0] / BLOCK, dims[1] / BLOCK, OFFSETS * OFFSETS]
}

pub const WORKLOAD: Workload = Workload {
    name: "sad",
    sizes: Sizes::Large {
        cpu: &[144, 176],
        gpu: &[720, 1280],
        tiny: &[8, 12],
    },
    problem: |dims| Problem {
        inputs: [1, 2]
            .map(|seed| random_words(seed, dims[0] * dims[1] / 4))
            .into(),
        outputs: vec![unwritten(range(dims).iter().product::<usize>() / 2)],
    },
    launch: |queue, dims, inputs, outputs| {
        sad::launch(
            queue,
            range(dims),
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        let [frame, reference] = [0, 1].map(|index| cast_slice(&inputs[index]));
        par_items(range(dims), &mut outputs[0], |item, sum| {
            sad(item, frame, reference, sum)
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
