//! Fits SPIR-V to a device and a launch, before the driver compiles it.

use aptus_core::opencl::Switch;

/// What is changed in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tuning {
    /// [`Switch::Proven`]
    pub(super) is_proven: bool,
    /// [`Switch::ExactRange`]
    pub(super) has_exact_range: bool,
    /// How many work-items the driver must run side by side. The image requires no number of its own.
    pub(super) lanes: Option<u32>,
}

const HEADER_WORDS: usize = 5;

const ENTRY_POINT: u32 = 15;
const EXECUTION_MODE: u32 = 16;
const CAPABILITY: u32 = 17;
const SPEC_CONSTANT_TRUE: u32 = 48;
const SPEC_CONSTANT_FALSE: u32 = 49;
const DECORATE: u32 = 71;

const SPEC_ID: u32 = 1;
const SUBGROUP_SIZE: u32 = 35;
const SUBGROUP_DISPATCH: u32 = 58;

impl Tuning {
    /// What is not SPIR-V is left for the driver to refuse.
    pub(super) fn apply(self, image: &[u8]) -> Vec<u32> {
        let words = image.as_chunks().0.iter();
        let words: Vec<_> = words.map(|&word| u32::from_le_bytes(word)).collect();
        let (header, mut rest) = words.split_at(HEADER_WORDS.min(words.len()));
        let (mut tuned, mut set) = (header.to_vec(), Vec::new());
        if self.lanes.is_some() {
            tuned.extend([2 << 16 | CAPABILITY, SUBGROUP_DISPATCH]);
        }
        while let Some(&first) = rest.first() {
            let instruction;
            (instruction, rest) = rest.split_at((first as usize >> 16).clamp(1, rest.len()));
            let start = tuned.len();
            tuned.extend(instruction);
            match (first & 0xffff, &instruction[1..], self.lanes) {
                (ENTRY_POINT, &[_, entry, ..], Some(lanes)) => {
                    tuned.extend([4 << 16 | EXECUTION_MODE, entry, SUBGROUP_SIZE, lanes]);
                }
                (DECORATE, &[constant, SPEC_ID, id], _) if self.sets(id) => set.push(constant),
                (SPEC_CONSTANT_FALSE, [_, constant], _) if set.contains(constant) => {
                    tuned[start] = 3 << 16 | SPEC_CONSTANT_TRUE;
                }
                _ => {}
            }
        }
        tuned
    }

    fn sets(self, id: u32) -> bool {
        self.is_proven && id == Switch::Proven as u32
            || self.has_exact_range && id == Switch::ExactRange as u32
    }
}
