//! What all values have in common.

use super::api::{Ref, copy_bytes, copy_text, refs, take_message};
use super::{Function, Global, Opcode, Type, TypeKind, call, handle, linked_list};
use std::fmt;

handle!(Value);

/// Asks one of LLVM's `LLVMIsA*` functions. Unlike the numbers of `LLVMValueKind`, they mean the same in every version.
macro_rules! is_a {
    ($query:ident, $value:expr) => {
        !call!($query($value.0)).is_null()
    };
}

impl<'c> Value<'c> {
    /// A constant vector.
    pub fn vector(elements: &[Self]) -> Self {
        let (elements, count) = refs(elements);
        Self::wrap(call!(LLVMConstVector(elements, count)))
    }

    /// A constant array, which is not empty.
    pub fn array(elements: &[Self]) -> Self {
        let (element, (elements, count)) = (elements[0].ty(), refs(elements));
        Self::wrap(call!(LLVMConstArray2(element.0, elements, count.into())))
    }

    /// True for poison too.
    pub fn is_undefined(self) -> bool {
        call!(LLVMIsUndef(self.0)) != 0
    }

    /// Whether it is a constant of which every bit is zero.
    pub fn is_zero(self) -> bool {
        call!(LLVMIsNull(self.0)) != 0
    }

    pub(super) fn is_instruction(self) -> bool {
        is_a!(LLVMIsAInstruction, self)
    }

    pub(super) fn is_constant_expression(self) -> bool {
        is_a!(LLVMIsAConstantExpr, self)
    }

    pub fn ty(self) -> Type<'c> {
        Type::wrap(call!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        copy_text(|len| call!(LLVMGetValueName2(self.0, len)))
    }

    pub fn set_name(self, name: &str) {
        call!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    /// True for globals and functions too.
    pub fn is_constant(self) -> bool {
        call!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_argument(self) -> bool {
        is_a!(LLVMIsAArgument, self)
    }

    pub fn is_inline_asm(self) -> bool {
        is_a!(LLVMIsAInlineAsm, self)
    }

    /// The template of inline assembly.
    pub fn assembly(self) -> Option<String> {
        self.is_inline_asm()
            .then(|| copy_text(|len| call!(LLVMGetInlineAsmAsmString(self.0, len))))
    }

    /// A constant array of bytes, unless all are zero.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        let is_bytes =
            is_a!(LLVMIsAConstantDataArray, self) && call!(LLVMIsConstantString(self.0)) != 0;
        is_bytes.then(|| copy_bytes(|len| call!(LLVMGetAsString(self.0, len))))
    }

    pub fn as_function(self) -> Option<Function<'c>> {
        is_a!(LLVMIsAFunction, self).then(|| Function::wrap(self.0))
    }

    pub fn as_global(self) -> Option<Global<'c>> {
        is_a!(LLVMIsAGlobalVariable, self).then(|| Global::wrap(self.0))
    }

    fn is_small_int(self) -> bool {
        is_a!(LLVMIsAConstantInt, self) && matches!(self.ty().kind(), TypeKind::Int(..=64))
    }

    /// A constant integer of at most 64 bits, zero-extended.
    pub fn as_u64(self) -> Option<u64> {
        self.is_small_int()
            .then(|| call!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// A constant integer of at most 64 bits, sign-extended.
    pub fn as_i64(self) -> Option<i64> {
        self.is_small_int()
            .then(|| call!(LLVMConstIntGetSExtValue(self.0)))
    }

    /// An element of a constant vector, array or struct.
    pub fn element(self, index: u32) -> Option<Self> {
        self.is_constant()
            .then(|| Self::nullable(call!(LLVMGetAggregateElement(self.0, index))))?
    }

    /// Only instructions and constants have any.
    fn operand_count(self) -> u32 {
        match self.is_instruction() || self.is_constant() {
            true => call!(LLVMGetNumOperands(self.0)) as u32,
            false => 0,
        }
    }

    pub fn operands(self) -> Vec<Self> {
        (0..self.operand_count())
            .filter_map(|index| Self::nullable(call!(LLVMGetOperand(self.0, index))))
            .collect()
    }

    pub fn operand(self, index: usize) -> Self {
        self.check_operand(index);
        Self::wrap(call!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn set_operand(self, index: usize, operand: Self) {
        self.check_operand(index);
        call!(LLVMSetOperand(self.expect(&[]), index as u32, operand.0));
    }

    fn check_operand(self, index: usize) {
        assert!(
            index < self.operand_count() as usize,
            "no operand {index} in {self:?}"
        );
    }

    /// One entry for each use.
    pub fn users(self) -> Vec<Self> {
        let uses = linked_list(call!(LLVMGetFirstUse(self.0)), |usage| {
            call!(LLVMGetNextUse(usage))
        });
        uses.map(|usage| Self::wrap(call!(LLVMGetUser(usage))))
            .collect()
    }

    pub fn is_used(self) -> bool {
        !call!(LLVMGetFirstUse(self.0)).is_null()
    }

    pub fn replace_uses(self, new: Self) {
        assert_eq!(
            self.ty(),
            new.ty(),
            "a replacement for {self:?} has another type"
        );
        call!(LLVMReplaceAllUsesWith(self.0, new.0));
    }

    /// The raw handle of a global, a function, an `alloca` or a memory access.
    fn expect_aligned(self) -> Ref {
        use Opcode::*;
        if self.as_global().is_some() || self.as_function().is_some() {
            return self.0;
        }
        self.expect(&[Alloca, Load, Store, AtomicRmw, CmpXchg])
    }

    pub fn alignment(self) -> u32 {
        call!(LLVMGetAlignment(self.expect_aligned()))
    }

    pub fn set_alignment(self, bytes: u32) {
        call!(LLVMSetAlignment(self.expect_aligned(), bytes));
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(take_message(call!(LLVMPrintValueToString(self.0))).trim())
    }
}
