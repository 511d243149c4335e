use aptus::prelude::*;

#[loop_hints]
fn counts() {
    #[unroll(0)]
    for _ in 0..4 {}
    #[unroll(2, 2)]
    for _ in 0..4 {}
    #[unroll = 2]
    for _ in 0..4 {}
}

#[loop_hints(4)]
fn no_loop(wide: bool) {
    #[unroll]
    if wide {}
}

#[unroll]
fn on_a_function() {}

fn without_loop_hints() {
    #[unroll]
    for _ in 0..4 {}
}

fn main() {}
