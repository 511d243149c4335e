//! The enums that mirror LLVM's own: opcodes, predicates, orderings and atomic operations.

/// Declares an enum that mirrors one of LLVM's, with a catch-all for members that the compiler does not know.
/// The [probe](super::probe) checks each number.
macro_rules! mirrored {
    ($(#[$meta:meta])* $name:ident { $($variant:ident = $number:literal $(| $alias:literal)?),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($variant = $number,)* Other = -1 }

        impl $name {
            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(super) fn from_raw(raw: i32) -> Self {
                match raw { $($number $(| $alias)? => Self::$variant,)* _ => Self::Other }
            }
        }
    };
}

// `PtrToInt` also stands for `ptrtoaddr`, which LLVM 22 added and which gives the same integer.
// A `br` has no member, since LLVM 23 split it in two: see `Terminator`.
mirrored!(Opcode {
    Ret = 1, Switch = 3, IndirectBr = 4, Invoke = 5, CallBr = 67, Unreachable = 7, FNeg = 66,
    Add = 8, FAdd = 9, Sub = 10, FSub = 11, Mul = 12, FMul = 13, UDiv = 14, SDiv = 15, FDiv = 16,
    URem = 17, SRem = 18, FRem = 19, Shl = 20, LShr = 21, AShr = 22, And = 23, Or = 24, Xor = 25,
    Alloca = 26, Load = 27, Store = 28, Gep = 29,
    Trunc = 30, ZExt = 31, SExt = 32, FpToUi = 33, FpToSi = 34, UiToFp = 35, SiToFp = 36, FpTrunc = 37,
    FpExt = 38, PtrToInt = 39 | 69, IntToPtr = 40, BitCast = 41, AddrSpaceCast = 60,
    ICmp = 42, FCmp = 43, Phi = 44, Call = 45, Select = 46,
    ExtractElement = 50, InsertElement = 51, ShuffleVector = 52, ExtractValue = 53, InsertValue = 54,
    Fence = 55, CmpXchg = 56, AtomicRmw = 57, Freeze = 68,
});

mirrored!(IntPredicate { Eq = 32, Ne = 33, Ugt = 34, Uge = 35, Ult = 36, Ule = 37, Sgt = 38, Sge = 39, Slt = 40, Sle = 41 });

mirrored!(FloatPredicate {
    False = 0, Oeq = 1, Ogt = 2, Oge = 3, Olt = 4, Ole = 5, One = 6, Ord = 7,
    Uno = 8, Ueq = 9, Ugt = 10, Uge = 11, Ult = 12, Ule = 13, Une = 14, True = 15,
});

mirrored!(Ordering { NotAtomic = 0, Unordered = 1, Relaxed = 2, Acquire = 4, Release = 5, AcqRel = 6, SeqCst = 7 });

mirrored!(AtomicOp {
    Xchg = 0, Add = 1, Sub = 2, And = 3, Nand = 4, Or = 5, Xor = 6, Max = 7, Min = 8, UMax = 9, UMin = 10, FAdd = 11,
});

impl Opcode {
    /// Whether it divides integers, and so can trap.
    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    pub fn is_binary(self) -> bool {
        (Self::Add as i32..=Self::Xor as i32).contains(&(self as i32))
    }

    pub fn is_commutative(self) -> bool {
        use Opcode::*;
        matches!(self, Add | FAdd | Mul | FMul | And | Or | Xor)
    }

    pub fn is_cast(self) -> bool {
        (Self::Trunc as i32..=Self::BitCast as i32).contains(&(self as i32))
            || self == Self::AddrSpaceCast
    }
}

impl IntPredicate {
    pub fn negated(self) -> Self {
        use IntPredicate::*;
        let pairs = [(Eq, Ne), (Ugt, Ule), (Uge, Ult), (Sgt, Sle), (Sge, Slt)];
        let mut both_ways = pairs
            .into_iter()
            .flat_map(|(one, other)| [(one, other), (other, one)]);
        both_ways
            .find(|pair| pair.0 == self)
            .map_or(Other, |pair| pair.1)
    }
}
