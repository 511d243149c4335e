//! Turns a portable kernel into the *item function*, which takes a work-item's place as arguments.
//!
//! One thread can then run any work-item, or several.

use super::SHARED;
use crate::compiler::backend::KERNEL;
use crate::llvm::{
    AtomicOp, Attribute, Builder, Function, Linkage, Module, Opcode, Ordering, Slot, Value,
};
use aptus_core::cuda::{GROUP_SCRATCH, WARP};
use aptus_core::symbols::{Coordinate, Intrinsic};

pub(super) const NAME: &str = "aptus.item";

/// A work-item's place in a launch. All values are `i64`.
#[derive(Clone, Copy)]
pub(super) struct Place<'c> {
    pub(super) global_id: [Value<'c>; 3],
    pub(super) global_size: [Value<'c>; 3],
    pub(super) local_id: [Value<'c>; 3],
    pub(super) local_size: [Value<'c>; 3],
    pub(super) group_id: [Value<'c>; 3],
    pub(super) group_count: [Value<'c>; 3],
    pub(super) lane: Value<'c>,
}

impl<'c> Place<'c> {
    const LEN: usize = 19;

    /// The last arguments of the item function.
    pub(super) fn values(&self) -> Vec<Value<'c>> {
        let axes = [
            self.global_id,
            self.global_size,
            self.local_id,
            self.local_size,
            self.group_id,
            self.group_count,
        ];
        [axes.as_flattened(), &[self.lane]].concat()
    }

    /// The parameters through which the item function receives its place.
    pub(super) fn of(item: Function<'c>) -> Self {
        let params = item.params();
        let values = &params[params.len() - Self::LEN..];
        let axes = |nth: usize| std::array::from_fn(|axis| values[3 * nth + axis]);
        Self {
            global_id: axes(0),
            global_size: axes(1),
            local_id: axes(2),
            local_size: axes(3),
            group_id: axes(4),
            group_count: axes(5),
            lane: values[18],
        }
    }

    fn coordinate(&self, coordinate: Coordinate) -> [Value<'c>; 3] {
        match coordinate {
            Coordinate::GlobalId => self.global_id,
            Coordinate::GlobalSize => self.global_size,
            Coordinate::LocalId => self.local_id,
            Coordinate::LocalSize => self.local_size,
            Coordinate::GroupId => self.group_id,
            Coordinate::GroupCount => self.group_count,
        }
    }
}

/// The row-major index of `id` among `size`.
pub(super) fn linear<'c>(
    builder: &Builder<'_, 'c>,
    id: &[Value<'c>],
    size: &[Value<'c>],
) -> Value<'c> {
    let mut axes = id.iter().zip(size).rev();
    let (&slowest, _) = axes.next().expect("a launch has an axis");
    axes.fold(slowest, |outer, (&id, &size)| {
        builder
            .add(builder.mul(outer, size).with_nuw(), id)
            .with_nuw()
    })
}

/// Replaces the kernel with the item function. Of the aptus intrinsics, only panics and
/// [`Intrinsic::GroupUniform`] remain in it.
pub(super) fn create<'c>(module: &Module<'c>, rank: usize, capability: u16) -> Function<'c> {
    let kernel = (module.function(KERNEL)).expect("a portable kernel holds its function");
    let context = module.context();
    let mut params: Vec<_> = kernel.params().iter().map(|param| param.ty()).collect();
    params.extend([context.int(64); Place::LEN]);
    let item = module.add_function(NAME, context.void().function(&params));
    item.absorb(kernel);
    item.set_linkage(Linkage::Internal);
    for flag in ["alwaysinline", "convergent", "nounwind"] {
        item.add_attribute(Slot::Function, Attribute::Flag(flag));
    }
    let lowering = Lowering {
        place: Place::of(item),
        rank,
        capability,
    };
    for function in module.functions() {
        let Some(intrinsic) = Intrinsic::from_symbol(&function.name()) else {
            continue;
        };
        if matches!(intrinsic, Intrinsic::Panic | Intrinsic::GroupUniform) {
            continue;
        }
        for call in function.calls() {
            let value =
                lowering.lower(&Builder::before(module, call), intrinsic, &call.arguments());
            call.replace(value);
        }
        function.erase();
    }
    item
}

/// The name of the intrinsic for `bar.sync`, and whether it takes the barrier's number.
pub(super) fn barrier_intrinsic(module: &Module) -> (&'static str, bool) {
    match module.context().llvm().version() {
        ..=20 => ("llvm.nvvm.barrier0", false),
        _ => ("llvm.nvvm.barrier.cta.sync.aligned.all", true),
    }
}

struct Lowering<'c> {
    place: Place<'c>,
    rank: usize,
    capability: u16,
}

impl<'c> Lowering<'c> {
    fn lower(
        &self,
        builder: &Builder<'_, 'c>,
        intrinsic: Intrinsic,
        arguments: &[Value<'c>],
    ) -> Value<'c> {
        let (place, rank, context) = (&self.place, self.rank, builder.context());
        let (i32, i64) = (context.int(32), context.int(64));
        // Lanes that have exited, or that a partial warp lacks, are not waited for.
        let whole_warp = i32.all_ones();
        let local_linear_id = || linear(builder, &place.local_id[..rank], &place.local_size);
        match intrinsic {
            Intrinsic::Coordinate(coordinate, axis) => place.coordinate(coordinate)[axis],
            Intrinsic::LinearId => linear(builder, &place.global_id[..rank], &place.global_size),
            Intrinsic::LocalLinearId => local_linear_id(),
            Intrinsic::SubGroupSize => i64.constant(WARP),
            Intrinsic::SubGroupId => {
                builder.binary(Opcode::UDiv, local_linear_id(), i64.constant(WARP))
            }
            Intrinsic::SubGroupLane => place.lane,
            Intrinsic::Barrier | Intrinsic::VouchedBarrier => {
                let (name, numbered) = barrier_intrinsic(builder.module());
                builder.intrinsic(name, &[], numbered.then(|| i32.zero()).as_slice())
            }
            Intrinsic::GroupScratch => group_scratch(builder),
            Intrinsic::Shuffle => {
                let operands = [
                    whole_warp,
                    arguments[0],
                    arguments[1],
                    i32.constant(WARP - 1),
                ];
                builder.intrinsic("llvm.nvvm.shfl.sync.idx.i32", &[], &operands)
            }
            Intrinsic::Ballot => {
                let votes = builder.intrinsic(
                    "llvm.nvvm.vote.ballot.sync",
                    &[],
                    &[whole_warp, arguments[0]],
                );
                builder.resize(votes, i64)
            }
            Intrinsic::AtomicAddF32 | Intrinsic::AtomicAddF64 => builder.atomic(
                AtomicOp::FAdd,
                arguments[0],
                arguments[1],
                Ordering::Relaxed,
            ),
            Intrinsic::ApproxExp2 => approximate(builder, "ex2", arguments[0]),
            Intrinsic::ApproxLog2 => approximate(builder, "lg2", arguments[0]),
            Intrinsic::ApproxSin => approximate(builder, "sin", arguments[0]),
            Intrinsic::ApproxCos => approximate(builder, "cos", arguments[0]),
            Intrinsic::ApproxRecip => approximate(builder, "rcp", arguments[0]),
            Intrinsic::ApproxRsqrt => approximate(builder, "rsqrt", arguments[0]),
            Intrinsic::ApproxSqrt => approximate(builder, "sqrt", arguments[0]),
            Intrinsic::ApproxTanh if self.capability >= 75 => {
                builder.pure_assembly("tanh.approx.f32 $0, $1;", "=f,f", context.f32(), arguments)
            }
            Intrinsic::ApproxTanh => tanh_from_exp2(builder, arguments[0]),
            _ => unreachable!("another stage lowers {intrinsic:?}"),
        }
    }
}

fn group_scratch<'c>(builder: &Builder<'_, 'c>) -> Value<'c> {
    let (module, context) = (builder.module(), builder.context());
    let known =
        (module.globals().into_iter()).find(|global| global.value().name() == "aptus.scratch");
    let scratch = known.unwrap_or_else(|| {
        let ty = context.int(8).array(GROUP_SCRATCH);
        let scratch = module.add_global("aptus.scratch", ty, SHARED);
        scratch.set_initializer(ty.poison());
        scratch.set_linkage(Linkage::Internal);
        scratch.value().set_alignment(16);
        scratch
    });
    builder.cast(Opcode::AddrSpaceCast, scratch.value(), context.pointer())
}

/// Assembly, because LLVM renames the intrinsics for these between versions.
fn approximate<'c>(builder: &Builder<'_, 'c>, operation: &str, x: Value<'c>) -> Value<'c> {
    builder.pure_assembly(
        &format!("{operation}.approx.ftz.f32 $0, $1;"),
        "=f,f",
        x.ty(),
        &[x],
    )
}

/// For GPUs before Turing: `1 - 2 / (1 + e^2x)`, or `x` where that would cancel.
fn tanh_from_exp2<'c>(builder: &Builder<'_, 'c>, x: Value<'c>) -> Value<'c> {
    let (ty, real) = (x.ty(), |value| x.ty().real(value));
    let exponent = builder.binary(Opcode::FMul, x, real(2.0 * std::f64::consts::LOG2_E));
    let sum = builder.binary(
        Opcode::FAdd,
        approximate(builder, "ex2", exponent),
        real(1.0),
    );
    let operands = [approximate(builder, "rcp", sum), real(-2.0), real(1.0)];
    let far = builder.intrinsic("llvm.fma", &[ty], &operands);
    let magnitude = builder.intrinsic("llvm.fabs", &[ty], &[x]);
    let is_near = builder.fcmp(
        crate::llvm::FloatPredicate::Olt,
        magnitude,
        real(1.0 / 128.0),
    );
    builder.select(is_near, x, far)
}
