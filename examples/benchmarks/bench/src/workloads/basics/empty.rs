//! A kernel with next to nothing to do, for the cost of a launch.

use crate::workloads::prelude::*;

#[kernel]
fn empty(_: Item, flag: &mut u32) {
    *flag = 1;
}

pub const WORKLOAD: Workload = Workload {
    name: "empty",
    sizes: Sizes::Three {
        cpu: [&[1]; 3],
        gpu: [&[1]; 3],
    },
    problem: |_| Problem {
        inputs: vec![],
        outputs: vec![unwritten(1)],
    },
    launch: |queue, _, _, outputs| empty::launch(queue, 1, &mut outputs[0]),
    rayon: |_, _, outputs| outputs[0].par_iter_mut().for_each(|flag| *flag = 1),
    tolerance: Tolerance::Exact,
    streams: None,
};
