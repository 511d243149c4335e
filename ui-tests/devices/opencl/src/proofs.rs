//! A launch runs without its bounds checks only if no work-item would fail one.

use aptus::prelude::*;
use std::num::Wrapping as W;

/// What an index follows from. The sums wrap, in every profile.
#[derive(Clone, Copy, Debug)]
struct Inputs {
    row: W<usize>,
    column: W<usize>,
    rows: W<usize>,
    columns: W<usize>,
    a: W<usize>,
    b: i32,
}

fn inputs(id: [usize; 2], range: [usize; 2], a: usize, b: i32) -> Inputs {
    let ([row, column], [rows, columns]) = (id.map(W), range.map(W));
    let a = W(a);
    Inputs {
        row,
        column,
        rows,
        columns,
        a,
        b,
    }
}

/// For each way to index, a kernel that sums what it reads, and a test. Each must have a proof.
macro_rules! patterns {
    ($(fn $name:ident($($field:ident),*; $read:ident) $body:block)*) => {$(
        pub mod $name {
            use super::*;

            fn visit(Inputs { $($field,)* .. }: Inputs, mut $read: impl FnMut(W<usize>)) $body

            #[kernel]
            pub fn subject(item: Item<2>, a: usize, b: i32, x: &[u8], sum: &mut u8) {
                visit(inputs(item.id(), item.range(), a, b), |W(at)| *sum = sum.wrapping_add(x[at]));
            }

            #[test]
            fn panics_exactly_when_it_must() {
                tests::compare(|inputs, read| visit(inputs, read), |queue, range, a, b, x, sums| {
                    subject::launch(queue, range, a, b, x, sums)
                });
                tests::assert_proves_a_roomy_launch(concat!(module_path!(), "::subject"));
            }
        }
    )*};
}

const ONE: W<usize> = W(1);

patterns! {
    fn strided(row, column, a; read) {
        read(row * a + column);
    }

    fn backwards(row, column, columns; read) {
        read(row * columns + (columns - ONE - column));
    }

    fn guarded(row, column, a; read) {
        if row < a && column < a {
            read(row * a + column);
        }
    }

    fn neighbours(row, column, rows, columns; read) {
        if row.0 != 0 && row != rows - ONE && column.0 != 0 && column != columns - ONE {
            read((row - ONE) * columns + column - ONE);
            read((row + ONE) * columns + column + ONE);
        }
    }

    fn periodic(column, columns; read) {
        read(if column.0 == 0 { columns - ONE } else { column - ONE });
        read(if column + ONE == columns { W(0) } else { column + ONE });
    }

    fn clamped(column, columns, a; read) {
        read(W((column + a).0.saturating_sub(2)).min(columns - ONE));
    }

    fn signed(column, b; read) {
        let at = (column.0 as i32).wrapping_sub(b);
        if at >= 0 {
            read(W(at as usize));
        }
    }

    fn narrow(row, column, a; read) {
        read(W(usize::from((row * a + column).0 as u8)));
    }

    fn divided(row, column, a; read) {
        if a.0 != 0 {
            read(column / a + (row % a) * W(3));
        }
    }

    fn shifted(column, b; read) {
        read(((column >> 1) ^ W(5)) << (b as usize & 3));
    }

    fn counted(row, a, b; read) {
        for turn in b as usize & 1..a.0 & 63 {
            read(row * a + W(turn));
        }
    }

    fn halved(column, a; read) {
        let mut stride = a;
        while stride.0 > 0 {
            read(column + stride);
            stride >>= 1;
        }
    }
}

/// Each group reads a row that starts at `shape[1]`, and reverses it.
#[kernel]
pub fn mirror(item: Item, shape: [u16; 2], x: &[u8], tile: Local<[u8]>, out: &mut u8) {
    let ([stride, first], local) = (shape.map(usize::from).map(W), W(item.local_index()));
    tile.set(
        local.0,
        x[(W(item.group_index()) * stride + first + local).0],
    );
    item.barrier();
    *out = tile.get((W(item.local_count()) - ONE - local).0);
}

#[test]
fn groups_and_local_memory_have_their_bounds() {
    crate::support::on_each_device(|queue| {
        let x = queue.buffer(&Vec::from_iter(0..99))?;
        let run = |len, tile| {
            let mut out = queue.zeroed(6)?;
            mirror::launch(
                queue,
                NdRange::new(6, 3),
                [10, 5],
                &x.slice(..len),
                tile,
                &mut out,
            )?;
            out.to_vec()
        };
        assert_eq!(run(18, 3)?, [7, 6, 5, 17, 16, 15]);
        for (len, tile) in [(17, 3), (18, 2)] {
            assert_eq!(
                run(len, tile).unwrap_err().kind(),
                ErrorKind::KernelPanicked
            );
        }
        Ok(())
    });
}

/// Its last index depends on 30 selects, each arm of which knows something else.
#[kernel]
pub fn bisect(item: Item, table: &[u32], place: &mut usize) {
    *place = (0..30).rev().fold(0usize, |at, bit| {
        let probe = at.wrapping_add(1 << bit).min(table.len().wrapping_sub(1));
        if table[probe] <= item.index() as u32 {
            probe
        } else {
            at
        }
    });
}

#[test]
fn a_long_chain_of_selects_builds() {
    crate::support::on_each_device(|queue| {
        let mut places = queue.zeroed(6)?;
        bisect::launch(queue, 6, &queue.buffer(&[0, 2, 3, 5])?, &mut places)?;
        assert_eq!(places.to_vec()?, [0, 0, 1, 2, 2, 3]);
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::images::tests::bundle;
    use crate::support::on_each_device;
    use aptus::BufferSlice;
    use aptus_core::proof::Given;
    use aptus_core::record::Launch;

    const ROOM: usize = 4096;

    /// Launches with just enough to read, and with one byte less. The bytes past that exist, so a
    /// missing check does no harm.
    pub(super) fn compare(
        visit: impl Fn(Inputs, &mut dyn FnMut(W<usize>)),
        launch: impl Fn(
            &Queue,
            [usize; 2],
            usize,
            i32,
            &BufferSlice<u8>,
            &mut Buffer<u8>,
        ) -> aptus::Result<()>,
    ) {
        on_each_device(|queue| {
            let mut rng = fastrand::Rng::with_seed(1);
            let bytes: Vec<_> = (0..ROOM).map(|_| rng.u8(..)).collect();
            let x = queue.buffer(&bytes)?;
            for _ in 0..40 {
                let range @ [rows, columns] = [[1, 33], [2, 64], [5, 47]][rng.usize(..3)];
                let a = rng.usize(..70).wrapping_sub(4);
                let (b, mut needed) = (rng.i32(-9..50), 0);
                let sums: Vec<_> = (0..rows * columns)
                    .map(|index| {
                        let (id, mut sum) = ([index / columns, index % columns], 0u8);
                        visit(inputs(id, range, a, b), &mut |W(at)| {
                            needed = at.saturating_add(1).max(needed);
                            sum = sum.wrapping_add(bytes[at % ROOM]);
                        });
                        sum
                    })
                    .collect();
                for len in [needed, needed.saturating_sub(1)].map(|len| len.min(ROOM)) {
                    let mut out = queue.zeroed(sums.len())?;
                    let found = launch(queue, range, a, b, &x.slice(..len), &mut out)
                        .and_then(|()| out.to_vec());
                    let expected = match len == needed {
                        true => Ok(sums.clone()),
                        false => Err(ErrorKind::KernelPanicked),
                    };
                    assert_eq!(
                        found.map_err(|it| it.kind()),
                        expected,
                        "{range:?}, {a}, {b}, {len} bytes"
                    );
                }
            }
            Ok(())
        });
    }

    pub(super) fn assert_proves_a_roomy_launch(path: &str) {
        let Some(bundle) = bundle() else { return };
        let kernel = bundle.kernels.iter().find(|it| it.path == path).unwrap();
        let holds = kernel.codes().filter_map(|code| match &code.launch {
            Launch::OpenCl(code) => Some(code.proof.holds(
                |given| match given {
                    Given::Len(_) => ROOM as u64,
                    _ => 9,
                },
                &mut Vec::new(),
            )),
            _ => None,
        });
        assert_eq!(Vec::from_iter(holds), [true]);
    }
}
