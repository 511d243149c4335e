use aptus::prelude::*;

#[kernel]
fn in_a_branch(item: Item, out: &mut u32) {
    if item.local_index() < 8 { //~ note: work-items can go different ways here
        *out = 1;
        item.barrier(); //~ error: has a barrier that only some work-items of a work-group may reach
    }
}

fn wait(item: Item) {
    item.barrier(); //~ error: kernel `aptus_diagnostics::barriers::after_a_return` has a barrier
}

#[kernel]
fn after_a_return(item: Item, len: usize) {
    if item.index() >= len { //~ note: work-items can go different ways here
        return;
    }
    wait(item); //~ note: calls `aptus_diagnostics::barriers::wait`
}

#[kernel]
fn in_an_uneven_loop(item: Item, rounds: &mut u32) {
    for _ in 0..*rounds { //~ note: work-items can go different ways here
        item.barrier(); //~ error: has a barrier
    }
}

#[kernel]
fn a_reduction_in_a_branch(item: Item, x: &mut u32) {
    if *x > 0 { //~ note: work-items can go different ways here
        *x = item.sub_group().reduce(*x, u32::max); //~ error: has a sub-group operation that only some work-items of a sub-group may reach
    }
}

#[kernel]
fn the_whole_group_agrees(item: Item, rounds: u32, x: &[u32], out: &mut u32) {
    *out = x[item.index()];
    if item.group_index() % 2 == 0 {
        (0..rounds).for_each(|_| item.barrier());
    }
    if *out > 0 {
        unsafe { item.barrier_unchecked() };
    }
}
