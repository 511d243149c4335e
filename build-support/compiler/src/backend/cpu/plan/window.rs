//! Finds the loads whose lanes all fall within a few vectors, which a permute then picks them from.
//!
//! That is so for a lookup in a small table, and for an index such as `id ^ bits` or `id / 2`, of which only the low
//! bits differ between lanes. For a clamped index, or a slice that may be short, it is tested as the kernel runs.

use super::version::Version;
use crate::analysis::cfg::{Inst, Operand};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::affine::Affine;
use crate::backend::cpu::phase::AnalysedPhase;
use aptus_core::abi::ParamKind;
use aptus_llvm::Opcode::*;

/// How many instructions are looked through for the bits of an index.
const DEPTH: u32 = 6;

pub(crate) struct Window<'c> {
    /// The address of the window's first byte, whose terms are the same in all the lanes of a pack.
    pub(crate) start: Affine<'c>,
    /// The bytes from there to each lane's element.
    pub(crate) offsets: Affine<'c>,
    pub(crate) kind: WindowKind,
    pub(crate) bytes: u64,
    /// Whether all of it is known to be readable. If not, it lies in a buffer, whose bounds must be tested.
    pub(crate) is_readable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WindowKind {
    /// The offsets are known to be within it.
    Fixed,
    /// They are, once the bits of their one term from this one up are moved to the start.
    SharedFromBit(u32),
    /// It starts at the first lane's element, and the others are likely to be within it.
    AtFirstLane,
    /// It is the whole of a slice, if that is short enough.
    WholeSlice,
}

impl<'c> Window<'c> {
    /// A window that a test must confirm, for a load of `size` bytes that would otherwise be a gather.
    pub(crate) fn likely(
        phase: &AnalysedPhase<'c>,
        version: &Version,
        load: &Inst<'c>,
        size: u64,
    ) -> Option<Self> {
        let (address, width) = (phase.affine(load.operands[0]), version.gang.width);
        let (start, offsets) = address.partition(|it| version.uniformity.shape(it).is_per_pack());
        let (most_bytes, is_scratch) = (
            phase.isa.most_window_bytes(width),
            phase.touches_scratch(load),
        );
        let is_slice = phase.touches_param(load, [ParamKind::Slice; 2]);
        let has_pointer = start.terms.iter().any(|it| it.0.value.ty().is_pointer());
        if let [(term, factor)] = offsets.terms[..]
            && factor == size as i64
            && has_pointer
            && follows_id(phase, version, term, DEPTH)
        {
            let (kind, bytes) = (WindowKind::AtFirstLane, size * u64::from(width));
            let window = Self {
                start,
                offsets,
                kind,
                bytes,
                is_readable: is_scratch,
            };
            return (bytes <= most_bytes && (is_scratch || is_slice)).then_some(window);
        }
        let (offsets, start) = address.partition(|term| !term.value.ty().is_pointer());
        let is_data = |term: &(Operand, i64)| {
            version
                .uniformity
                .shape(term.0)
                .linear()
                .is_none_or(|it| it.lane == 0)
        };
        let can_mask = phase
            .isa
            .narrowest_masked
            .is_some_and(|narrowest| narrowest <= size);
        // A masked load then ends exactly where the slice does.
        let element = match phase.memory_of(load)? {
            Provenance::Param(index) => phase.kernel.params[index].size,
            _ => return None,
        };
        let has_whole_words = element % size == 0;
        let is_table = is_slice
            && has_whole_words
            && start.terms.first()?.0.value.is_argument()
            && offsets.terms.iter().all(is_data);
        let (kind, bytes) = (
            WindowKind::WholeSlice,
            most_bytes.min(16 * u64::from(phase.isa.width)),
        );
        let window = Self {
            start,
            offsets,
            kind,
            bytes,
            is_readable: false,
        };
        (is_table && can_mask && bytes > 0 && window.has_whole_elements(size)).then_some(window)
    }

    fn has_whole_elements(&self, size: u64) -> bool {
        let factors = self.offsets.terms.iter().map(|term| term.1);
        factors
            .chain([self.offsets.constant])
            .all(|bytes| bytes % size as i64 == 0)
    }

    /// The smallest certain window for a load of `size` bytes.
    pub(crate) fn of(
        phase: &AnalysedPhase<'c>,
        version: &Version,
        load: &Inst<'c>,
        size: u64,
    ) -> Option<Self> {
        let address = phase.affine(load.operands[0]);
        let windows = [
            Self::whole_object(phase, &address, size),
            Self::around_lanes(phase, version, load, &address, size),
        ];
        (windows.into_iter().flatten())
            .filter(|window| window.has_whole_elements(size))
            .min_by_key(|window| window.bytes)
    }

    fn whole_object(phase: &AnalysedPhase<'c>, address: &Affine<'c>, size: u64) -> Option<Self> {
        let (offsets, start) = address.partition(|term| !term.value.ty().is_pointer());
        let object = start.terms.first()?.0.value;
        let bytes = match object.as_global() {
            Some(global) => phase.module.size_of(global.value_type()),
            None if object.is_argument() => {
                let param = phase.kernel.params[object.argument_index() / 2];
                matches!(param.kind, ParamKind::Value | ParamKind::Local).then_some(param.size)?
            }
            None => return None,
        };
        (bytes >= size).then_some(Self {
            start,
            offsets,
            kind: WindowKind::Fixed,
            bytes,
            is_readable: true,
        })
    }

    fn around_lanes(
        phase: &AnalysedPhase<'c>,
        version: &Version,
        load: &Inst<'c>,
        address: &Affine<'c>,
        size: u64,
    ) -> Option<Self> {
        let (start, offsets) = address.partition(|it| version.uniformity.shape(it).is_per_pack());
        let reach = |most: u64, factor: i64| most.checked_mul(factor.try_into().ok()?);
        let bounded = greatest_value(phase, &offsets);
        // An inactive lane may hold anything, so only a full pack can tell from its first lane where the window is.
        let is_full = version.is_unmasked(load.block);
        let spread = match offsets.terms[..] {
            [(term, factor)] if is_full => {
                differing_bits(phase, version, term, DEPTH).and_then(|bits| {
                    Some((
                        reach(1u64.checked_shl(bits)? - 1, factor)?,
                        WindowKind::SharedFromBit(bits),
                    ))
                })
            }
            _ => None,
        };
        let (farthest, kind) = bounded
            .map(|it| (it, WindowKind::Fixed))
            .into_iter()
            .chain(spread)
            .min()?;
        let is_shared = start
            .terms
            .iter()
            .all(|it| version.uniformity.shape(it.0).is_uniform());
        // Scratch memory has margins, which reach beyond any window that has an active lane.
        let is_readable = phase.touches_scratch(load) && (is_shared || is_full);
        let is_buffer = phase.touches_param(load, [ParamKind::Slice, ParamKind::Scatter]);
        let has_pointer = start.terms.iter().any(|it| it.0.value.ty().is_pointer());
        (has_pointer && (is_readable || is_buffer)).then_some(Self {
            start,
            offsets,
            kind,
            bytes: farthest.checked_add(size)?,
            is_readable,
        })
    }
}

/// The largest value that a sum without a constant can have, if its instructions show that.
pub(crate) fn greatest_value(phase: &AnalysedPhase, sum: &Affine) -> Option<u64> {
    sum.terms.iter().try_fold(0u64, |total, &(term, factor)| {
        total.checked_add(upper_bound(phase, term, DEPTH)?.checked_mul(factor.try_into().ok()?)?)
    })
}

/// The largest value that an integer can have, if its instructions show that.
fn upper_bound(phase: &AnalysedPhase, operand: Operand, depth: u32) -> Option<u64> {
    let of_type = 1u64
        .checked_shl(operand.value.ty().bits()?)
        .map(|end| end - 1);
    let Some(id) = operand.inst.filter(|_| depth > 0) else {
        return operand.value.as_u64().or(of_type);
    };
    let inst = &phase.cfg.insts[id];
    let bound = |at: usize| upper_bound(phase, inst.operands[at], depth - 1);
    let constant = || inst.operands[1].value.as_u64();
    let found = match (inst.opcode, inst.llvm_intrinsic()) {
        (ZExt | Trunc, _) => bound(0),
        (And, _) | (_, Some("umin")) => bound(0).into_iter().chain(bound(1)).min(),
        (Or | Xor, _) => (bound(0).zip(bound(1)))
            .map(|(one, other)| u64::MAX.unbounded_shr((one | other).leading_zeros())),
        (LShr, _) => {
            constant().map(|shift| bound(0).unwrap_or(u64::MAX).unbounded_shr(shift as u32))
        }
        (URem, _) => constant().and_then(|divisor| divisor.checked_sub(1)),
        (Select, _) => bound(1).zip(bound(2)).map(|(one, other)| one.max(other)),
        _ => None,
    };
    found.into_iter().chain(of_type).min()
}

/// Whether an index is likely to grow by one, or not at all, from each lane to the next.
fn follows_id(phase: &AnalysedPhase, version: &Version, operand: Operand, depth: u32) -> bool {
    if let Shape::Linear(linear) = version.uniformity.shape(operand) {
        return matches!(linear.lane, 0 | 1);
    }
    let Some(inst) = operand
        .inst
        .filter(|_| depth > 0)
        .map(|id| &phase.cfg.insts[id])
    else {
        return false;
    };
    let follows = |it: &Operand| follows_id(phase, version, *it, depth - 1);
    let is_shared = |it: &Operand| version.uniformity.shape(*it).is_per_pack();
    let is_clamp = matches!(
        inst.llvm_intrinsic(),
        Some("umin" | "umax" | "smin" | "smax" | "usub.sat")
    );
    match (inst.opcode, &inst.operands[..]) {
        (Select, [_, arms @ ..]) => arms.iter().all(follows) && !arms.iter().all(is_shared),
        (Phi, arms) => {
            phase.cfg.blocks[inst.block].loop_header != Some(inst.block)
                && arms.iter().all(follows)
                && !arms.iter().all(is_shared)
        }
        (ZExt | SExt | Trunc | Freeze, [value]) => follows(value),
        (Add, [shared, value]) if is_shared(shared) => follows(value),
        (Add | Sub | LShr | UDiv | SDiv | URem | SRem, [value, shared]) => {
            is_shared(shared) && follows(value)
        }
        (_, operands) => is_clamp && operands.iter().all(follows),
    }
}

/// How many low bits of an integer can differ between the lanes of a pack.
fn differing_bits(
    phase: &AnalysedPhase,
    version: &Version,
    operand: Operand,
    depth: u32,
) -> Option<u32> {
    match version.uniformity.shape(operand) {
        shape if shape.is_per_pack() => Some(0),
        Shape::Linear(linear) => linear.lane_bits(version.gang.width),
        Shape::Varying => {
            let inst = &phase.cfg.insts[operand.inst.filter(|_| depth > 0)?];
            let bits = |at: usize| differing_bits(phase, version, inst.operands[at], depth - 1);
            match inst.opcode {
                And | Or | Xor => Some(bits(0)?.max(bits(1)?)),
                ZExt | Trunc => bits(0),
                LShr if bits(1)? == 0 => bits(0),
                Shl => bits(0)?.checked_add(inst.operands[1].value.as_u64()?.try_into().ok()?),
                _ => None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Window, WindowKind, WindowKind::*};
    use crate::backend::cpu::plan::Gang;
    use crate::backend::cpu::testing::with_access;
    use aptus_core::record::CpuIsa::Avx512;

    /// The certain and the likely window of `buffer[%index]`, where `%any` could be anything.
    fn windows(buffer: &str, index: &str) -> [Option<(WindowKind, u64)>; 2] {
        let body = format!(
            "%any = mul i64 %i, %i
            {index}
            %at = getelementptr i32, ptr {buffer}, i64 %index
            %v = load i32, ptr %at"
        );
        with_access(Avx512, Gang::full(16, 1), &body, |phase, version, id| {
            [Window::of, Window::likely].map(|find| {
                let window = find(phase, version, &phase.cfg.insts[id], 4)?;
                assert!(!window.is_readable, "a buffer may end within its window");
                Some((window.kind, window.bytes))
            })
        })
    }

    #[test]
    fn a_bounded_index_has_a_window_that_ends_with_its_last_element() {
        for (index, elements) in [
            ("%index = and i64 %any, 9", 10),
            ("%index = urem i64 %any, 5", 5),
            ("%index = lshr i64 %any, 61", 8),
            ("%low = and i64 %any, 9 \n %index = xor i64 %low, 4", 16),
            ("%low = and i64 %any, 3 \n %index = add i64 %low, %y.len", 4),
        ] {
            assert_eq!(
                windows("%x", index)[0],
                Some((Fixed, 4 * elements)),
                "{index}"
            );
        }
    }

    #[test]
    fn an_index_that_can_be_large_or_can_count_down_has_no_certain_window() {
        for index in [
            "%index = urem i64 %any, %y.len",
            "%low = and i64 %any, 3 \n %index = sub i64 %y.len, %low",
            "%wide = zext i64 %any to i128 \n %product = mul i128 %wide, %wide
             %high = lshr i128 %product, 64 \n %index = trunc i128 %high to i64",
        ] {
            assert_eq!(windows("%x", index)[0], None, "{index}");
        }
    }

    #[test]
    fn a_clamped_id_is_likely_to_follow_the_first_lane_and_data_to_index_a_short_slice() {
        let clamped = "%index = call i64 @llvm.umin.i64(i64 %i, i64 %y.len)";
        let data = "%index = urem i64 %any, %y.len";
        assert_eq!(windows("%x", clamped)[1], Some((AtFirstLane, 64)));
        assert_eq!(windows("%x", data)[1].map(|it| it.0), Some(WholeSlice));
        assert_eq!(
            [windows("%y", clamped)[1], windows("%y", data)[1]],
            [None; 2]
        );
    }
}
