//! How the lanes of a load or store lie in memory, which decides both its instructions and its cost.

use super::loop_sum::{LoopSum, step_of};
use super::version::Version;
use super::window::Window;
use crate::analysis::cfg::{Inst, InstId, Operand};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::Shape;
use crate::backend::cpu::access_groups::{
    Field, MOST_GROUP_BYTES, Member, accessed_type, fields, is_plain_access,
};
use crate::backend::cpu::phase::AnalysedPhase;
use aptus_core::abi::ParamKind;
use aptus_llvm::{Opcode, TypeKind};

/// Lanes that are more elements apart than this share too few vectors.
const LONGEST_STRIDE: u64 = 8;

/// From the best to the worst.
pub(crate) enum AccessPattern<'c> {
    /// Lanes are `stride` elements apart, and `fields` are the accesses that move together.
    Strided { stride: i64, fields: Vec<Field> },
    /// All lanes load from within a few vectors, or are likely to.
    Window(Window<'c>),
    /// Each lane walks along a row of the slice `param`, by `step` bytes in each iteration.
    Row {
        param: usize,
        address: LoopSum<'c>,
        step: u64,
    },
    /// Each lane has a struct somewhere, and these accesses move whole words of `unit` bytes of it together.
    Transposed { members: &'c [Member], unit: i64 },
    /// It is a gather or a scatter.
    Scattered,
    /// No vector instruction can do it, so each lane has its own.
    Scalarised,
}

pub(crate) fn access_pattern<'c>(
    phase: &'c AnalysedPhase<'c>,
    version: &Version,
    id: InstId,
) -> AccessPattern<'c> {
    let inst = &phase.cfg.insts[id];
    let Some(size) = lane_bytes(inst) else {
        return AccessPattern::Scalarised;
    };
    let (members, is_load) = (partners(phase, version, id), inst.opcode == Opcode::Load);
    let address = inst.operands[inst.operands.len() - 1];
    let bytes_apart = lane_stride(version, inst).unwrap_or(0);
    // All the members of a group must come to the same decision on this.
    let transposed =
        transposable(phase, members).map(|unit| AccessPattern::Transposed { members, unit });
    let smallest = members.iter().map(Member::size).fold(size, i64::min);
    let is_near = (1..=LONGEST_STRIDE).contains(&(bytes_apart / smallest).unsigned_abs());
    // Shuffles that pick each field from each vector grow with the square of a struct's length.
    let shuffles =
        (members.len() as u64).saturating_mul(bytes_apart.unsigned_abs() / smallest as u64);
    let prefers_strides = is_near && (bytes_apart == smallest || shuffles <= 36);

    if bytes_apart % size == 0 && (prefers_strides || transposed.is_none()) {
        let stride = bytes_apart / size;
        if (1..=LONGEST_STRIDE).contains(&stride.unsigned_abs()) {
            let fields = fields(members, id, size, stride);
            // Stores with gaps must be masked, which only mask registers make cheap.
            let has_gaps = fields.len() as u64 != stride.unsigned_abs();
            if is_load || phase.isa.has_mask_registers || !has_gaps {
                return AccessPattern::Strided { stride, fields };
            }
        }
    }
    let transposed = transposed.filter(|_| !prefers_strides);
    if !is_load {
        return transposed.unwrap_or(AccessPattern::Scattered);
    }
    let most_bytes = phase.isa.most_window_bytes(version.gang.width) / members.len() as u64;
    (Window::of(phase, version, inst, size as u64))
        .filter(|window| size <= 4 && window.bytes <= most_bytes)
        .map(AccessPattern::Window)
        .or_else(|| row(phase, version, inst, address, size))
        .or(transposed)
        .or_else(|| {
            Window::likely(phase, version, inst, size as u64)
                .filter(|_| size <= 4)
                .map(AccessPattern::Window)
        })
        .unwrap_or(AccessPattern::Scattered)
}

/// The accesses that can move together with `id`: its whole group, or else itself alone.
///
/// The last store of a group makes them all. So each member must get a pattern, and see its lanes as the others do.
fn partners<'c>(phase: &'c AnalysedPhase<'c>, version: &Version, id: InstId) -> &'c [Member] {
    let (members, insts) = (phase.access_groups.members(id), &phase.cfg.insts);
    let is_alike = |member: &Member| {
        version.uniformity.inst_shape(member.inst) == Shape::Varying
            && lane_bytes(&insts[member.inst]).is_some()
            && lane_stride(version, &insts[member.inst]) == lane_stride(version, &insts[id])
    };
    let own = members.partition_point(|member| member.inst < id);
    match members.iter().all(is_alike) {
        true => members,
        false => &members[own..=own],
    }
}

/// The bytes from one lane's address to the next, if that is a constant.
fn lane_stride(version: &Version, access: &Inst) -> Option<i64> {
    let address = access.operands[access.address_index()?];
    Some(version.uniformity.shape(address).linear()?.lane)
}

/// The bytes of a lane, if the instruction is a plain access of a type that vectors hold.
fn lane_bytes(inst: &Inst) -> Option<i64> {
    match accessed_type(inst).kind() {
        _ if !is_plain_access(inst) => None,
        TypeKind::Int(bits @ (8 | 16 | 32 | 64)) | TypeKind::Float(bits @ (32 | 64)) => {
            Some(i64::from(bits / 8))
        }
        TypeKind::Pointer { .. } => Some(8),
        _ => None,
    }
}

/// The bytes of the words in which a group can be transposed, if each member lies within one.
fn transposable(phase: &AnalysedPhase, members: &[Member]) -> Option<i64> {
    let fits = |member: &Member| member.bytes.start % member.size() == 0;
    let end = members.iter().map(|member| member.bytes.end).max()?;
    let used: i64 = members.iter().map(Member::size).sum();
    // A store must leave the gaps as they are, and a load should not be mostly gaps.
    let is_dense = match phase.cfg.insts[members[0].inst].opcode {
        Opcode::Store => used == end,
        _ => 4 * used >= end,
    };
    (members.len() > 1 && is_dense && members.iter().all(fits))
        .then(|| members.iter().map(Member::size).fold(4, i64::max))
}

/// Only memory that never changes can be read ahead.
fn row<'c>(
    phase: &AnalysedPhase<'c>,
    version: &Version,
    load: &Inst<'c>,
    address: Operand<'c>,
    size: i64,
) -> Option<AccessPattern<'c>> {
    let Provenance::Param(param) = phase.memory_of(load)? else {
        return None;
    };
    let address = LoopSum::of(phase, version, address, load.block)?;
    let step = step_of(phase, &address.moving, load.block)?.unsigned_abs();
    let is_whole = |&(term, factor): &(Operand, i64)| {
        let zeros = version
            .uniformity
            .shape(term)
            .linear()
            .map_or(0, |it| it.zeros);
        !term.value.ty().is_pointer() && zeros + factor.trailing_zeros() >= size.trailing_zeros()
    };
    (phase.kernel.params[param].kind == ParamKind::Slice
        && (1..=MOST_GROUP_BYTES as u64 / 4).contains(&step)
        && address.moving.terms.iter().all(is_whole))
    .then_some(AccessPattern::Row {
        param,
        address,
        step,
    })
}

#[cfg(test)]
mod tests {
    use super::{AccessPattern::*, access_pattern};
    use crate::backend::cpu::plan::Gang;
    use crate::backend::cpu::testing::{in_loop, with_access};
    use aptus_core::record::CpuIsa::{self, *};

    /// The pattern of the first access, and how many move with it.
    fn pattern(isa: CpuIsa, body: &str) -> (&'static str, usize) {
        with_access(
            isa,
            Gang::full(8, 1),
            body,
            |phase, version, id| match access_pattern(phase, version, id) {
                Strided { fields, .. } => ("strided", fields.len()),
                Window(_) => ("window", 1),
                Row { .. } => ("row", 1),
                Transposed { members, .. } => ("transposed", members.len()),
                Scattered => ("scattered", 1),
                Scalarised => ("scalarised", 1),
            },
        )
    }

    /// Stores `%n`, which varies, in the struct of 4 bytes at `index`, and then `second` so many `bytes` on.
    fn two_stores(index: &str, second: &str, bytes: u32) -> String {
        format!(
            "%square = mul i64 %i, %i
            %n = trunc i64 %square to i16
            %half = bitcast i16 %n to half
            %at = getelementptr [2 x i16], ptr %y, i64 {index}
            store i16 %n, ptr %at
            %field = getelementptr i8, ptr %at, i64 {bytes}
            store {second}, ptr %field"
        )
    }

    #[test]
    fn the_fields_of_a_struct_move_together_wherever_it_is() {
        assert_eq!(pattern(Avx2, &two_stores("%i", "i16 7", 2)), ("strided", 2));
        assert_eq!(
            pattern(Avx2, &two_stores("%square", "i16 7", 2)),
            ("transposed", 2)
        );
    }

    #[test]
    fn a_store_leaves_the_gaps_of_a_struct_alone() {
        assert_eq!(
            pattern(Avx2, &two_stores("%square", "i8 7", 3)),
            ("scattered", 1)
        );
    }

    #[test]
    fn a_store_is_not_left_to_one_that_will_be_made_by_itself() {
        let uniform = two_stores("0", "i16 7", 2);
        let without_vectors = two_stores("%i", "half %half", 2);
        for body in [uniform, without_vectors] {
            assert_eq!(pattern(Avx512, &body).1, 1, "{body}");
        }
    }

    #[test]
    fn a_row_is_of_a_slice_and_is_walked_in_short_steps_of_whole_elements() {
        let walk = |buffer: &str, unit: &str, step| {
            let body = format!(
                "%index = add i64 %row, %k
                %at = getelementptr {unit}, ptr {buffer}, i64 %index
                %v = load i32, ptr %at, align 1"
            );
            pattern(Sse2, &in_loop(step, &body)).0
        };
        assert_eq!([walk("%x", "i32", 1), walk("%x", "i32", -3)], ["row"; 2]);
        let others = [
            walk("%y", "i32", 1),
            walk("%x", "i32", 100),
            walk("%x", "i8", 1),
        ];
        assert_eq!(others, ["scattered"; 3]);
    }
}
