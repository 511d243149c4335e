//! The questions that instructions answer.

use super::attribute::attribute_kind;
use super::{
    AtomicOp, Attribute, BasicBlock, FloatPredicate, Function, IntPredicate, Opcode, Ordering,
    Slot, Type, Value, call,
};

/// A `CallBr` is inline assembly that can jump.
const CALLS: &[Opcode] = &[Opcode::Call, Opcode::Invoke, Opcode::CallBr];

/// LLVM's fast-math flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FastMath(u32);

impl FastMath {
    /// LLVM regroups sums only if it may also ignore the sign of zero.
    pub const REASSOCIATE: Self = Self(1 | 1 << 3);
    pub const RECIPROCAL: Self = Self(1 << 4);
    pub const CONTRACT: Self = Self(1 << 5);

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// How a block ends.
#[derive(Clone, Copy)]
pub enum Terminator<'c> {
    Return,
    Unreachable,
    Jump(BasicBlock<'c>),
    Branch {
        condition: Value<'c>,
        then: BasicBlock<'c>,
        otherwise: BasicBlock<'c>,
    },
    Switch,
    Other,
}

impl<'c> Terminator<'c> {
    /// Branches are known by their successors, because their opcodes differ between LLVM versions.
    pub(super) fn of(last: Value<'c>) -> Self {
        match (last.opcode(), &last.block().successors()[..]) {
            (Some(Opcode::Ret), _) => Self::Return,
            (Some(Opcode::Unreachable), _) => Self::Unreachable,
            (Some(Opcode::Switch), _) => Self::Switch,
            (Some(Opcode::IndirectBr | Opcode::Invoke | Opcode::CallBr), _) => Self::Other,
            (_, &[to]) => Self::Jump(to),
            (_, &[then, otherwise]) => Self::Branch {
                condition: Value::wrap(call!(LLVMGetCondition(last.0))),
                then,
                otherwise,
            },
            _ => Self::Other,
        }
    }
}

impl<'c> Value<'c> {
    /// `None` unless the value is an instruction.
    pub fn opcode(self) -> Option<Opcode> {
        self.is_instruction()
            .then(|| Opcode::from_raw(call!(LLVMGetInstructionOpcode(self.0))))
    }

    /// The opcode of an instruction or of a constant expression.
    pub fn operation(self) -> Option<Opcode> {
        self.opcode().or_else(|| {
            self.is_constant_expression()
                .then(|| Opcode::from_raw(call!(LLVMGetConstOpcode(self.0))))
        })
    }

    /// Makes a call, whose result the next instruction returns, a jump that reuses the caller's stack.
    pub fn require_tail_call(self) {
        const MUST_TAIL: i32 = 2;
        call!(LLVMSetTailCallKind(self.expect(&[Opcode::Call]), MUST_TAIL));
    }

    pub fn set_call_convention(self, convention: u32) {
        call!(LLVMSetInstructionCallConv(
            self.expect(&[Opcode::Call]),
            convention
        ));
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// The raw handle, once the opcode is known to be one of `opcodes`; with none listed, any instruction.
    pub(super) fn expect(self, opcodes: &[Opcode]) -> super::api::Ref {
        let fits = self
            .opcode()
            .is_some_and(|opcode| opcodes.is_empty() || opcodes.contains(&opcode));
        assert!(
            fits,
            "expected an instruction of {opcodes:?}, found {self:?}"
        );
        self.0
    }

    pub fn block(self) -> BasicBlock<'c> {
        BasicBlock::wrap(call!(LLVMGetInstructionParent(self.expect(&[]))))
    }

    pub fn previous_instruction(self) -> Option<Self> {
        Self::nullable(call!(LLVMGetPreviousInstruction(self.expect(&[]))))
    }

    pub fn next_instruction(self) -> Option<Self> {
        Self::nullable(call!(LLVMGetNextInstruction(self.expect(&[]))))
    }

    pub fn erase(self) {
        assert!(!self.is_used(), "{self:?} is still used");
        call!(LLVMInstructionEraseFromParent(self.expect(&[])));
    }

    /// Puts `new` in the place of this instruction's result, and erases it.
    pub fn replace(self, new: Self) {
        self.replace_uses(new);
        self.erase();
    }

    /// What a call calls.
    pub fn called_value(self) -> Option<Self> {
        CALLS
            .contains(&self.opcode()?)
            .then(|| Self::wrap(call!(LLVMGetCalledValue(self.0))))
    }

    /// The function that a direct call calls.
    pub fn callee(self) -> Option<Function<'c>> {
        self.called_value()?.as_function()
    }

    /// The LLVM intrinsic that a call calls, as [`Function::intrinsic_name`] gives it.
    pub fn called_intrinsic(self) -> Option<String> {
        self.callee()?.intrinsic_name()
    }

    pub fn arguments(self) -> Vec<Self> {
        let count = call!(LLVMGetNumArgOperands(self.expect(CALLS)));
        (0..count as usize)
            .map(|index| self.operand(index))
            .collect()
    }

    pub fn add_call_attribute(self, slot: Slot, attribute: Attribute) {
        let attribute = attribute.create(self.raw_context());
        call!(LLVMAddCallSiteAttribute(
            self.expect(CALLS),
            slot.index(),
            attribute
        ));
    }

    /// For a `bool` that joins two others, plainly or as a `select`: `And` or `Or`, and which operands those are.
    pub fn connective(self) -> Option<(Opcode, [usize; 2])> {
        match self.opcode()? {
            opcode @ (Opcode::And | Opcode::Or) => Some((opcode, [0, 1])),
            Opcode::Select if self.operand(2).as_u64() == Some(0) => Some((Opcode::And, [0, 1])),
            Opcode::Select if self.operand(1).as_u64() == Some(1) => Some((Opcode::Or, [0, 2])),
            _ => None,
        }
    }

    /// Promises that a call has no effect but its result.
    pub fn with_no_effect(self) -> Self {
        self.add_call_attribute(Slot::Function, Attribute::NO_MEMORY);
        for flag in ["nounwind", "willreturn"] {
            self.add_call_attribute(Slot::Function, Attribute::Flag(flag));
        }
        self
    }

    /// The `align` attribute of a call's argument, or 1.
    pub fn argument_alignment(self, index: usize) -> u64 {
        let attribute = call!(LLVMGetCallSiteEnumAttribute(
            self.expect(&[Opcode::Call]),
            Slot::Param(index).index(),
            attribute_kind("align")
        ));
        if attribute.is_null() {
            1
        } else {
            call!(LLVMGetEnumAttributeValue(attribute))
        }
    }

    pub fn remove_call_attribute(self, slot: Slot, name: &str) {
        let call = self.expect(CALLS);
        call!(LLVMRemoveCallSiteEnumAttribute(
            call,
            slot.index(),
            attribute_kind(name)
        ));
    }

    /// Replaces the condition of a two-way branch.
    pub fn set_condition(self, condition: Self) {
        assert!(matches!(Terminator::of(self), Terminator::Branch { .. }));
        call!(LLVMSetCondition(self.0, condition.0));
    }

    pub fn incoming(self) -> Vec<(Self, BasicBlock<'c>)> {
        let phi = self.expect(&[Opcode::Phi]);
        let pair = |index| {
            (
                Self::wrap(call!(LLVMGetIncomingValue(phi, index))),
                BasicBlock::wrap(call!(LLVMGetIncomingBlock(phi, index))),
            )
        };
        (0..call!(LLVMCountIncoming(phi))).map(pair).collect()
    }

    /// The operand of a phi for its predecessor `block`.
    pub fn incoming_from(self, block: BasicBlock<'c>) -> Self {
        let edge = self.incoming().into_iter().find(|edge| edge.1 == block);
        edge.expect("a phi has an operand for each predecessor").0
    }

    pub fn add_incoming(self, value: Self, from: BasicBlock<'c>) {
        call!(LLVMAddIncoming(
            self.expect(&[Opcode::Phi]),
            &raw const value.0,
            &raw const from.0,
            1
        ));
    }

    pub fn int_predicate(self) -> IntPredicate {
        IntPredicate::from_raw(call!(LLVMGetICmpPredicate(self.expect(&[Opcode::ICmp]))))
    }

    pub fn float_predicate(self) -> FloatPredicate {
        FloatPredicate::from_raw(call!(LLVMGetFCmpPredicate(self.expect(&[Opcode::FCmp]))))
    }

    pub fn allocated_type(self) -> Type<'c> {
        Type::wrap(call!(LLVMGetAllocatedType(self.expect(&[Opcode::Alloca]))))
    }

    /// The type that a `getelementptr` steps over.
    pub fn gep_type(self) -> Type<'c> {
        assert_eq!(self.operation(), Some(Opcode::Gep));
        Type::wrap(call!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// Whether a `getelementptr` instruction promises to stay within an allocation.
    pub fn is_in_bounds(self) -> bool {
        call!(LLVMIsInBounds(self.expect(&[Opcode::Gep]))) != 0
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        let raw = self.expect(&[Opcode::ExtractValue, Opcode::InsertValue]);
        let (start, count) = (call!(LLVMGetIndices(raw)), call!(LLVMGetNumIndices(raw)));
        // SAFETY: the instruction has that many indices, and at least one.
        unsafe { std::slice::from_raw_parts(start, count as usize) }.to_vec()
    }

    /// The address of a load, a store or an atomic instruction.
    pub fn accessed_address(self) -> Option<Self> {
        match self.opcode()? {
            Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg => Some(self.operand(0)),
            Opcode::Store => Some(self.operand(1)),
            _ => None,
        }
    }

    /// Whether this is an atomic load, store, update or compare-and-swap.
    pub fn is_atomic_access(self) -> bool {
        self.is(Opcode::CmpXchg)
            || self.accessed_address().is_some() && self.ordering() != Ordering::NotAtomic
    }

    pub fn is_volatile(self) -> bool {
        call!(LLVMGetVolatile(self.expect(&[
            Opcode::Load,
            Opcode::Store,
            Opcode::AtomicRmw,
            Opcode::CmpXchg
        ]))) != 0
    }

    pub fn set_volatile(self, volatile: bool) {
        call!(LLVMSetVolatile(
            self.expect(&[Opcode::Load, Opcode::Store]),
            volatile.into()
        ));
    }

    pub fn ordering(self) -> Ordering {
        let raw = self.expect(&[
            Opcode::Load,
            Opcode::Store,
            Opcode::AtomicRmw,
            Opcode::Fence,
        ]);
        Ordering::from_raw(call!(LLVMGetOrdering(raw)))
    }

    pub fn set_ordering(self, ordering: Ordering) {
        call!(LLVMSetOrdering(
            self.expect(&[Opcode::Load, Opcode::Store, Opcode::AtomicRmw]),
            ordering as i32
        ));
    }

    /// Makes a `cmpxchg` relaxed, and says whether it was stronger.
    pub fn relax_exchange(self) -> bool {
        let (raw, relaxed) = (self.expect(&[Opcode::CmpXchg]), Ordering::Relaxed as i32);
        let before = [
            call!(LLVMGetCmpXchgSuccessOrdering(raw)),
            call!(LLVMGetCmpXchgFailureOrdering(raw)),
        ];
        call!(LLVMSetCmpXchgSuccessOrdering(raw, relaxed));
        call!(LLVMSetCmpXchgFailureOrdering(raw, relaxed));
        before != [relaxed; 2]
    }

    /// Sets the ordering of a `cmpxchg` that succeeds.
    pub fn set_exchange_ordering(self, ordering: Ordering) {
        call!(LLVMSetCmpXchgSuccessOrdering(
            self.expect(&[Opcode::CmpXchg]),
            ordering as i32
        ));
    }

    pub fn atomic_op(self) -> AtomicOp {
        AtomicOp::from_raw(call!(LLVMGetAtomicRMWBinOp(
            self.expect(&[Opcode::AtomicRmw])
        )))
    }

    /// Forbids a compare-and-swap to fail for no reason.
    pub fn make_strong(self) {
        call!(LLVMSetWeak(self.expect(&[Opcode::CmpXchg]), 0));
    }

    fn can_wrap(self) -> bool {
        matches!(
            self.opcode(),
            Some(Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl | Opcode::Trunc)
        )
    }

    /// Promises no unsigned wrap. A value that was folded to a constant is left alone.
    pub fn with_nuw(self) -> Self {
        if self.can_wrap() {
            call!(LLVMSetNUW(self.0, 1));
        }
        self
    }

    /// Promises no signed wrap, in the same way.
    pub fn with_nsw(self) -> Self {
        if self.can_wrap() {
            call!(LLVMSetNSW(self.0, 1));
        }
        self
    }

    pub fn has_nsw(self) -> bool {
        self.can_wrap() && call!(LLVMGetNSW(self.0)) != 0
    }

    /// Whether this is a `zext` that works as a `sext`.
    pub fn has_nneg(self) -> bool {
        self.is(Opcode::ZExt) && call!(LLVMGetNNeg(self.0)) != 0
    }

    /// Whether this is an `or` that works as an `add`.
    pub fn is_disjoint_or(self) -> bool {
        self.is(Opcode::Or) && call!(LLVMGetIsDisjoint(self.0)) != 0
    }

    /// Whether a division or a shift to the right promises to leave no remainder.
    pub fn is_exact(self) -> bool {
        use Opcode::{AShr, LShr, SDiv, UDiv};
        call!(LLVMGetExact(self.expect(&[UDiv, SDiv, LShr, AShr]))) != 0
    }

    fn takes_fast_math(self) -> bool {
        self.opcode().is_some() && call!(LLVMCanValueUseFastMathFlags(self.0)) != 0
    }

    pub fn fast_math(self) -> FastMath {
        if self.takes_fast_math() {
            FastMath(call!(LLVMGetFastMathFlags(self.0)))
        } else {
            FastMath::default()
        }
    }

    /// Does nothing to a value that takes no such flags.
    pub fn add_fast_math(self, flags: FastMath) {
        if flags != FastMath::default() && self.takes_fast_math() {
            call!(LLVMSetFastMathFlags(self.0, self.fast_math().0 | flags.0));
        }
    }
}
