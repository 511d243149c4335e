//! Tells the optimiser what every launch guarantees, so that bounds checks fold.

use crate::front::requirements::{Header, Sizes};
use crate::ir::intrinsics::{Grouping, declare_facts, properties};
use aptus_core::abi::{LOCAL_ALIGN, Param, ParamKind};
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Attribute, Builder, Function, Module, Slot};
use std::ops::RangeInclusive;

/// No device has a larger work-group.
const MAX_GROUP: u64 = 1 << 16;
const MAX_SUB_GROUP: u64 = 64;
const MAX_SIZE: u64 = i64::MAX as u64;

fn intrinsics<'c>(module: &Module<'c>) -> impl Iterator<Item = (Function<'c>, Intrinsic)> {
    let used = module
        .functions()
        .into_iter()
        .filter(|function| function.value().is_used());
    used.filter_map(|function| Some((function, Intrinsic::from_symbol(&function.name())?)))
}

/// Whether the kernel can tell how its work-items are grouped.
pub(crate) fn uses_work_group(module: &Module, params: &[Param]) -> bool {
    (params.iter()).any(|param| matches!(param.kind, ParamKind::Local | ParamKind::LocalSlice))
        || intrinsics(module)
            .any(|(_, intrinsic)| properties(intrinsic).grouping != Grouping::Nothing)
}

pub(crate) fn apply_facts(module: &Module, kernel: Function, header: &Header, sizes: &Sizes) {
    if header.rank == 1 {
        // One name for one value lets the optimiser see that two indices are equal.
        rename(
            module,
            Intrinsic::LinearId,
            Intrinsic::Coordinate(Coordinate::GlobalId, 0),
        );
        rename(
            module,
            Intrinsic::LocalLinearId,
            Intrinsic::Coordinate(Coordinate::LocalId, 0),
        );
    }
    for (function, intrinsic) in intrinsics(module) {
        let Some((least, most)) =
            values_of(intrinsic, header.rank, sizes).map(RangeInclusive::into_inner)
        else {
            continue;
        };
        if least == most {
            for call in function.calls() {
                call.replace(call.ty().constant(least));
            }
        } else {
            function.add_attribute(
                Slot::Result,
                Attribute::Range64(least, most.saturating_add(1)),
            );
            function.add_attribute(Slot::Result, Attribute::Flag("noundef"));
        }
    }
    for (index, param) in header.params.iter().enumerate() {
        describe_param(kernel, 2 * index, param);
    }
    // No device has a C library for the optimiser to call.
    kernel.add_attribute(Slot::Function, Attribute::Text("no-builtins", ""));
}

fn rename(module: &Module, from: Intrinsic, to: Intrinsic) {
    for call in module
        .function(&from.symbol())
        .into_iter()
        .flat_map(Function::calls)
    {
        let renamed = Builder::before(module, call).call_named(&to.symbol(), call.ty(), &[]);
        renamed.callee().map(declare_facts);
        call.replace(renamed);
    }
}

fn values_of(intrinsic: Intrinsic, rank: u8, sizes: &Sizes) -> Option<RangeInclusive<u64>> {
    use Coordinate::*;
    let extents = sizes.work_group.as_ref().map(|need| need.value);
    let group = extents
        .and_then(|extents| extents.product())
        .unwrap_or(MAX_GROUP);
    let sub_group = sizes
        .sub_group
        .as_ref()
        .map(|need| u64::from(need.value.max(1)));
    let size = |known: Option<u64>, most| known.map_or(1..=most, |size| size..=size);
    Some(match intrinsic {
        Intrinsic::Coordinate(GlobalId | LocalId | GroupId, axis) if axis >= rank.into() => 0..=0,
        Intrinsic::Coordinate(_, axis) if axis >= rank.into() => 1..=1,
        Intrinsic::Coordinate(GlobalId | GroupId, _) | Intrinsic::LinearId => 0..=MAX_SIZE - 1,
        Intrinsic::Coordinate(GlobalSize | GroupCount, _) => 1..=MAX_SIZE,
        Intrinsic::Coordinate(LocalId, axis) => {
            0..=extents.map_or(MAX_GROUP, |extents| extents.axes()[axis]) - 1
        }
        Intrinsic::Coordinate(LocalSize, axis) => {
            size(extents.map(|extents| extents.axes()[axis]), MAX_GROUP)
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
    // Memory that work-items share is not `noalias`: that would let accesses cross a barrier.
    let (facts, align): (&[_], _) = match param.kind {
        ParamKind::Value => (
            &[
                Flag("noalias"),
                Flag("readonly"),
                Int("dereferenceable", param.size),
            ],
            param.align,
        ),
        ParamKind::Slice => (&[Flag("noalias"), Flag("readonly")], param.align),
        ParamKind::Element => (&[Flag("noalias")], param.align),
        ParamKind::Atomics | ParamKind::Scatter => (&[], param.align),
        ParamKind::Local | ParamKind::LocalSlice => (&[], LOCAL_ALIGN),
    };
    for &fact in facts
        .iter()
        .chain(&[Flag("nonnull"), Flag("noundef"), Int("align", align)])
    {
        if !matches!(fact, Int(_, 0)) {
            kernel.add_attribute(Slot::Param(pointer), fact);
        }
    }
    kernel.add_attribute(Slot::Param(pointer + 1), Flag("noundef"));
    if let Some(most) = MAX_SIZE.checked_div(param.size) {
        kernel.add_attribute(Slot::Param(pointer + 1), Attribute::Range64(0, most + 1));
    }
}
