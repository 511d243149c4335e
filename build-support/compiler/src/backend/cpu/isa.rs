//! The instruction sets, and what each offers the vectoriser.

use crate::transform::expand::{Family, Hardware};
use aptus_core::record::CpuIsa;
use aptus_llvm::{Llvm, LlvmError, TargetMachine};

pub(super) struct Isa {
    pub(super) name: CpuIsa,
    pub(super) hardware: Hardware,
    /// The 32-bit lanes of a register.
    pub(super) width: u32,
    pub(super) registers: u32,
    /// The most packs that are worth their compile time.
    pub(super) most_packs: u32,
    /// The narrowest element, in bytes, that masked loads and stores take.
    pub(super) narrowest_masked: Option<u64>,
    pub(super) has_gathers: bool,
    /// With mask registers come scatters.
    pub(super) has_mask_registers: bool,
    /// Whether vectors convert between floats and 64-bit integers.
    pub(super) converts_i64: bool,
    cpu: &'static str,
    features: &'static str,
}

const MODERN: Hardware = Hardware {
    family: Family::Cpu,
    fma: true,
    rounding: true,
    half: true,
};

const X86_64: [Isa; 3] = [
    Isa {
        name: CpuIsa::Sse2,
        hardware: Hardware {
            family: Family::Cpu,
            fma: false,
            rounding: false,
            half: false,
        },
        width: 4,
        registers: 16,
        most_packs: 1,
        narrowest_masked: None,
        has_gathers: false,
        has_mask_registers: false,
        converts_i64: false,
        cpu: "x86-64",
        features: "",
    },
    Isa {
        name: CpuIsa::Avx2,
        hardware: MODERN,
        width: 8,
        registers: 16,
        most_packs: 8,
        narrowest_masked: Some(4),
        has_gathers: true,
        has_mask_registers: false,
        converts_i64: false,
        cpu: "x86-64-v3",
        features: "+fast-gather",
    },
    Isa {
        name: CpuIsa::Avx512,
        hardware: MODERN,
        width: 16,
        registers: 32,
        most_packs: 8,
        narrowest_masked: Some(1),
        has_gathers: true,
        has_mask_registers: true,
        converts_i64: true,
        cpu: "x86-64-v4",
        features: "-prefer-256-bit",
    },
];

const AARCH64: [Isa; 1] = [Isa {
    name: CpuIsa::Neon,
    hardware: MODERN,
    width: 4,
    registers: 32,
    most_packs: 8,
    narrowest_masked: None,
    has_gathers: false,
    has_mask_registers: false,
    converts_i64: true,
    cpu: "generic",
    features: "+neon",
}];

impl Isa {
    pub(super) fn of_triple(triple: &str) -> Option<&'static [Self]> {
        match triple.split('-').next()? {
            "x86_64" => Some(&X86_64),
            "aarch64" | "arm64" => Some(&AARCH64),
            _ => None,
        }
    }

    /// The most bytes from which permutes pick a pack of `width` lanes sooner than a gather would.
    pub(super) fn most_window_bytes(&self, width: u32) -> u64 {
        match self.name {
            _ if width < self.width => 0,
            CpuIsa::Avx512 => 8 * 64,
            CpuIsa::Avx2 => 4 * 32,
            CpuIsa::Sse2 | CpuIsa::Neon => 0,
        }
    }

    pub(super) fn machine(&self, llvm: Llvm, triple: &str) -> Result<TargetMachine, LlvmError> {
        TargetMachine::new(llvm, triple, self.cpu, self.features)
    }
}

/// The types that are part of the name of an LLVM intrinsic.
#[derive(Clone, Copy)]
pub(super) enum Overloads {
    Result,
    FirstArgument,
    Both,
}

/// How to name the vector form of an LLVM intrinsic that works on each element, if it has one.
pub(super) fn vector_overloads(intrinsic: &str) -> Option<Overloads> {
    match intrinsic {
        "abs" | "smin" | "smax" | "umin" | "umax" | "ctpop" | "ctlz" | "cttz" | "bswap"
        | "bitreverse" | "fshl" | "fshr" | "sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat"
        | "fabs" | "sqrt" | "fma" | "fmuladd" | "copysign" | "minnum" | "maxnum" | "minimum"
        | "maximum" | "minimumnum" | "maximumnum" | "floor" | "ceil" | "trunc" | "rint"
        | "nearbyint" | "round" | "roundeven" | "canonicalize" => Some(Overloads::Result),
        "is.fpclass" => Some(Overloads::FirstArgument),
        "scmp" | "ucmp" | "fptosi.sat" | "fptoui.sat" => Some(Overloads::Both),
        _ => None,
    }
}
