//! Rodinia's `pathfinder`: the cheapest way down a grid. A group takes several rows at once in
//! local memory, and overlaps its neighbours by as many columns.

use crate::workloads::prelude::*;

const GROUP: usize = 256;

/// A cost that no path reaches, for the columns beyond the grid.
const BLOCKED: i32 = i32::MAX / 2;

#[kernel]
#[reqd_work_group_size(GROUP)]
fn pathfinder(
    item: Item,
    rows: usize,
    wall: &[i32],
    start: &[i32],
    costs: Local<[i32; GROUP]>,
    end: Scatter<i32>,
) {
    let (local, columns) = (item.local_index(), start.len());
    let column = (item.group_index() * (GROUP - 2 * rows) + local)
        .checked_sub(rows)
        .filter(|&column| column < columns);
    let mut cost = column.map_or(BLOCKED, |column| start[column]);
    for row in 0..rows {
        costs.set(local, cost);
        item.barrier();
        if let Some(column) = column {
            let (left, right) = (
                costs.get(local.saturating_sub(1)),
                costs.get((local + 1).min(GROUP - 1)),
            );
            cost = cost.min(left).min(right) + wall[row * columns + column];
        }
        item.barrier();
    }
    if let Some(column) = column.filter(|_| (rows..GROUP - rows).contains(&local)) {
        // SAFETY: without their overlap, the groups have different columns.
        unsafe { end.write(column, cost) }
    }
}

pub const WORKLOAD: Workload = Workload {
    name: "pathfinder",
    sizes: Sizes::Large {
        cpu: &[20, 300_000],
        gpu: &[20, 3_000_000],
        tiny: &[5, 601],
    },
    problem: |dims| Problem {
        inputs: vec![
            tabulate(dims[0] * dims[1], |i| random(1, i) % 10),
            tabulate(dims[1], |i| random(2, i) % 10),
        ],
        outputs: vec![unwritten(dims[1])],
    },
    launch: |queue, dims, inputs, outputs| {
        let items = dims[1].div_ceil(GROUP - 2 * dims[0]) * GROUP;
        pathfinder::launch(
            queue,
            items,
            dims[0],
            &inputs[0].cast(),
            &inputs[1].cast(),
            &mut outputs[0].cast_mut(),
        )
    },
    rayon: |dims, inputs, outputs| {
        const STRIP: usize = 4096;
        let (rows, columns) = (dims[0], dims[1]);
        let [wall, start]: [&[i32]; 2] = [0, 1].map(|index| cast_slice(&inputs[index]));
        par_chunks(&mut outputs[0], STRIP, |strip, end: &mut [i32]| {
            let (first, last) = (
                (strip * STRIP).saturating_sub(rows),
                columns.min((strip + 1) * STRIP + rows),
            );
            let mut costs = [&[BLOCKED], &start[first..last], &[BLOCKED]].concat();
            let mut next = costs.clone();
            for row in wall.chunks(columns) {
                for ((next, above), step) in next[1..]
                    .iter_mut()
                    .zip(costs.windows(3))
                    .zip(&row[first..last])
                {
                    *next = above[0].min(above[1]).min(above[2]) + step;
                }
                std::mem::swap(&mut costs, &mut next);
            }
            end.copy_from_slice(&costs[1 + strip * STRIP - first..][..end.len()]);
        });
    },
    tolerance: Tolerance::Exact,
    streams: None,
};
