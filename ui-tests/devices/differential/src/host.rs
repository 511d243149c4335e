//! Runs a program one work-item at a time, as rustc compiled it for the host.

use crate::kernels::{Data, FIRST_OUTPUT, Output, Program, Shape};
use crate::language::Input;
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

pub enum Expected {
    Results(Output),
    /// A device may report any one of these lines.
    PanicAt(BTreeSet<u32>),
}

static PANICS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

pub fn run(program: &Program, data: &Data) -> Expected {
    let loud = panic::take_hook();
    panic::set_hook(Box::new(|info| {
        PANICS
            .lock()
            .unwrap()
            .extend(info.location().map(|at| at.line()))
    }));
    let [rows, columns] = program.shape.range();
    let mut output = vec![FIRST_OUTPUT; rows * columns];
    let [height, width] = match program.shape {
        Shape::Groups { size, .. } => size,
        Shape::Line | Shape::Grid => [1, 1],
    };
    for top in (0..rows).step_by(height) {
        for left in (0..columns).step_by(width) {
            let input = |local| data.input([top + local / width, left + local % width], columns);
            run_group(
                program,
                (0..height * width).map(input).collect(),
                &mut output,
            );
        }
    }
    panic::set_hook(loud);
    match std::mem::take(&mut *PANICS.lock().unwrap()) {
        lines if lines.is_empty() => Expected::Results(output),
        lines => Expected::PanicAt(lines),
    }
}

/// Follows [`in_rounds`](crate::kernels::in_rounds), up to the first round with a panic.
fn run_group(program: &Program, mut group: Vec<Input>, output: &mut Output) {
    let mut tile = vec![0; group.len()];
    for _ in 0..group[0].given.rounds {
        let panics = |&&input: &&Input| {
            panic::catch_unwind(AssertUnwindSafe(|| {
                (program.compute)(input, &mut output[input.index])
            }))
            .is_err()
        };
        let (0, Shape::Groups { sub_groups, .. }) =
            (group.iter().filter(panics).count(), program.shape)
        else {
            return;
        };
        group
            .iter()
            .for_each(|input| output[input.index][0] = output[input.index][0].rotate_left(1));
        let outs: Vec<_> = group.iter().map(|input| output[input.index]).collect();
        tile.iter_mut()
            .zip(&outs)
            .for_each(|(cell, out)| *cell ^= out[0]);
        for (local, input) in group.iter_mut().enumerate() {
            input.seen = tile[outs[local][1] as usize % tile.len()];
            if sub_groups {
                let votes = (0..4).fold(0, |votes, lane| {
                    votes | (outs[local & !3 | lane][2] & 1) << lane
                });
                input.seen ^= outs[local ^ outs[local][0] as usize & 3][3] ^ votes;
            }
            output[input.index][3] ^= input.seen;
        }
    }
}
