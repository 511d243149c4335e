//! Replaces the kernel by an entry in which each thread runs a [tile](super::tiling) of work-items.
//!
//! The pass needs what [`define_entries`](super::define_entries) needs, and a launch whose ids fit 32 bits.
//!
//! A tile that would reach past the edge of the range moves back until it fits. It then repeats some work-items of its
//! neighbour, but without their writes. So threads at the edge take the same code as all others, and no longer.
//!
//! ```text
//! work-items  0 1 2 3 4 5 6 7 8 9
//! tiles       a a a a b b b b
//!                         c c C C      only the last two write
//! ```

use super::body::{CoarseThread, emit_body};
use super::entry::{Entry, Mapping};
use super::facts::KernelFacts;
use super::place::Place;
use super::tiling::Tile;
use crate::ir::kernel_function;
use aptus_core::cuda::{MAX_BLOCK, MAX_GRID, tile_stride};
use aptus_llvm::{IntPredicate, Module, Opcode, Value};

/// Where a thread's tile lies along one axis. All values are `i32`.
struct Span<'c> {
    /// Its first work-item, before it moves back.
    start: Value<'c>,
    /// The work-items by which it moves back.
    repeated: Value<'c>,
    size: Value<'c>,
    items: u64,
    stride: u64,
}

pub(super) fn define_tiled_entry<'c>(
    module: &Module<'c>,
    kernel: &KernelFacts<'_, 'c>,
    symbol: &str,
    tile: Tile,
) {
    let lockstep = tile.lockstep(module, kernel);
    let entry = Entry::new(module, kernel, symbol, None, Mapping::OneItem);
    let (builder, i32) = (&entry.builder, module.context().int(32));
    let thread = Place::of_thread(&entry, Mapping::OneItem);
    let spans = Vec::from_iter(
        (0..kernel.portable.rank.into()).map(|axis| span(&entry, &thread, axis, tile.0[axis])),
    );

    let place = |mut item: u64| {
        let mut place = thread;
        for (axis, span) in spans.iter().enumerate() {
            let index = i32.constant(item % span.items);
            let back = builder.mul(span.repeated, i32.constant(span.stride));
            let distance = i32.constant(item % span.items * span.stride);
            let id = builder.add(builder.sub(span.start, back), distance);
            place.global_id[axis] = widen(&entry, id.with_nuw().with_nsw());
            if item % span.items + 1 < span.items {
                let is_own = builder.icmp(IntPredicate::Ule, span.repeated, index);
                place.is_own = Some(place.is_own.map_or(is_own, |it| builder.and(it, is_own)));
            }
            item /= span.items;
        }
        place
    };
    let (places, fallback) = (
        Vec::from_iter((0..tile.count()).map(place)),
        builder.new_block(),
    );
    let coarse = CoarseThread {
        lockstep: &lockstep,
        fallback,
    };
    emit_body(&entry, &places, Some(coarse));
    builder.ret(None);
    if fallback.value().is_used() {
        builder.move_to_end(fallback);
        emit_one_by_one(&entry, thread, &spans, tile);
    } else {
        fallback.erase();
    }
    kernel_function(module).erase();
}

fn widen<'c>(entry: &Entry<'_, 'c>, id: Value<'c>) -> Value<'c> {
    (entry.builder).cast(Opcode::SExt, id, entry.builder.context().int(64))
}

/// Ends the thread if its tile starts beyond the range.
fn span<'c>(entry: &Entry<'_, 'c>, thread: &Place<'c>, axis: usize, items: u64) -> Span<'c> {
    let (builder, i32, stride) = (
        &entry.builder,
        entry.builder.context().int(32),
        tile_stride(axis, items),
    );
    let register = |name, limit| builder.resize(entry.register(name, axis, limit), i32);
    let block = builder.mul(
        register("ctaid", MAX_GRID[axis]),
        register("ntid", u64::from(MAX_BLOCK) + 1),
    );
    let index = builder.add(block, register("tid", MAX_BLOCK.into()));
    let lane = builder.and(index, i32.constant(stride - 1));
    let start = builder.add(
        builder.mul(builder.sub(index, lane), i32.constant(items)),
        lane,
    );
    let size = builder.resize(thread.global_size[axis], i32);
    entry.exit_unless(builder.icmp(IntPredicate::Ult, start, size));
    let end = builder.add(start, i32.constant(items * stride));
    let excess = builder.intrinsic("llvm.usub.sat", &[i32], &[end, size]);
    Span {
        start,
        repeated: match items {
            1 => i32.zero(),
            _ => builder.lshr(excess, i32.constant(stride.ilog2())),
        },
        size,
        items,
        stride,
    }
}

/// Runs the thread's own work-items in a loop, and ends it.
fn emit_one_by_one<'c>(
    entry: &Entry<'_, 'c>,
    mut place: Place<'c>,
    spans: &[Span<'c>],
    tile: Tile,
) {
    let (builder, i32) = (&entry.builder, entry.builder.context().int(32));
    let (before, header) = (builder.block(), builder.new_block());
    builder.jump(header);
    builder.move_to_end(header);
    let item = builder.phi(i32);
    item.add_incoming(i32.zero(), before);
    let (mut rest, mut is_inside) = (item, builder.context().int(1).all_ones());
    for (axis, span) in spans.iter().enumerate() {
        let index = builder.and(rest, i32.constant(span.items - 1));
        let id = builder.add(span.start, builder.mul(index, i32.constant(span.stride)));
        is_inside = builder.and(is_inside, builder.icmp(IntPredicate::Ult, id, span.size));
        place.global_id[axis] = widen(entry, id);
        rest = builder.lshr(rest, i32.constant(span.items.ilog2()));
    }
    let latch = entry.continue_if(is_inside);
    emit_body(entry, &[place], None);
    builder.jump(latch);
    builder.move_to_end(latch);
    let next = builder.add(item, i32.constant(1));
    entry.exit_unless(builder.icmp(IntPredicate::Ult, next, i32.constant(tile.count())));
    item.add_incoming(next, builder.block());
    builder.jump(header);
}

#[cfg(test)]
mod tests {
    use super::super::testing::entries_from;
    use super::*;
    use crate::testing::kernel;
    use aptus_core::abi::ParamKind;

    #[test]
    fn a_tile_at_the_edge_moves_back_and_writes_only_for_its_own_work_items() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %len) {
              %id = call i64 @aptus.global_id.0()
              store i64 %id, ptr %p
              ret void
            }";
        let entry = entries_from(ir, &kernel(&[ParamKind::Scatter]), |module, kernel| {
            define_tiled_entry(module, kernel, "k", Tile([2, 1, 1]));
        });
        insta::assert_snapshot!(entry, @r"
        define ptx_kernel void @k(ptr byval([64 x i8]) align 8 %0, ptr align 4 %1, i64 %2) {
          %4 = getelementptr i8, ptr %0, i64 40
          %5 = load i64, ptr %4, align 8
          %6 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
          %7 = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
          %8 = mul i32 %6, %7
          %9 = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %10 = add i32 %8, %9
          %11 = and i32 %10, 31
          %12 = sub i32 %10, %11
          %13 = mul i32 %12, 2
          %14 = add i32 %13, %11
          %15 = trunc i64 %5 to i32
          %16 = icmp ult i32 %14, %15
          br i1 %16, label %17, label %common.ret
        17:
          %18 = add i32 %14, 64
          %19 = call i32 @llvm.usub.sat.i32(i32 %18, i32 %15)
          %20 = lshr i32 %19, 5
          %21 = mul i32 %20, 32
          %22 = sub i32 %14, %21
          %23 = sext i32 %22 to i64
          %24 = icmp ule i32 %20, 0
          %25 = mul i32 %20, 32
          %26 = sub i32 %14, %25
          %27 = add nuw nsw i32 %26, 32
          %28 = sext i32 %27 to i64
          br i1 %24, label %29, label %30
        common.ret:
          ret void
        29:
          store i64 %23, ptr %1, align 8
          br label %30
        30:
          store i64 %28, ptr %1, align 8
          br label %common.ret
        }
        ");
    }
}
