//! The kinds of kernel that call a program, and the data that they run on.

use crate::language::{Given, Input};
use aptus::prelude::*;

/// Rows and columns. Neither is a multiple of a vector, and a row holds several gangs.
pub const PLAIN_RANGE: [usize; 2] = [7, 203];
/// A multiple of every work-group size that the programs use.
pub const GROUPED_RANGE: [usize; 2] = [20, 64 * 3];
pub const FIRST_OUTPUT: [u64; 4] = [11, 22, 33, 44];

pub type Output = Vec<[u64; 4]>;

pub struct Program {
    pub name: &'static str,
    pub compute: fn(Input, &mut [u64; 4]),
    pub shape: Shape,
    pub launch: fn(&Queue, &mut Arguments) -> aptus::Result<()>,
}

/// The data and the output, on a device.
pub struct Arguments {
    pub given: Given,
    pub words: Buffer<u64>,
    pub bytes: Buffer<u8>,
    pub floats: Buffer<f32>,
    pub out: Buffer<[u64; 4]>,
}

impl Program {
    pub fn arguments(&self, queue: &Queue, data: &Data) -> aptus::Result<Arguments> {
        let [rows, columns] = self.shape.range();
        Ok(Arguments {
            given: data.given,
            words: queue.buffer(&data.words)?,
            bytes: queue.buffer(&data.bytes)?,
            floats: queue.buffer(&data.floats)?,
            out: queue.buffer(&vec![FIRST_OUTPUT; rows * columns])?,
        })
    }

    pub fn run(&self, queue: &Queue, data: &Data) -> aptus::Result<Output> {
        let mut arguments = self.arguments(queue, data)?;
        (self.launch)(queue, &mut arguments)?;
        arguments.out.to_vec()
    }
}

#[derive(Clone, Copy)]
#[allow(dead_code, reason = "a batch may lack any kind")]
pub enum Shape {
    Line,
    Grid,
    Groups { size: [usize; 2], sub_groups: bool },
}

impl Shape {
    pub const fn range(self) -> [usize; 2] {
        match self {
            Self::Line => [1, PLAIN_RANGE[0] * PLAIN_RANGE[1]],
            Self::Grid => PLAIN_RANGE,
            Self::Groups { .. } => GROUPED_RANGE,
        }
    }
}

pub struct Data {
    pub given: Given,
    pub words: Vec<u64>,
    pub bytes: Vec<u8>,
    pub floats: Vec<f32>,
}

impl Data {
    /// What a program is given in this row and column of a range that has `columns`.
    pub fn input(&self, [row, column]: [usize; 2], columns: usize) -> Input<'_> {
        Input {
            index: row * columns + column,
            row,
            column,
            seen: 3,
            given: self.given,
            words: &self.words,
            bytes: &self.bytes,
            floats: &self.floats,
        }
    }

    pub fn random() -> Self {
        const EDGES: [f32; 8] = [
            0.0,
            -0.0,
            0.5,
            -2.5,
            1e-42,
            2147483648.0,
            f32::NEG_INFINITY,
            f32::NAN,
        ];
        let (mut rng, length) = (fastrand::Rng::with_seed(0), 1430);
        let given = Given {
            zero: 0,
            small: 5,
            large: 0x8765_4321_9abc_def1,
            length,
            rounds: 2,
        };
        let words = (0..length).map(|_| rng.u64(..) >> rng.u32(..64)).collect();
        let bytes = (0..length).map(|_| rng.u8(..)).collect();
        let mut float = || {
            EDGES
                .get(rng.usize(..60))
                .copied()
                .unwrap_or((rng.f32() - 0.4) * 300.0)
        };
        Self {
            given,
            words,
            bytes,
            floats: (0..length).map(|_| float()).collect(),
        }
    }
}

/// Defines the kernel and the `PROGRAM` of the function `compute` beside it.
#[macro_export]
macro_rules! program {
    ($name:literal, line) => {
        $crate::program!($name, Shape::Line, Shape::Line.range()[1], #[kernel] |item: Item, input, out| {
            compute(input([0, item.index()]), out)
        });
    };
    ($name:literal, grid) => {
        $crate::program!($name, Shape::Grid, Shape::Grid.range(), #[kernel] |item: Item<2>, input, out| {
            compute(input(item.id()), out)
        });
    };
    ($name:literal, groups [$rows:literal, $columns:literal] $($sub_groups:ident)?) => {
        $crate::program!($name, [$rows, $columns], #[reqd_work_group_size($rows, $columns)] $($sub_groups)?);
    };
    ($name:literal, any_groups $($sub_groups:ident)?) => {
        $crate::program!($name, [5, 12], $($sub_groups)?);
    };
    ($name:literal, [$($size:literal),+], $(#[$required:meta])? $($sub_groups:ident)?) => {
        const SUB_GROUPS: bool = !stringify!($($sub_groups)?).is_empty();
        $crate::program!(
            $name,
            Shape::Groups { size: [$($size),+], sub_groups: SUB_GROUPS },
            NdRange::new(GROUPED_RANGE, [$($size),+]),
            #[kernel] $(#[$required])? |item: Item<2>, input, out, tile| {
                $crate::kernels::in_rounds::<SUB_GROUPS>(item, input(item.id()), tile, out, compute)
            }
        );
    };
    (
        $name:literal, $shape:expr, $range:expr,
        $(#[$attribute:meta])+ |$item:ident: $rank:ty, $input:ident, $out:ident $(, $tile:ident)?| $body:block
    ) => {
        use aptus::prelude::*;
        use $crate::kernels::*;

        $(#[$attribute])+
        fn run(
            $item: $rank, given: Given, words: &[u64], bytes: &[u8], floats: &[f32], $out: &mut [u64; 4],
            $($tile: Local<[u64; 64]>,)?
        ) {
            let index = $item.index();
            let $input = |[row, column]: [usize; 2]| Input { index, row, column, seen: 3, given, words, bytes, floats };
            $body
        }

        pub const PROGRAM: Program = Program {
            name: $name,
            compute,
            shape: $shape,
            launch: |queue, Arguments { given, words, bytes, floats, out }| {
                run::launch(queue, $range, *given, words, bytes, floats, out)
            },
        };
    };
}

/// After each round a work-item hears from one of its group, and perhaps from the three nearest.
#[allow(dead_code, reason = "a batch may have no work-groups")]
pub fn in_rounds<const SUB_GROUPS: bool>(
    item: Item<2>,
    mut input: Input,
    tile: Local<[u64; 64]>,
    out: &mut [u64; 4],
    compute: impl Fn(Input, &mut [u64; 4]),
) {
    for _ in 0..input.given.rounds {
        compute(input, out);
        // Barriers that an inner loop only sometimes reaches make a second way into that loop.
        for turn in 0..input.given.small {
            if turn == input.given.rounds {
                tile.update(item.local_index(), |old| old ^ out[0]);
                item.barrier();
                input.seen = tile.get(out[1] as usize % item.local_count());
                item.barrier();
            } else if turn == input.given.zero {
                out[0] = out[0].rotate_left(1);
            }
        }
        if SUB_GROUPS {
            let lanes = item.sub_group();
            let votes = lanes.ballot(out[2] & 1 == 1) >> (lanes.lane() & !3) & 15;
            input.seen ^= lanes.shuffle_xor(out[3], out[0] as usize & 3) ^ votes;
        }
        out[3] ^= input.seen;
    }
}
