//! Derives every id from the few that the entry point counts.

use super::ask;
use crate::ir::PortableKernel;
use crate::ir::intrinsics::{is_collective, uses_sub_group};
use aptus_core::abi::CPU_SUB_GROUP_SIZE;
use aptus_core::symbols::{Coordinate, Intrinsic};
use aptus_llvm::{Builder, Function, Module, Opcode, Value};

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

/// Shows the optimiser the size of a sub-group, and that each id is one value wherever it is asked for.
/// Returns whether that gives it something new to work with.
pub(super) fn settle<'c>(
    module: &Module<'c>,
    function: Function<'c>,
    kernel: &PortableKernel,
) -> bool {
    let mut is_news = false;
    for question in module
        .functions()
        .into_iter()
        .filter(|question| question.params().is_empty())
    {
        let (Some(intrinsic), calls) = (Intrinsic::from_symbol(&question.name()), question.calls())
        else {
            continue;
        };
        let is_merged = calls
            .iter()
            .flat_map(|call| call.users())
            .any(|user| user.is(Opcode::Phi));
        let answer = match intrinsic {
            _ if calls.is_empty() || is_collective(intrinsic) => continue,
            Intrinsic::SubGroupSize => question.result_type().constant(sub_group_size(kernel)),
            _ if is_merged && calls.len() > 1 => {
                let first = function
                    .entry_block()
                    .first_instruction()
                    .expect("a block ends in a terminator");
                Builder::before(module, first).copy_with(calls[0], &[])
            }
            _ => continue,
        };
        calls.into_iter().for_each(|call| call.replace(answer));
        is_news = true;
    }
    is_news
}

fn sub_group_size(kernel: &PortableKernel) -> u32 {
    kernel.sub_group_size.unwrap_or(CPU_SUB_GROUP_SIZE)
}

/// Returns the tiling, and the size of a sub-group if the kernel can tell.
pub(super) fn lower(module: &Module, kernel: &PortableKernel) -> (Tiling, Option<u32>) {
    let used: Vec<_> = (module.functions().into_iter())
        .filter_map(|function| Some((Intrinsic::from_symbol(&function.name())?, function.calls())))
        .filter(|(_, calls)| !calls.is_empty())
        .collect();
    let uses =
        |wanted: &dyn Fn(Intrinsic) -> bool| used.iter().any(|(intrinsic, _)| wanted(*intrinsic));
    let sub_group_size =
        uses(&|intrinsic| uses_sub_group(intrinsic) && intrinsic != Intrinsic::GroupScratch)
            .then(|| sub_group_size(kernel));
    let uses_axes = kernel.rank > 1
        && uses(&|intrinsic| match intrinsic {
            Intrinsic::Coordinate(Coordinate::GlobalId | Coordinate::LocalId, _) => true,
            _ => intrinsic == Intrinsic::LinearId && kernel.uses_work_group,
        });
    let tiling = match kernel.uses_work_group {
        false if uses_axes => Tiling::LaunchRows,
        false => Tiling::Launch,
        true if uses_axes && kernel.work_group_size.is_none() && sub_group_size.is_none() => {
            Tiling::GroupRows
        }
        true => Tiling::Group,
    };
    for (intrinsic, calls) in used {
        for call in calls {
            let builder = Builder::before(module, call);
            let ids = Ids {
                builder,
                kernel,
                tiling,
                sub_group_size,
            };
            if let Some(derived) = ids.derive(intrinsic) {
                call.replace(derived);
            }
        }
    }
    (tiling, sub_group_size)
}

struct Ids<'a, 'm, 'c> {
    builder: Builder<'m, 'c>,
    kernel: &'a PortableKernel,
    tiling: Tiling,
    sub_group_size: Option<u32>,
}

impl<'c> Ids<'_, '_, 'c> {
    fn get(&self, intrinsic: Intrinsic) -> Value<'c> {
        let size = self.builder.context().int(64);
        (self.derive(intrinsic)).unwrap_or_else(|| ask(&self.builder, &intrinsic.symbol(), size))
    }

    fn along(&self, coordinate: Coordinate, axis: usize) -> Value<'c> {
        self.get(Intrinsic::Coordinate(coordinate, axis))
    }

    /// `None` for what the entry point provides.
    fn derive(&self, intrinsic: Intrinsic) -> Option<Value<'c>> {
        use Coordinate::*;
        let (b, size) = (&self.builder, self.builder.context().int(64));
        let in_group = matches!(self.tiling, Tiling::Group | Tiling::GroupRows);
        let rank = usize::from(self.kernel.rank);
        Some(match intrinsic {
            Intrinsic::Coordinate(GlobalId | LocalId | GroupId, axis) if axis >= rank => {
                size.zero()
            }
            Intrinsic::Coordinate(LocalSize, axis) => {
                size.constant(self.kernel.work_group_size?.axes()[axis])
            }
            Intrinsic::Coordinate(GlobalId, _) if self.tiling == Tiling::Launch => {
                self.get(Intrinsic::LinearId)
            }
            Intrinsic::Coordinate(GlobalId, axis) if in_group => {
                let first = b.mul(self.along(GroupId, axis), self.along(LocalSize, axis));
                b.add(first, self.along(LocalId, axis))
            }
            Intrinsic::Coordinate(LocalId, axis) if self.tiling == Tiling::Group => {
                let divide = |id, axis| b.binary(Opcode::UDiv, id, self.along(LocalSize, axis));
                let id = (0..axis).fold(self.get(Intrinsic::LocalLinearId), divide);
                match axis + 1 == rank {
                    true => id,
                    false => b.binary(Opcode::URem, id, self.along(LocalSize, axis)),
                }
            }
            Intrinsic::LinearId if in_group => self.linear(GlobalId, GlobalSize),
            Intrinsic::LocalLinearId if self.tiling == Tiling::GroupRows => {
                self.linear(LocalId, LocalSize)
            }

            Intrinsic::SubGroupId => {
                let shift = size.constant(self.sub_group_size?.ilog2());
                b.binary(Opcode::LShr, self.get(Intrinsic::LocalLinearId), shift)
            }
            _ => return None,
        })
    }

    fn linear(&self, id: Coordinate, size: Coordinate) -> Value<'c> {
        let slowest = usize::from(self.kernel.rank) - 1;
        (0..slowest)
            .rev()
            .fold(self.along(id, slowest), |outer, axis| {
                self.builder.add(
                    self.builder.mul(outer, self.along(size, axis)),
                    self.along(id, axis),
                )
            })
    }
}
