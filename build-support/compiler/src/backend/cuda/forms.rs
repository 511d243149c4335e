//! Gives each thread its work-items, in the forms that [`aptus_core::cuda`] describes.

use super::Kernel;
use super::body::{Team, run_one, run_team};
use super::coarse::Coarsening;
use super::entry::{Entry, Mapping};
use super::place::Place;
use crate::transform::ids::linear;
use aptus_core::cuda::{Header, MAX_GRID, coarse_entry};
use aptus_llvm::{BasicBlock, IntPredicate, Module, Value};
use std::mem::offset_of;

/// Defines the entries of `kernel`.
pub(super) fn define<'c>(
    module: &Module<'c>,
    kernel: &Kernel<'_, 'c>,
    symbol: &str,
    coarsening: Option<&Coarsening>,
) {
    if !kernel.portable.uses_work_group {
        return define_free(
            &Entry::new(module, kernel, symbol, None, Mapping::OneItem),
            coarsening,
        );
    }
    let group = kernel.portable.work_group_size.map(|size| size.axes());
    let entry = Entry::new(module, kernel, symbol, group, Mapping::OneItem);
    run_one(&entry, Place::of_thread(&entry, Mapping::OneItem));
    entry.builder.ret(None);

    if let Some((coarsening, mut threads)) = coarsening.zip(group) {
        threads[coarsening.axis] /= coarsening.items;
        let form = Mapping::Coarsened {
            axis: coarsening.axis,
        };
        let entry = Entry::new(module, kernel, &coarse_entry(symbol), Some(threads), form);
        let first = Place::of_thread(&entry, form);
        if entry.has_several_groups() {
            entry.exit_unless(entry.builder.icmp(
                IntPredicate::Ult,
                first.group_id[0],
                first.group_count[0],
            ));
        }
        let team = team(&entry, coarsening, first);
        run_team(&entry, &team);
        entry.builder.ret(None);
        // Nothing is guessed in a work-group.
        team.retreat.erase();
    }
}

fn team<'a, 'c>(
    entry: &Entry<'_, 'c>,
    coarsening: &'a Coarsening,
    first: Place<'c>,
) -> Team<'a, 'c> {
    let place = |item| first.shifted(&entry.builder, coarsening.axis, item * coarsening.stride);
    Team {
        coarsening,
        places: (0..coarsening.items).map(place).collect(),
        retreat: entry.builder.new_block(),
    }
}

/// Ends the thread if `place` is beyond the range on one of `axes`.
fn exit_if_outside<'c>(
    entry: &Entry<'_, 'c>,
    place: &Place<'c>,
    axes: impl Iterator<Item = usize>,
) {
    for axis in axes {
        entry.exit_unless(entry.builder.icmp(
            IntPredicate::Ult,
            place.global_id[axis],
            place.global_size[axis],
        ));
    }
}

fn define_free<'c>(entry: &Entry<'_, 'c>, coarsening: Option<&Coarsening>) {
    let (builder, axes) = (&entry.builder, 0..usize::from(entry.kernel.portable.rank));
    let Some(coarsening) = coarsening else {
        let place = Place::of_thread(entry, Mapping::OneItem);
        exit_if_outside(entry, &place, axes);
        run_one(entry, place);
        return builder.ret(None);
    };
    let (axis, i64) = (coarsening.axis, builder.context().int(64));
    let coarse_blocks = entry.header_at(builder, offset_of!(Header, coarse_blocks));
    let block = entry.register("ctaid", axis, MAX_GRID[axis]);
    let plain = entry.continue_if(builder.icmp(IntPredicate::Ult, block, coarse_blocks));

    let mut first = Place::of_thread(entry, Mapping::Coarsened { axis });
    exit_if_outside(entry, &first, axes.clone().filter(|&other| other != axis));
    first.global_id[axis] = match coarsening.stride {
        1 => entry.narrow(builder.mul(first.global_id[axis], i64.constant(coarsening.items))),
        threads => linear(
            builder,
            &[first.local_id[axis], block],
            &[i64.constant(threads * coarsening.items); 2],
        ),
    };
    let team = team(entry, coarsening, first);
    run_team(entry, &team);
    builder.ret(None);

    builder.move_to_end(plain);
    let mut place = Place::of_thread(entry, Mapping::OneItem);
    let skipped = builder.mul(coarse_blocks, i64.constant(coarsening.items - 1));
    let id = [
        place.local_id[axis],
        builder.add(place.group_id[axis], skipped),
    ];
    place.global_id[axis] = linear(builder, &id, &[place.local_size[axis]; 2]);
    exit_if_outside(entry, &place, axes);
    if team.retreat.value().is_used() {
        run_in_turn(entry, place.global_id[axis], &team);
    } else {
        team.retreat.erase();
        run_one(entry, place);
    }
    builder.ret(None);
}

/// One copy of the kernel serves the thread that runs only the work-item `single`, and the one whose team retreats.
fn run_in_turn<'c>(entry: &Entry<'_, 'c>, single: Value<'c>, team: &Team<'_, 'c>) {
    let (builder, i64) = (&entry.builder, entry.builder.context().int(64));
    let Coarsening { axis, stride, .. } = *team.coarsening;
    let (plain, turn) = (builder.block(), builder.new_block());
    builder.jump(turn);
    builder.move_to_end(team.retreat);
    builder.jump(turn);

    builder.move_to_end(turn);
    let [id, last] = [(); 2].map(|()| builder.phi(i64));
    let enter = |from: BasicBlock<'c>, first: Value<'c>, end: Value<'c>| {
        id.add_incoming(first, from);
        last.add_incoming(end, from);
    };
    let ends = [0, team.places.len() - 1].map(|item| team.places[item].global_id[axis]);
    enter(plain, single, single);
    enter(team.retreat, ends[0], ends[1]);
    let mut place = Place::of_thread(entry, Mapping::OneItem);
    place.global_id[axis] = id;
    run_one(entry, place);
    let done = entry.continue_if(builder.icmp(IntPredicate::Ne, id, last));
    enter(builder.block(), builder.add(id, i64.constant(stride)), last);
    builder.jump(turn);
    builder.move_to_end(done);
}
