//! A sub-group is a warp. These two passes tell LLVM what follows from that, and take any kernel.
//!
//! ```text
//! %size = call i64 @aptus.sub_group.size()
//! %unused = call i32 @aptus.sub_group.shuffle(..)   =>
//! store i64 %size, ptr %p                                store i64 32, ptr %p
//! ```

use aptus_core::cuda::WARP;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Module, Value};

/// Makes the size a constant, so that loops over the lanes can be unrolled.
pub(super) fn fold_sub_group_size(module: &mut Module) {
    for call in module.calls_to(&Intrinsic::SubGroupSize.symbol()) {
        call.replace(call.ty().constant(WARP));
    }
}

/// LLVM keeps a shuffle whose result has no use, since it cannot know that no other lane has one.
pub(super) fn erase_unused_shuffles(module: &mut Module) {
    let shuffles = module.calls_to(&Intrinsic::Shuffle.symbol()).into_iter();
    shuffles
        .filter(|call| !call.is_used())
        .for_each(Value::erase);
}

/// Emits a read of `value` from `lane`. Lanes that have exited, or that a partial warp lacks, are not waited for.
pub(super) fn shuffle<'c>(
    builder: &Builder<'_, 'c>,
    value: Value<'c>,
    lane: Value<'c>,
) -> Value<'c> {
    let (whole_warp, last_lane) = (lane.ty().all_ones(), lane.ty().constant(WARP - 1));
    let operands = [whole_warp, value, lane, last_lane];
    builder.intrinsic("llvm.nvvm.shfl.sync.idx.i32", &[], &operands)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn the_size_is_that_of_a_warp() {
        let ir = "define void @aptus.kernel(ptr %p) {
              %size = call i64 @aptus.sub_group.size()
              store i64 %size, ptr %p
              ret void
            }";
        insta::assert_snapshot!(after(ir, fold_sub_group_size), @r"
        define void @aptus.kernel(ptr %p) {
          store i64 32, ptr %p, align 8
          ret void
        }
        ");
    }

    #[test]
    fn only_a_shuffle_that_is_used_stays() {
        let ir = "define void @aptus.kernel(ptr %p) {
              %unused = call i32 @aptus.sub_group.shuffle(i32 1, i32 0)
              %used = call i32 @aptus.sub_group.shuffle(i32 2, i32 0)
              store i32 %used, ptr %p
              ret void
            }";
        insta::assert_snapshot!(after(ir, erase_unused_shuffles), @r"
        define void @aptus.kernel(ptr %p) {
          %used = call i32 @aptus.sub_group.shuffle(i32 2, i32 0)
          store i32 %used, ptr %p, align 4
          ret void
        }
        ");
    }
}
