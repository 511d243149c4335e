//! Derives the ids of a work-item from those that a back end gives.
//!
//! A kernel may ask for any id, but each kind of hardware counts only some. A back end says which, and [`Ids`] emits
//! the arithmetic for the rest:
//!
//! ```text
//! local id        = local linear id / the faster local sizes % this local size
//! local linear id = the local ids in row-major order
//! global id       = group id * local size + local id
//! linear id       = the global ids in row-major order
//! sub-group id    = local linear id / sub-group size
//! sub-group lane  = local linear id % sub-group size
//! ```
//!
//! The back end must give the sizes, the group ids, and either the local ids or the local linear id. It is not asked
//! for a required work-group size, nor for an axis that the launch lacks. The size of a sub-group must be a constant
//! power of two. All values are `i64`, and axis 0 varies fastest.

use crate::ir::PortableKernel;
use aptus_core::symbols::Coordinate::{self, *};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Opcode, Value};
use std::cell::RefCell;
use std::collections::HashMap;

/// Gives an id or a size that the back end has, or `None` for one that is to be derived.
type NativeIds<'a, 'c> = &'a dyn Fn(&Ids<'_, 'c>, Intrinsic) -> Option<Value<'c>>;

/// The ids of one work-item. Each is emitted once, so the builder must not move out of their reach.
pub(crate) struct Ids<'a, 'c> {
    builder: &'a Builder<'a, 'c>,
    kernel: &'a PortableKernel,
    hardware: NativeIds<'a, 'c>,
    emitted: RefCell<HashMap<Intrinsic, Value<'c>>>,
}

impl<'a, 'c> Ids<'a, 'c> {
    pub(crate) fn new(
        builder: &'a Builder<'a, 'c>,
        kernel: &'a PortableKernel,
        hardware: NativeIds<'a, 'c>,
    ) -> Self {
        Self {
            builder,
            kernel,
            hardware,
            emitted: RefCell::default(),
        }
    }

    pub(crate) fn get(&self, id: Intrinsic) -> Value<'c> {
        if let Some(&value) = self.emitted.borrow().get(&id) {
            return value;
        }
        let value = match constant(self.kernel, id) {
            Some(number) => self.builder.context().int(64).constant(number),
            None => (self.hardware)(self, id).unwrap_or_else(|| self.derive(id)),
        };
        self.emitted.borrow_mut().insert(id, value);
        value
    }

    pub(crate) fn along(&self, coordinate: Coordinate, axis: usize) -> Value<'c> {
        self.get(Intrinsic::Coordinate(coordinate, axis))
    }

    pub(crate) fn axes(&self, coordinate: Coordinate) -> [Value<'c>; 3] {
        [0, 1, 2].map(|axis| self.along(coordinate, axis))
    }

    /// Computes `id` from other ids, even if the back end gives it.
    pub(crate) fn derive(&self, id: Intrinsic) -> Value<'c> {
        let (builder, slowest) = (self.builder, usize::from(self.kernel.rank) - 1);
        // `row * size + id` along one axis.
        let within = |row, size, id, axis| {
            let first = builder.mul(row, self.along(size, axis)).with_nuw();
            builder.add(first, self.along(id, axis)).with_nuw()
        };
        let row_major = |id, size| {
            let faster = (0..slowest).rev();
            faster.fold(self.along(id, slowest), |row, axis| {
                within(row, size, id, axis)
            })
        };
        match id {
            Intrinsic::Coordinate(GlobalId, axis) => {
                within(self.along(GroupId, axis), LocalSize, LocalId, axis)
            }
            Intrinsic::Coordinate(LocalId, axis) => {
                let sizes = (0..slowest).map(|axis| self.along(LocalSize, axis));
                delinearise(builder, self.get(Intrinsic::LocalLinearId), sizes, axis)
            }
            Intrinsic::LinearId => row_major(GlobalId, GlobalSize),
            Intrinsic::LocalLinearId => row_major(LocalId, LocalSize),
            Intrinsic::SubGroupId | Intrinsic::SubGroupLane => {
                let local = self.get(Intrinsic::LocalLinearId);
                let size = self.get(Intrinsic::SubGroupSize).as_u64();
                let size = size.expect("the size of a sub-group is a constant");
                match id {
                    Intrinsic::SubGroupId => builder.lshr(local, local.ty().constant(size.ilog2())),
                    _ => builder.and(local, local.ty().constant(size - 1)),
                }
            }
            _ => unreachable!("the back end must give {id:?}"),
        }
    }
}

/// The value of `id`, if it is the same in every launch of `kernel`.
fn constant(kernel: &PortableKernel, id: Intrinsic) -> Option<u64> {
    match id {
        Intrinsic::Coordinate(coordinate, axis) if axis >= kernel.rank.into() => match coordinate {
            GlobalId | LocalId | GroupId => Some(0),
            GlobalSize | LocalSize | GroupCount => Some(1),
        },
        Intrinsic::Coordinate(LocalSize, axis) if kernel.uses_work_group => {
            Some(kernel.work_group_size?.axes()[axis])
        }
        _ => None,
    }
}

/// `row * width + column`, which must not overflow.
pub(crate) fn linear<'c>(
    builder: &Builder<'_, 'c>,
    row: Value<'c>,
    width: Value<'c>,
    column: Value<'c>,
) -> Value<'c> {
    let first = builder.mul(row, width).with_nuw();
    builder.add(first, column).with_nuw()
}

/// The position along `axis` of a row-major `index`. `sizes` may leave out the slowest axis, which spares a remainder.
pub(crate) fn delinearise<'c>(
    builder: &Builder<'_, 'c>,
    index: Value<'c>,
    mut sizes: impl Iterator<Item = Value<'c>>,
    axis: usize,
) -> Value<'c> {
    let divide = |index, size| builder.binary(Opcode::UDiv, index, size);
    let row = sizes.by_ref().take(axis).fold(index, divide);
    (sizes.next()).map_or(row, |size| builder.binary(Opcode::URem, row, size))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::{after, kernel};

    /// Returns `wanted` in a launch of rank 2, where the back end gives the parameter of each id's name.
    fn derive(params: &str, wanted: Intrinsic) -> String {
        let ir = format!("define i64 @aptus.kernel({params}) {{ ret i64 poison }}");
        after(&ir, |module| {
            let function = kernel_function(module);
            let (end, mut kernel) = (function.instructions()[0], kernel(&[]));
            kernel.rank = 2;
            let hardware = |_: &Ids, id: Intrinsic| match id {
                Intrinsic::SubGroupSize => Some(module.context().int(64).constant(16)),
                _ => (function.params().into_iter())
                    .find(|param| format!("aptus.{}", param.name()) == id.symbol()),
            };
            let builder = Builder::before(module, end);
            end.set_operand(0, Ids::new(&builder, &kernel, &hardware).get(wanted));
        })
    }

    #[test]
    fn the_linear_id_follows_from_the_group_and_the_local_linear_id() {
        let given = "i64 %local_linear_id, i64 %group_id.0, i64 %group_id.1, i64 %local_size.0, i64 %local_size.1, i64 %global_size.0";
        insta::assert_snapshot!(derive(given, Intrinsic::LinearId), @r"
        define i64 @aptus.kernel(i64 %local_linear_id, i64 %group_id.0, i64 %group_id.1, i64 %local_size.0, i64 %local_size.1, i64 %global_size.0) {
          %1 = mul nuw i64 %group_id.1, %local_size.1
          %2 = udiv i64 %local_linear_id, %local_size.0
          %3 = add nuw i64 %1, %2
          %4 = mul nuw i64 %3, %global_size.0
          %5 = mul nuw i64 %group_id.0, %local_size.0
          %6 = urem i64 %local_linear_id, %local_size.0
          %7 = add nuw i64 %5, %6
          %8 = add nuw i64 %4, %7
          ret i64 %8
        }
        ");
    }

    #[test]
    fn the_sub_group_follows_from_the_local_ids() {
        let given = "i64 %local_id.0, i64 %local_id.1, i64 %local_size.0";
        insta::assert_snapshot!(derive(given, Intrinsic::SubGroupId), @r"
        define i64 @aptus.kernel(i64 %local_id.0, i64 %local_id.1, i64 %local_size.0) {
          %1 = mul nuw i64 %local_id.1, %local_size.0
          %2 = add nuw i64 %1, %local_id.0
          %3 = lshr i64 %2, 4
          ret i64 %3
        }
        ");
    }

    #[test]
    fn what_is_given_or_constant_takes_no_arithmetic() {
        let returned = |coordinate, axis| {
            let text = derive("i64 %global_id.1", Intrinsic::Coordinate(coordinate, axis));
            text.lines().nth(1).unwrap().trim().to_owned()
        };
        assert_eq!(returned(GlobalId, 1), "ret i64 %global_id.1");
        assert_eq!(returned(GlobalId, 2), "ret i64 0");
        assert_eq!(returned(LocalSize, 2), "ret i64 1");
    }
}
