//! As much memory as there is, and more.

use crate::heap;
use aptus::{Result, prelude::*};
use aptus_stress::{add, fingerprint, write_index};
use libtest_mimic::Failed;

pub fn the_heap_runs_out(queue: &Queue) -> Result<(), Failed> {
    const PIECE: usize = 1 << 20;
    heap::with_room(20 * PIECE, || {
        exhaust_twice(queue, PIECE)?;
        let full = fill(queue, PIECE);
        assert_eq!(
            full[0].to_buffer().unwrap_err().kind(),
            ErrorKind::OutOfMemory
        );
        drop(full);
        let most = queue.zeroed::<u8>(12 * PIECE)?;
        assert_eq!(most.to_vec().unwrap_err().kind(), ErrorKind::OutOfMemory);
        Ok(())
    })
}

pub fn device_memory_runs_out(queue: &Queue) -> Result<(), Failed> {
    let memory = queue.device().memory().ok_or("a GPU knows its memory")?;
    Ok(exhaust_twice(queue, memory as usize / 20)?)
}

/// What one queue frees, another can have.
fn exhaust_twice(queue: &Queue, piece: usize) -> Result<()> {
    let (ones, other) = (queue.buffer(&[1; 4])?, Queue::new(queue.device())?);
    queue.device().preload(&[add::id()])?;
    let mut pieces = fill(queue, piece);
    let count = pieces.len();
    add::launch(queue, 4, &ones, &mut pieces[count - 1])?;
    assert_eq!(pieces[count - 1].slice(3..5).to_vec()?, [1, 0]);
    drop(pieces);
    assert!(fill(&other, piece).len() + 1 >= count);
    Ok(())
}

/// Buffers of `piece` bytes, until there is no room for another. A piece is a twentieth of all.
fn fill(queue: &Queue, piece: usize) -> Vec<Buffer<u32>> {
    let mut pieces = Vec::new();
    loop {
        match queue.zeroed(piece / size_of::<u32>()) {
            Ok(buffer) => pieces.push(buffer),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
                return pieces;
            }
        }
        assert!(pieces.len() <= 20, "the memory does not run out");
    }
}

/// Each work-item gets its own element where the index does not fit in 32 bits.
pub fn more_than_2_32_elements(queue: &Queue) -> Result<(), Failed> {
    const LEN: usize = (1 << 32) + 1001;
    let mut out = queue.zeroed(LEN + 1)?;
    write_index::launch(queue, LEN, &mut out)?;
    for start in [
        0,
        (1 << 29) - 500,
        (1 << 31) - 500,
        (1 << 32) - 500,
        LEN - 1000,
    ] {
        let part = out.slice(start..start + 1000).to_vec()?;
        assert!(
            part.into_iter().eq((start..start + 1000).map(fingerprint)),
            "from {start}"
        );
    }
    assert_eq!(out.slice(LEN..).to_vec()?, [0]);
    Ok(())
}
