//! Values that differ between lanes, but that a loop changes by the same amount in all of them.
//!
//! When each work-item walks a row of its own, `row * n + k` is a vector that is known before the loop plus a scalar.
//! Its bounds check and its loads can then do nearly all their work on vectors before the loop, too.

use super::version::Version;
use crate::analysis::cfg::{BlockId, Inst, Operand};
use crate::backend::cpu::affine::Affine;
use crate::backend::cpu::phase::AnalysedPhase;
use aptus_llvm::Opcode;

pub(crate) struct LoopSum<'c> {
    /// The block before the outermost loop in which `fixed` does not change.
    pub(crate) preheader: BlockId,
    /// Whether that loop has others between it and the use, which may then come back to earlier values.
    pub(crate) is_nested: bool,
    pub(crate) fixed: Affine<'c>,
    /// All of its terms are uniform.
    pub(crate) moving: Affine<'c>,
}

impl<'c> LoopSum<'c> {
    /// `operand` as it is used in `block`, if that is in a loop that changes only uniform terms of it.
    pub(crate) fn of(
        phase: &AnalysedPhase<'c>,
        version: &Version,
        operand: Operand<'c>,
        block: BlockId,
    ) -> Option<Self> {
        let blocks = &phase.cfg.blocks;
        let innermost = blocks[block].loop_header?;
        let sum = phase.affine(operand);
        let is_varying = |term: &&(Operand, i64)| !version.uniformity.shape(term.0).is_uniform();
        let last_varying = sum.terms.iter().rfind(is_varying)?.0.inst?;
        let headers = phase.cfg.loops_around(block).map(|it| *it.start());
        let header = (headers.take_while(|&it| last_varying < blocks[it].insts.start)).last()?;
        let (fixed, moving) = sum.partition(|term| term.inst < Some(blocks[header].insts.start));
        Some(Self {
            preheader: blocks[header].predecessors[0],
            is_nested: header != innermost,
            fixed,
            moving,
        })
    }
}

/// Whether an access is in a loop that may move it by more than a few cache lines at a time.
pub(crate) fn jumps_in_loop<'c>(phase: &AnalysedPhase<'c>, access: &Inst<'c>) -> bool {
    let address = access
        .address_index()
        .map(|index| phase.affine(access.operands[index]));
    let step = |address| step_of(phase, &address, access.block);
    phase.cfg.blocks[access.block].loop_header.is_some()
        && address.is_some_and(|address| step(address).is_none_or(|step| step.unsigned_abs() > 256))
}

/// What each iteration of the innermost loop around `block` adds to `sum`, if that is a constant.
pub(super) fn step_of<'c>(
    phase: &AnalysedPhase<'c>,
    sum: &Affine<'c>,
    block: BlockId,
) -> Option<i64> {
    let (cfg, header) = (&phase.cfg, phase.cfg.blocks[block].loop_header?);
    let is_inside = |term: &&(Operand, i64)| term.0.inst >= Some(cfg.blocks[header].insts.start);
    sum.terms
        .iter()
        .filter(is_inside)
        .try_fold(0i64, |step, &(term, factor)| {
            let phi = phase
                .made_by(term, Opcode::Phi)
                .filter(|it| it.block == header)?;
            let back_edge = phi.incoming.iter().position(|&from| from >= header)?;
            let next = phase.affine(phi.operands[back_edge]);
            (next.root() == [(term.value, 1)]).then_some(())?;
            step.checked_add(next.constant.checked_mul(factor)?)
        })
}

#[cfg(test)]
mod tests {
    use super::{LoopSum, step_of};
    use crate::backend::cpu::plan::Gang;
    use crate::backend::cpu::testing::{in_loop, with_access};
    use aptus_core::record::CpuIsa::Avx2;

    /// For the address of `x[%index]` in a loop that counts by 2: the numbers of fixed and moving terms, and the step.
    fn split(index: &str) -> Option<(usize, usize, Option<i64>)> {
        let load = "%at = getelementptr i32, ptr %x, i64 %index \n %v = load i32, ptr %at";
        let body = in_loop(2, &format!("{index} \n {load}"));
        with_access(Avx2, Gang::full(8, 1), &body, |phase, version, id| {
            let load = &phase.cfg.insts[id];
            let sum = LoopSum::of(phase, version, load.operands[0], load.block)?;
            assert_eq!((sum.preheader, sum.is_nested), (0, false));
            let step = step_of(phase, &sum.moving, load.block);
            Some((sum.fixed.terms.len(), sum.moving.terms.len(), step))
        })
    }

    #[test]
    fn the_slice_and_the_row_are_fixed_and_the_count_moves() {
        assert_eq!(split("%index = add i64 %row, %k"), Some((2, 1, Some(8))));
        assert_eq!(split("%index = sub i64 %row, %k"), Some((2, 1, Some(-8))));
        let square = "%square = mul i64 %k, %k \n %index = add i64 %row, %square";
        assert_eq!(split(square), Some((2, 1, None)));
    }

    #[test]
    fn a_loop_must_move_all_lanes_alike() {
        assert_eq!(split("%index = mul i64 %row, %k"), None);
    }
}
