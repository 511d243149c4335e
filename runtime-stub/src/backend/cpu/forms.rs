//! The entries that a kernel has for one instruction set.

use super::race::Race;
use crate::backend::LinkedCode;
use aptus_core::abi::CpuEntry;
use aptus_core::proof::Proof;
use aptus_core::record::CpuCode;

/// One form of a kernel, or two that are raced. Either all have their checks, or all rely on one proof.
pub(super) struct Forms {
    /// The favourite comes first.
    pub(super) entries: Vec<CpuEntry>,
    pub(super) race: Race,
    /// The most that any of them has.
    pub(super) lanes: u64,
    pub(super) scratch: u64,
}

impl Forms {
    /// The forms for the instruction set of `chosen` that keep their checks, and those that a proof spares some.
    pub(super) fn of(chosen: LinkedCode) -> (Self, Option<(Self, &'static Proof)>) {
        let mut all = Vec::from_iter(
            chosen
                .siblings()
                .filter(|it| code(*it).0.isa == code(chosen).0.isa),
        );
        // Of two forms, the compiler lists the favourite last, and `chosen` is a favourite.
        all.push(chosen);
        all.reverse();
        let (proven, checked): (Vec<_>, _) = all.into_iter().partition(|it| code(*it).1.is_some());
        let proof = proven.first().and_then(|it| code(*it).1);
        (
            Self::new(&checked),
            proof.map(|proof| (Self::new(&proven), proof)),
        )
    }

    fn new(forms: &[LinkedCode]) -> Self {
        let entry = |linked: &LinkedCode| {
            // SAFETY: for CPU code the build helper links the address of a `CpuEntry`.
            unsafe { std::mem::transmute::<*const u8, CpuEntry>(linked.bytes.start) }
        };
        let codes = || forms.iter().map(|&linked| code(linked).0);
        Self {
            entries: forms.iter().map(entry).collect(),
            race: Race::new(),
            lanes: codes().map(|code| code.lanes.into()).fold(1, u64::max),
            scratch: codes().map(|code| code.scratch).fold(0, u64::max),
        }
    }
}

pub(super) fn code(linked: LinkedCode) -> (&'static CpuCode, Option<&'static Proof>) {
    (linked.code.launch.cpu()).expect("the CPU prefers only its own code")
}
