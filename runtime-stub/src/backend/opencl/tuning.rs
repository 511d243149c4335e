//! Fits SPIR-V to a device and a launch, before the driver compiles it.

use super::OpenClDevice;
use super::private_memory::PrivateMemory;
use super::spirv::{self, HEADER_WORDS, op::*};
use aptus_core::opencl::{CPU_LANES, Division, Switch};
use aptus_core::record::{Barriers, CpuLanes, OpenClCode, SubGroups};

/// What is changed in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tuning {
    /// [`Switch::Proven`]
    pub(super) is_proven: bool,
    /// [`Switch::ExactRange`]
    pub(super) has_exact_range: bool,
    /// [`Switch::CpuDriver`]
    is_for_cpu: bool,
    /// [`Switch::SoftwareDivision`]
    division: Division,
    lanes: CpuLanes,
    /// PoCL 7 repeats a load where its value is used, even past a barrier, unless it is volatile.
    pins_loads: bool,
}

const SPEC_ID: u32 = 1;
const VOLATILE: u32 = 1;
const VECTOR_TYPE_HINT: u32 = 30;
const FLOAT4: u32 = 4 << 16 | 5;
const SUBGROUP_SIZE: u32 = 35;
const SUBGROUP_DISPATCH: u32 = 58;

impl Tuning {
    /// For the launches that pass the kernel's proof.
    pub(super) fn usual(
        device: &OpenClDevice,
        code: &OpenClCode,
        uses_work_group: bool,
        private: PrivateMemory,
    ) -> Self {
        let is_intel_cpu = device.is_intel_cpu();
        Self {
            is_proven: !code.proof.terms.is_empty(),
            // This driver takes a last work-group that is not full, and would mask all behind a guard.
            has_exact_range: is_intel_cpu && !uses_work_group,
            is_for_cpu: device.is_cpu(),
            division: device.traits.division,
            lanes: match is_intel_cpu && code.sub_groups != SubGroups::Native {
                true if private.allows_lanes() => code.cpu_lanes,
                true => CpuLanes::One,
                false => CpuLanes::Any,
            },
            pins_loads: code.barriers != Barriers::Unused && device.is_pocl(),
        }
    }

    pub(super) fn checked(self) -> Self {
        Self {
            is_proven: false,
            ..self
        }
    }

    /// Every switch becomes a plain constant, since PoCL 7 can crash as it lists the others.
    /// What is not SPIR-V is left for the driver to refuse.
    pub(super) fn apply(self, image: &[u8]) -> Vec<u32> {
        let words = spirv::words(image);
        let (mut tuned, mut set) = (words[..HEADER_WORDS.min(words.len())].to_vec(), Vec::new());
        let mode = match self.lanes {
            CpuLanes::Any => None,
            // The driver leaves alone a kernel that claims to have vectors of its own.
            CpuLanes::One => Some([VECTOR_TYPE_HINT, FLOAT4]),
            CpuLanes::Wide => {
                tuned.extend([2 << 16 | CAPABILITY, SUBGROUP_DISPATCH]);
                Some([SUBGROUP_SIZE, CPU_LANES])
            }
        };
        for (opcode, instruction) in spirv::instructions(&words) {
            let start = tuned.len();
            tuned.extend(instruction);
            match (opcode, &instruction[1..], mode) {
                (ENTRY_POINT, &[_, entry, ..], Some([mode, value])) => {
                    tuned.extend([4 << 16 | EXECUTION_MODE, entry, mode, value]);
                }
                (DECORATE, &[constant, SPEC_ID, id], _) => {
                    tuned.truncate(start);
                    set.extend(self.sets(id).then_some(constant));
                }
                (SPEC_CONSTANT_FALSE, [_, constant], _) => {
                    let is_set = set.contains(constant);
                    tuned[start] = 3 << 16
                        | if is_set {
                            CONSTANT_TRUE
                        } else {
                            CONSTANT_FALSE
                        };
                }
                (LOAD, [_, _, _, access, ..], _) if self.pins_loads => {
                    tuned[start + 4] = access | VOLATILE;
                }
                _ => {}
            }
        }
        tuned
    }

    fn sets(self, id: u32) -> bool {
        self.is_proven && id == Switch::Proven as u32
            || self.has_exact_range && id == Switch::ExactRange as u32
            || self.is_for_cpu && id == Switch::CpuDriver as u32
            || self.division == Division::InSoftware && id == Switch::SoftwareDivision as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(instructions: &[&[u32]]) -> Vec<u32> {
        let encode =
            |words: &&[u32]| [&[(words.len() as u32) << 16 | words[0]], &words[1..]].concat();
        [
            vec![0; HEADER_WORDS],
            instructions.iter().flat_map(encode).collect(),
        ]
        .concat()
    }

    #[test]
    fn only_what_was_chosen_changes() {
        let tuning = Tuning {
            is_proven: false,
            has_exact_range: true,
            is_for_cpu: false,
            division: Division::ByDriver,
            lanes: CpuLanes::Wide,
            pins_loads: true,
        };
        let (entry, proven, exact) = (&[ENTRY_POINT, 6, 9, 0][..], 20, 21);
        let ids = [
            [DECORATE, proven, SPEC_ID, 0],
            [DECORATE, exact, SPEC_ID, 1],
        ];
        let image = module(&[
            entry,
            &ids[0],
            &ids[1],
            &[SPEC_CONSTANT_FALSE, 2, proven],
            &[SPEC_CONSTANT_FALSE, 2, exact],
            &[LOAD, 3, 30, 31, 2, 4],
        ]);
        let tuned = module(&[
            &[CAPABILITY, SUBGROUP_DISPATCH],
            entry,
            &[EXECUTION_MODE, 9, SUBGROUP_SIZE, 16],
            &[CONSTANT_FALSE, 2, proven],
            &[CONSTANT_TRUE, 2, exact],
            &[LOAD, 3, 30, 31, 3, 4],
        ]);
        let bytes: &[u8] = bytemuck::cast_slice(&image);
        assert_eq!(tuning.apply(bytes), tuned);
        for len in 4 * HEADER_WORDS..bytes.len() {
            assert_eq!(tuning.apply(&bytes[..len])[..7], tuned[..7]);
        }
    }
}
