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
    pub(super) masked_from: Option<u64>,
    /// Mask registers, and gathers and scatters that are worth using.
    pub(super) predicates: bool,
    /// Vector conversions between floats and 64-bit integers.
    pub(super) converts_long: bool,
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
        masked_from: None,
        predicates: false,
        converts_long: false,
        cpu: "x86-64",
        features: "",
    },
    Isa {
        name: CpuIsa::Avx2,
        hardware: MODERN,
        width: 8,
        registers: 16,
        most_packs: 8,
        masked_from: Some(4),
        predicates: false,
        converts_long: false,
        cpu: "x86-64-v3",
        features: "",
    },
    Isa {
        name: CpuIsa::Avx512,
        hardware: MODERN,
        width: 16,
        registers: 32,
        most_packs: 8,
        masked_from: Some(1),
        predicates: true,
        converts_long: true,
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
    masked_from: None,
    predicates: false,
    converts_long: true,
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

    pub(super) fn machine(&self, llvm: Llvm, triple: &str) -> Result<TargetMachine, LlvmError> {
        TargetMachine::new(llvm, triple, self.cpu, self.features)
    }
}
