//! Gives each thread its work-items, in the forms that [`aptus_core::cuda`] describes.

use super::Kernel;
use super::body::{Team, run_one, run_team};
use super::coarse::Coarsening;
use super::entry::Entry;
use super::place::{Place, linear};
use crate::llvm::{Block, IntPredicate, Module, Value};
use aptus_core::cuda::{Header, coarse_entry};
use std::mem::offset_of;

/// Defines the entries of `kernel`.
pub(super) fn define<'c>(
    module: &Module<'c>,
    kernel: &Kernel<'_, 'c>,
    symbol: &str,
    coarsening: Option<&Coarsening>,
) {
    if !kernel.portable.uses_work_group {
        return define_free(&Entry::new(module, kernel, symbol, None), coarsening);
    }
    let group = kernel.portable.work_group_size.map(|size| size.axes());
    let entry = Entry::new(module, kernel, symbol, group);
    run_one(&entry, entry.place(group));
    entry.builder.ret(None);

    if let Some((coarsening, mut threads)) = coarsening.zip(group) {
        threads[coarsening.axis] /= coarsening.items;
        let entry = Entry::new(module, kernel, &coarse_entry(symbol), Some(threads));
        let team = team(&entry, coarsening, entry.place(group));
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

fn exit_if_outside<'c>(entry: &Entry<'_, 'c>, place: &Place<'c>, axis: usize) {
    entry.exit_unless(entry.builder.icmp(
        IntPredicate::Ult,
        place.global_id[axis],
        place.global_size[axis],
    ));
}

fn define_free<'c>(entry: &Entry<'_, 'c>, coarsening: Option<&Coarsening>) {
    let (builder, mut place) = (&entry.builder, entry.place(None));
    for axis in 0..usize::from(entry.kernel.portable.rank) {
        if coarsening.is_none_or(|coarsening| coarsening.axis != axis) {
            exit_if_outside(entry, &place, axis);
        }
    }
    let Some(coarsening) = coarsening else {
        run_one(entry, place);
        return builder.ret(None);
    };
    let (axis, i64) = (coarsening.axis, builder.context().int(64));
    let (block, thread) = (place.group_id[axis], place.local_id[axis]);
    let coarse_blocks = entry.header_at(builder, offset_of!(Header, coarse_blocks));
    let plain = entry.continue_if(builder.icmp(IntPredicate::Ult, block, coarse_blocks));

    let mut first = place;
    first.global_id[axis] = match coarsening.stride {
        1 => builder
            .mul(place.global_id[axis], i64.constant(coarsening.items))
            .with_nuw(),
        threads => linear(
            builder,
            &[thread, block],
            &[i64.constant(threads * coarsening.items); 2],
        ),
    };
    let team = team(entry, coarsening, first);
    run_team(entry, &team);
    builder.ret(None);

    builder.move_to_end(plain);
    let skipped = builder.mul(coarse_blocks, i64.constant(coarsening.items - 1));
    place.global_id[axis] = linear(
        builder,
        &[thread, builder.add(block, skipped)],
        &[place.local_size[axis]; 2],
    );
    exit_if_outside(entry, &place, axis);
    if team.retreat.value().is_used() {
        run_in_turn(entry, place, &team);
    } else {
        team.retreat.erase();
        run_one(entry, place);
    }
    builder.ret(None);
}

/// One copy of the kernel serves the thread that runs `place`, and the one whose team retreats.
fn run_in_turn<'c>(entry: &Entry<'_, 'c>, mut place: Place<'c>, team: &Team<'_, 'c>) {
    let (builder, i64) = (&entry.builder, entry.builder.context().int(64));
    let Coarsening { axis, stride, .. } = *team.coarsening;
    let (plain, turn) = (builder.block(), builder.new_block());
    builder.jump(turn);
    builder.move_to_end(team.retreat);
    builder.jump(turn);

    builder.move_to_end(turn);
    let [id, last] = [(); 2].map(|()| builder.phi(i64));
    let enter = |from: Block<'c>, first: Value<'c>, end: Value<'c>| {
        id.add_incoming(first, from);
        last.add_incoming(end, from);
    };
    let ends = [0, team.places.len() - 1].map(|item| team.places[item].global_id[axis]);
    enter(plain, place.global_id[axis], place.global_id[axis]);
    enter(team.retreat, ends[0], ends[1]);
    place.global_id[axis] = id;
    run_one(entry, place);
    let done = entry.continue_if(builder.icmp(IntPredicate::Ne, id, last));
    enter(builder.block(), builder.add(id, i64.constant(stride)), last);
    builder.jump(turn);
    builder.move_to_end(done);
}
