//! Chooses which ids the entry point counts, and derives the others from those.
//!
//! It runs on the phases, so that each derives its own ids. Afterwards the kernel asks only for sizes, for the lane in
//! a sub-group, and for the ids that its [`Tiling`] counts. With work-groups of 64:
//!
//! ```text
//!                                            %group = call @aptus.group_id.0()
//! %id = call @aptus.global_id.0()    =>      %local = call @aptus.local_linear_id()
//!                                            %id = %group * 64 + %local
//! ```

use crate::ir::PortableKernel;
use crate::ir::calls::query;
use crate::ir::intrinsics::uses_sub_group;
use crate::transform::ids::Ids;
use aptus_core::abi::CPU_SUB_GROUP_SIZE;
use aptus_core::symbols::Coordinate::{GlobalId, GroupId, LocalId, LocalSize};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Module};

/// Which work-items share a gang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tiling {
    /// Any run of the launch. The entry point counts the linear id.
    Launch,
    /// A run within a row of the launch. It counts the global ids too.
    LaunchRows,
    /// Any run of a work-group. It counts the group's ids and the local linear id.
    Group,
    /// A run within a row of a work-group, which spares divisions by a size that is not a constant.
    /// It counts the group's ids and the local ids.
    GroupRows,
}

pub(super) fn sub_group_size(kernel: &PortableKernel) -> u32 {
    kernel.sub_group_size.unwrap_or(CPU_SUB_GROUP_SIZE)
}

/// Returns the tiling, and the size of a sub-group if the kernel can tell.
pub(super) fn derive_ids(module: &Module, kernel: &PortableKernel) -> (Tiling, Option<u32>) {
    let used: Vec<_> = (module.functions().into_iter())
        .filter_map(|function| Some((Intrinsic::from_symbol(&function.name())?, function.calls())))
        .filter(|(_, calls)| !calls.is_empty())
        .collect();
    let uses = |wanted: &dyn Fn(Intrinsic) -> bool| used.iter().any(|used| wanted(used.0));
    let has_sub_groups = uses(&|it| uses_sub_group(it) && it != Intrinsic::GroupScratch);
    let uses_axes = kernel.rank > 1
        && uses(&|intrinsic| match intrinsic {
            Intrinsic::Coordinate(GlobalId | LocalId, _) => true,
            _ => intrinsic == Intrinsic::LinearId && kernel.uses_work_group,
        });
    let tiling = match kernel.uses_work_group {
        false if uses_axes => Tiling::LaunchRows,
        false => Tiling::Launch,
        true if uses_axes && kernel.work_group_size.is_none() && !has_sub_groups => {
            Tiling::GroupRows
        }
        true => Tiling::Group,
    };
    let is_derived = |id| match id {
        Intrinsic::Coordinate(GlobalId | LocalId | GroupId, axis) if axis >= kernel.rank.into() => {
            true
        }
        Intrinsic::Coordinate(GlobalId, _) => tiling != Tiling::LaunchRows,
        Intrinsic::Coordinate(LocalId, _) => tiling == Tiling::Group,
        Intrinsic::Coordinate(LocalSize, _) => kernel.work_group_size.is_some(),
        Intrinsic::LinearId => kernel.uses_work_group,
        Intrinsic::LocalLinearId => tiling == Tiling::GroupRows,
        _ => id == Intrinsic::SubGroupId,
    };
    let i64 = module.context().int(64);
    for (id, calls) in used.into_iter().filter(|used| is_derived(used.0)) {
        for call in calls {
            let builder = Builder::before(module, call);
            call.replace(
                Ids::new(&builder, kernel, &|ids, id| match id {
                    Intrinsic::SubGroupSize => Some(i64.constant(sub_group_size(kernel))),
                    Intrinsic::Coordinate(GlobalId, _) if tiling == Tiling::Launch => {
                        Some(ids.get(Intrinsic::LinearId))
                    }
                    _ => (!is_derived(id)).then(|| query(&builder, &id.symbol(), i64)),
                })
                .get(id),
            );
        }
    }
    (tiling, has_sub_groups.then(|| sub_group_size(kernel)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, kernel};

    fn derive(uses_work_group: bool, tiling: Tiling) -> String {
        let ir = "define i64 @aptus.kernel() {
              %y = call i64 @aptus.global_id.1()
              ret i64 %y
            }";
        let mut kernel = kernel(&[]);
        (kernel.rank, kernel.uses_work_group) = (2, uses_work_group);
        after(ir, |module| {
            assert_eq!(derive_ids(module, &kernel), (tiling, None))
        })
    }

    #[test]
    fn a_work_group_derives_its_global_ids() {
        insta::assert_snapshot!(derive(true, Tiling::GroupRows), @r"
        define i64 @aptus.kernel() {
          %1 = call i64 @aptus.group_id.1()
          %2 = call i64 @aptus.local_size.1()
          %3 = mul nuw i64 %1, %2
          %4 = call i64 @aptus.local_id.1()
          %5 = add nuw i64 %3, %4
          ret i64 %5
        }
        ");
    }

    #[test]
    fn a_plain_range_counts_its_global_ids() {
        insta::assert_snapshot!(derive(false, Tiling::LaunchRows), @r"
        define i64 @aptus.kernel() {
          %y = call i64 @aptus.global_id.1()
          ret i64 %y
        }
        ");
    }
}
