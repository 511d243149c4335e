//! Tells the optimiser what every launch guarantees, so that bounds checks fold.
//!
//! An id or size that the kernel's rank or required sizes fix becomes a constant, and every other gets a `range`.
//! A global id is below the global size.
//! Parameters get the alignment, aliasing and length that their kinds promise. The runtime refuses any launch
//! that would break these facts.
//!
//! ```text
//! ; with #[reqd_work_group_size(64)]
//! %size = call i64 @aptus.local_size.0()    =>    64
//! %id = call i64 @aptus.local_id.0()              declare range(i64 0, 64) i64 @aptus.local_id.0()
//! ```

use crate::front::requirements::{DeclaredSizes, KernelSignature};
use crate::ir::intrinsics::{Grouping, call_with_facts, properties};
use crate::ir::kernel_function;
use aptus_core::abi::{LOCAL_ALIGN, Param, ParamKind};
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Attribute, Builder, Function, IntPredicate, Module, Opcode, Slot};
use std::ops::RangeInclusive;

/// No device has a larger work-group.
const MAX_GROUP: u64 = 1 << 16;
const MAX_SUB_GROUP: u64 = 64;
const MAX_SIZE: u64 = i64::MAX as u64;

fn intrinsics<'c>(module: &Module<'c>) -> impl Iterator<Item = (Function<'c>, Intrinsic)> {
    let used = module
        .functions()
        .into_iter()
        .filter(|it| it.value().is_used());
    used.filter_map(|function| Some((function, Intrinsic::from_symbol(&function.name())?)))
}

/// Whether the kernel can tell how its work-items are grouped.
pub(crate) fn uses_work_group(module: &Module, params: &[Param]) -> bool {
    (params.iter()).any(|param| matches!(param.kind, ParamKind::Local | ParamKind::LocalSlice))
        || intrinsics(module)
            .any(|(_, intrinsic)| properties(intrinsic).grouping != Grouping::Nothing)
}

pub(crate) fn apply_launch_facts(
    module: &Module,
    signature: &KernelSignature,
    sizes: &DeclaredSizes,
) {
    let kernel = kernel_function(module);
    if signature.rank == 1 {
        // One name for one value lets the optimiser see that two indices are equal.
        use_first_axis(module, Intrinsic::LinearId, Coordinate::GlobalId);
        use_first_axis(module, Intrinsic::LocalLinearId, Coordinate::LocalId);
    }
    for (function, intrinsic) in intrinsics(module) {
        match values_of(intrinsic, signature.rank, sizes).map(RangeInclusive::into_inner) {
            Some((least, most)) if least == most => {
                for call in function.calls() {
                    call.replace(call.ty().constant(least));
                }
            }
            Some((least, most)) => {
                let range = Attribute::Range64(least, most.saturating_add(1));
                function.add_attribute(Slot::Result, range);
                function.add_attribute(Slot::Result, Attribute::Flag("noundef"));
            }
            None => {}
        }
    }
    bound_global_ids(module, signature.rank);
    for (index, param) in signature.params.iter().enumerate() {
        describe_param(kernel, 2 * index, param);
    }
    // No device has a C library for the optimiser to call.
    kernel.add_attribute(Slot::Function, Attribute::Text("no-builtins", ""));
}

/// A stencil tests its neighbours against the range, and half of those tests then fold.
fn bound_global_ids(module: &Module, rank: u8) {
    let size = module.context().int(64);
    for axis in 0..rank.into() {
        let symbols = [Coordinate::GlobalId, Coordinate::GlobalSize]
            .map(|it| Intrinsic::Coordinate(it, axis).symbol());
        if symbols.iter().all(|it| !module.calls_to(it).is_empty()) {
            let mut entry = kernel_function(module)
                .entry_block()
                .instructions()
                .into_iter();
            let b = Builder::before(
                module,
                entry
                    .find(|it| !it.is(Opcode::Alloca))
                    .expect("a block has an end"),
            );
            let [id, range] = symbols.map(|symbol| call_with_facts(&b, &symbol, size, &[]));
            b.intrinsic("llvm.assume", &[], &[b.icmp(IntPredicate::Ult, id, range)]);
        }
    }
}

fn use_first_axis(module: &Module, linear: Intrinsic, coordinate: Coordinate) {
    let symbol = Intrinsic::Coordinate(coordinate, 0).symbol();
    for call in module.calls_to(&linear.symbol()) {
        let b = Builder::before(module, call);
        call.replace(call_with_facts(&b, &symbol, call.ty(), &[]));
    }
}

fn values_of(intrinsic: Intrinsic, rank: u8, sizes: &DeclaredSizes) -> Option<RangeInclusive<u64>> {
    use Coordinate::*;
    let extents = sizes.work_group.as_ref().map(|need| need.value);
    let largest = sizes.largest_work_group();
    // A limit may be beyond every device, and then says nothing.
    let cap = if extents.is_some() {
        u64::MAX
    } else {
        MAX_GROUP
    };
    let group = largest
        .and_then(|it| it.product())
        .unwrap_or(MAX_GROUP)
        .min(cap);
    let along = |axis: usize| largest.map_or(MAX_GROUP, |it| it.axes()[axis]).min(cap);
    let sub_group = sizes.sub_group.as_ref().map(|it| it.value.max(1).into());
    let size = |known: Option<u64>, most| known.map_or(1..=most, |size| size..=size);
    Some(match intrinsic {
        Intrinsic::Coordinate(GlobalId | LocalId | GroupId, axis) if axis >= rank.into() => 0..=0,
        Intrinsic::Coordinate(_, axis) if axis >= rank.into() => 1..=1,
        Intrinsic::Coordinate(GlobalId | GroupId, _) | Intrinsic::LinearId => 0..=MAX_SIZE - 1,
        Intrinsic::Coordinate(GlobalSize | GroupCount, _) => 1..=MAX_SIZE,
        Intrinsic::Coordinate(LocalId, axis) => 0..=along(axis) - 1,
        Intrinsic::Coordinate(LocalSize, axis) => {
            size(extents.map(|extents| extents.axes()[axis]), along(axis))
        }
        Intrinsic::LocalLinearId => 0..=group - 1,
        Intrinsic::SubGroupSize => size(sub_group, MAX_SUB_GROUP),
        Intrinsic::SubGroupLane => 0..=sub_group.unwrap_or(MAX_SUB_GROUP) - 1,
        Intrinsic::SubGroupId => 0..=(group - 1) / sub_group.unwrap_or(1),
        _ => return None,
    })
}

fn describe_param(kernel: Function, pointer: usize, param: &Param) {
    use Attribute::{Flag, Int};
    let mut facts = vec![Flag("nonnull"), Flag("noundef")];
    let read_only = [Flag("noalias"), Flag("readonly")];
    let mut align = param.align;
    match param.kind {
        ParamKind::Value => facts.extend(
            read_only
                .into_iter()
                .chain([Int("dereferenceable", param.size)]),
        ),
        ParamKind::Slice => facts.extend(read_only),
        ParamKind::Element => facts.push(Flag("noalias")),
        // Memory that work-items share is not `noalias`: that would let accesses cross a barrier.
        ParamKind::Atomics | ParamKind::Scatter => {}
        ParamKind::Local | ParamKind::LocalSlice => align = LOCAL_ALIGN,
    }
    for fact in facts.into_iter().chain([Int("align", align)]) {
        if !matches!(fact, Int(_, 0)) {
            kernel.add_attribute(Slot::Param(pointer), fact);
        }
    }
    kernel.add_attribute(Slot::Param(pointer + 1), Flag("noundef"));
    if let Some(most) = MAX_SIZE.checked_div(param.size) {
        kernel.add_attribute(Slot::Param(pointer + 1), Attribute::Range64(0, most + 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    use aptus_core::requirements::{Extents, Needed};

    #[test]
    fn fixed_sizes_become_constants_and_shared_memory_may_alias() {
        let ir = "define i64 @aptus.kernel(ptr %slice, i64 %len, ptr %atomics, i64 %count) {
              %1 = call i64 @aptus.local_size.0()
              %2 = call i64 @aptus.global_id.1()
              %3 = call i64 @aptus.local_linear_id()
              %sum = add i64 %1, %2
              %all = add i64 %sum, %3
              ret i64 %all
            }";
        let signature = KernelSignature::for_tests(&[ParamKind::Slice, ParamKind::Atomics]);
        let work_group = Extents::new(&[64]).map(|value| Needed {
            value,
            at: Default::default(),
        });
        let sizes = DeclaredSizes {
            work_group,
            ..Default::default()
        };
        let pass = |ir: &mut Module| {
            apply_launch_facts(ir, &signature, &sizes);
            assert!(
                ir.to_string()
                    .contains("range(i64 0, 64) i64 @aptus.local_id.0")
            );
        };
        insta::assert_snapshot!(after(ir, pass), @r"
        define i64 @aptus.kernel(ptr noalias noundef nonnull readonly align 4 %slice, i64 noundef range(i64 0, 2305843009213693952) %len, ptr noundef nonnull align 4 %atomics, i64 noundef range(i64 0, 2305843009213693952) %count) {
          %1 = call i64 @aptus.local_id.0()
          %sum = add i64 64, 0
          %all = add i64 %sum, %1
          ret i64 %all
        }
        ");
    }
}
