//! Finds a product and a sum that may become one fused multiply-add, because both have the `contract` flag.

use aptus_llvm::Opcode::{FAdd, FMul, FSub};
use aptus_llvm::{Builder, FastMath, Module, Value};

pub(crate) struct Fusion<'c> {
    sum: Value<'c>,
    pub(crate) product: Value<'c>,
    /// The position of the product among the operands of the sum.
    side: usize,
}

pub(crate) fn may_fuse(value: Value) -> bool {
    value.fast_math().contains(FastMath::CONTRACT)
}

/// Forbids later passes to fuse or regroup arithmetic. LLVM's API can only add flags, so each operation is built again.
pub(crate) fn drop_fast_math(module: &mut Module) {
    let mut flagged = module.instructions();
    flagged.retain(|it| it.fast_math() != FastMath::default());
    for old in flagged {
        let builder = Builder::before(module, old);
        match (old.opcode(), old.callee()) {
            (Some(opcode), _) if opcode.is_binary() => {
                old.replace(builder.binary(opcode, old.operand(0), old.operand(1)))
            }
            (_, Some(callee)) => old.replace(builder.call(callee, &old.arguments())),
            _ => {}
        }
    }
}

impl<'c> Fusion<'c> {
    /// The fusion of `sum`, which may be any instruction, with the first of its products that `is_wanted`.
    pub(crate) fn of(sum: Value<'c>, is_wanted: impl Fn(Value<'c>) -> bool) -> Option<Self> {
        (may_fuse(sum) && (sum.is(FAdd) || sum.is(FSub))).then_some(())?;
        let is_product = |it: Value<'c>| it.is(FMul) && may_fuse(it) && is_wanted(it);
        let side = sum.operands().into_iter().position(is_product)?;
        let product = sum.operand(side);
        Some(Self { sum, product, side })
    }

    /// The two factors and the addend. For a difference, one of them is negated.
    pub(crate) fn operands(&self, b: &Builder<'_, 'c>) -> [Value<'c>; 3] {
        let Self { sum, product, side } = *self;
        let mut operands = [
            product.operand(0),
            product.operand(1),
            sum.operand(1 - side),
        ];
        if sum.is(FSub) {
            let subtracted = if side == 1 { 0 } else { 2 };
            operands[subtracted] = b.fneg(operands[subtracted]);
        }
        operands
    }
}
