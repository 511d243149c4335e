//! Replaces the kernel by the entries that CUDA launches, and gives each thread its work-items.
//!
//! The pass needs a kernel in canonical form. It leaves a module for NVPTX, with no intrinsic of aptus, no check and no
//! guard, but with stack slots and [opaque calls](super::opaque) that later passes remove.
//!
//! [`aptus_core::cuda`] describes the entries. If [coarsening](super::coarsening) pays, a kernel that uses its work-group
//! gets a second entry. Any other kernel has one entry with both mappings, so that one launch serves any range:
//!
//! ```text
//!                    if block < header.coarse_blocks {
//!                        run the work-items i, i + stride, .. interleaved
//! kernel(i)    =>        (if a speculation is wrong, run them one by one instead)
//!                    } else if i < size {
//!                        run the work-item i
//!                    }
//! ```

use super::body::{CoarseThread, emit_body};
use super::coarsening::Coarsening;
use super::entry::{Entry, Mapping};
use super::facts::KernelFacts;
use super::place::Place;
use crate::ir::kernel_function;
use crate::transform::ids::linear;
use aptus_core::cuda::{Header, MAX_GRID, coarse_entry};
use aptus_core::record::CudaCode;
use aptus_llvm::{BasicBlock, IntPredicate, Module, Value};
use std::mem::offset_of;

/// Returns what the runtime must know to launch the entries.
pub(super) fn define_entries<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
    symbol: &str,
) -> CudaCode {
    let (portable, coarsening) = (kernel.portable, Coarsening::choose(module, kernel));
    let group = portable.work_group_size.map(|size| size.axes());
    let group = group.filter(|_| portable.uses_work_group);
    let entry = Entry::new(module, kernel, symbol, group, Mapping::OneItem);
    match &coarsening {
        Some(coarsening) if group.is_none() => emit_both_mappings(&entry, coarsening),
        _ => {
            let place = Place::of_thread(&entry, Mapping::OneItem);
            if !portable.uses_work_group {
                exit_if_outside(&entry, &place, None);
            }
            emit_body(&entry, &[place], None);
        }
    }
    entry.builder.ret(None);

    if let Some((coarsening, mut threads)) = coarsening.as_ref().zip(group) {
        let (axis, name) = (coarsening.axis, coarse_entry(symbol));
        threads[axis] /= coarsening.items;
        let mapping = Mapping::Coarsened { axis };
        let entry = Entry::new(module, kernel, &name, Some(threads), mapping);
        let first = Place::of_thread(&entry, mapping);
        if entry.has_several_groups() {
            exit_unless_below(&entry, first.group_id[0], first.group_count[0]);
        }
        // Nothing is speculated in a kernel that uses its work-group, so it needs no fallback.
        let (_, fallback) = emit_coarsened(&entry, coarsening, first);
        fallback.erase();
    }
    kernel_function(module).erase();
    let (items, axis) = coarsening.map_or((1, 0), |it| (it.items, it.axis));
    CudaCode {
        items_per_thread: items as u32,
        axis: axis as u8,
        starts_early: kernel.starts_early(),
    }
}

/// Runs the work-items from `first` on, and ends the thread. Returns their places, and the empty fallback block.
fn emit_coarsened<'c>(
    entry: &Entry<'_, 'c>,
    coarsening: &Coarsening,
    first: Place<'c>,
) -> (Vec<Place<'c>>, BasicBlock<'c>) {
    let place = |item| first.shifted(&entry.builder, coarsening.axis, item * coarsening.stride);
    let places = Vec::from_iter((0..coarsening.items).map(place));
    let fallback = entry.builder.new_block();
    let coarse = CoarseThread {
        coarsening,
        fallback,
    };
    emit_body(entry, &places, Some(coarse));
    entry.builder.ret(None);
    (places, fallback)
}

fn exit_unless_below<'c>(entry: &Entry<'_, 'c>, id: Value<'c>, limit: Value<'c>) {
    entry.exit_unless(entry.builder.icmp(IntPredicate::Ult, id, limit));
}

/// Ends the thread if `place` is beyond the range on any axis but `except`.
fn exit_if_outside<'c>(entry: &Entry<'_, 'c>, place: &Place<'c>, except: Option<usize>) {
    for axis in (0..entry.kernel.portable.rank.into()).filter(|&axis| Some(axis) != except) {
        exit_unless_below(entry, place.global_id[axis], place.global_size[axis]);
    }
}

/// For a kernel that does not use its work-group. It leaves the builder where a single work-item has finished.
fn emit_both_mappings<'c>(entry: &Entry<'_, 'c>, coarsening: &Coarsening) {
    let (builder, i64) = (&entry.builder, entry.builder.context().int(64));
    let (axis, items, stride) = (coarsening.axis, coarsening.items, coarsening.stride);
    let coarse_blocks = entry.header_at(builder, offset_of!(Header, coarse_blocks));
    let block = entry.register("ctaid", axis, MAX_GRID[axis]);
    let one_item = entry.continue_if(builder.icmp(IntPredicate::Ult, block, coarse_blocks));

    let mut first = Place::of_thread(entry, Mapping::Coarsened { axis });
    exit_if_outside(entry, &first, Some(axis));
    let (id, items_in_block) = ([first.local_id[axis], block], i64.constant(stride * items));
    first.global_id[axis] = match stride {
        1 => entry.narrow(builder.mul(first.global_id[axis], i64.constant(items))),
        _ => linear(builder, &id, &[items_in_block; 2]),
    };
    let (places, fallback) = emit_coarsened(entry, coarsening, first);

    builder.move_to_end(one_item);
    let mut place = Place::of_thread(entry, Mapping::OneItem);
    let skipped = builder.mul(coarse_blocks, i64.constant(items - 1));
    let group = builder.add(place.group_id[axis], skipped);
    let id = [place.local_id[axis], group];
    place.global_id[axis] = linear(builder, &id, &[place.local_size[axis]; 2]);
    exit_if_outside(entry, &place, None);
    if !fallback.value().is_used() {
        fallback.erase();
        return emit_body(entry, &[place], None);
    }

    // One copy of the kernel, in a loop, serves both the thread with one work-item and the thread that falls back.
    let (in_range, header) = (builder.block(), builder.new_block());
    builder.jump(header);
    builder.move_to_end(fallback);
    builder.jump(header);
    builder.move_to_end(header);
    let [id, last] = [(); 2].map(|()| builder.phi(i64));
    let enter = |from: BasicBlock<'c>, [first, end]: [Value<'c>; 2]| {
        id.add_incoming(first, from);
        last.add_incoming(end, from);
    };
    let ends = [0, places.len() - 1].map(|item| places[item].global_id[axis]);
    enter(in_range, [place.global_id[axis]; 2]);
    enter(fallback, ends);
    let mut place = Place::of_thread(entry, Mapping::OneItem);
    place.global_id[axis] = id;
    emit_body(entry, &[place], None);
    let done = entry.continue_if(builder.icmp(IntPredicate::Ne, id, last));
    let next = builder.add(id, i64.constant(stride));
    enter(builder.block(), [next, last]);
    builder.jump(header);
    builder.move_to_end(done);
}
