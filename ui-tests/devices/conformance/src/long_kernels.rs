//! Kernels that are so long that the compiler takes another way with them, to keep its time in proportion.

use crate::assert_elements;
use aptus::{Result, prelude::*};

cases! {
    a_loop_with_thousands_of_checks_in_its_body,
}

/// The steps of the loop's body. Each has a check, and so two blocks.
const STEPS: usize = 2048;

fn step(state: u32, table: &[u32]) -> u32 {
    state.rotate_left(7) ^ table[(state >> 24) as usize]
}

macro_rules! eight_times {
    ($name:ident, $step:ident) => {
        fn $name(state: u32, table: &[u32]) -> u32 {
            let twice = |state| $step($step(state, table), table);
            twice(twice(twice(twice(state))))
        }
    };
}
eight_times!(steps_8, step);
eight_times!(steps_64, steps_8);
eight_times!(steps_512, steps_64);

#[kernel]
fn long(item: Item, table: &[u32], out: &mut u32) {
    let mut state = item.index() as u32;
    for _ in 0..item.index() % 3 {
        let twice = |state| steps_512(steps_512(state, table), table);
        state = twice(twice(state));
    }
    *out = state;
}

fn a_loop_with_thousands_of_checks_in_its_body(queue: &Queue) -> Result<()> {
    // OpenCL drivers compile on the thread that launches, and their optimisers recurse over the exits of a loop.
    let deep = std::thread::Builder::new().stack_size(200 << 20);
    std::thread::scope(|scope| {
        deep.spawn_scoped(scope, || launch_long(queue))
            .unwrap()
            .join()
            .unwrap()
    })
}

fn launch_long(queue: &Queue) -> Result<()> {
    let table = Vec::from_iter((1..=256u32).map(|index| index.wrapping_mul(0x9e37_79b9)));
    let expected =
        |index: usize| (0..index % 3 * STEPS).fold(index as u32, |state, _| step(state, &table));
    let mut out = queue.zeroed(100)?;
    long::launch(queue, 100, &queue.buffer(&table)?, &mut out)?;
    assert_elements(&out, (0..100).map(expected))?;

    let launched = long::launch(queue, 100, &queue.buffer(&table[..255])?, &mut out);
    let error = launched.and_then(|()| queue.wait()).unwrap_err();
    assert!(
        error
            .kernel_panic()
            .unwrap()
            .message
            .contains("index out of bounds")
    );
    Ok(())
}
