//! The kinds of gang, and the uniformity analysis of a phase for one of them.

use super::speculate::speculate;
use crate::analysis::cfg::{BlockId, Callee, Exit, Inst, InstId, Operand};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::{Linear, Scope, Shape, Uniformity};
use crate::backend::cpu::access_groups::{is_block_move, is_plain_access, may_alias};
use crate::backend::cpu::isa::vector_overloads;
use crate::backend::cpu::phase::AnalysedPhase;
use crate::backend::cpu::prepare::{LANE, Tiling};
use crate::ir::intrinsics::{Variance, properties};
use aptus_llvm::Opcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gang {
    /// The lanes of a pack.
    pub(crate) width: u32,
    pub(crate) packs: u32,
    pub(crate) kind: GangKind,
    pub(crate) layout: Layout,
}

/// Where the packs of a gang lie in the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Each goes on where the last ended.
    Run,
    /// Each has the same columns of the next row, so they share what depends only on the column.
    Stack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GangKind {
    /// Every lane has a work-item.
    Full,
    /// It is full, and may make assumptions. If one fails, the general version runs its work-items from the start.
    Speculative,
    /// The last lanes may have no work-item.
    Partial,
}

impl Gang {
    pub(crate) const SCALAR: Self = Self::full(1, 1);

    pub(crate) const fn full(width: u32, packs: u32) -> Self {
        let (kind, layout) = (GangKind::Full, Layout::Run);
        Self {
            width,
            packs,
            kind,
            layout,
        }
    }

    pub(crate) fn speculative(width: u32, packs: u32) -> Self {
        Self {
            kind: GangKind::Speculative,
            ..Self::full(width, packs)
        }
    }

    /// Only a gang of one pack can be partial.
    pub(crate) fn partial(width: u32) -> Self {
        Self {
            kind: GangKind::Partial,
            ..Self::full(width, 1)
        }
    }

    pub(crate) fn stacked(width: u32, packs: u32) -> Self {
        Self {
            layout: Layout::Stack,
            ..Self::speculative(width, packs)
        }
    }

    /// The rows of the launch that it covers.
    pub(crate) fn rows(self) -> u32 {
        if self.layout == Layout::Stack {
            self.packs
        } else {
            1
        }
    }

    pub(crate) fn lanes(self) -> u32 {
        self.width * self.packs
    }
}

/// A phase as one kind of gang sees it.
pub(crate) struct Version {
    pub(crate) gang: Gang,
    pub(crate) uniformity: Uniformity,
    /// Before this instruction, the gang can give up and have its work-items start again.
    pub(crate) commit_point: InstId,
    same_in_packs: Vec<bool>,
}

impl Version {
    pub(crate) fn new(phase: &AnalysedPhase, gang: Gang) -> Self {
        let commit_point = match gang.kind {
            GangKind::Speculative => commit_point(phase),
            GangKind::Full | GangKind::Partial => 0,
        };
        let scope = GangScope {
            phase,
            gang,
            commit_point,
        };
        let uniformity = Uniformity::new(phase.module, &phase.cfg, &scope);
        let mut same_in_packs: Vec<bool> = Vec::new();
        for (id, inst) in phase.cfg.insts.iter().enumerate() {
            let is_same = |it: &Operand| it.inst.is_none_or(|id| same_in_packs[id]);
            same_in_packs.push(match uniformity.inst_shape(id) {
                _ if gang.packs == 1 => false,
                Shape::Linear(linear) => linear.pack == Some(0),
                Shape::Varying => {
                    fills_all_lanes(inst, &uniformity) && inst.operands.iter().all(is_same)
                }
            });
        }
        Self {
            gang,
            uniformity,
            commit_point,
            same_in_packs,
        }
    }

    /// Whether the gang may run work-items that are done already. It must never give up after a store, which might
    /// have put an intermediate value over a final one.
    pub(crate) fn can_repeat(&self, phase: &AnalysedPhase) -> bool {
        let cfg = &phase.cfg;
        let (mut has_stored, mut any_store) = (vec![false; cfg.blocks.len()], false);
        for (id, block) in cfg.blocks.iter().enumerate() {
            // Lanes that wait elsewhere may have stored in any earlier block, though it does not lead here.
            has_stored[id] = any_store && !self.is_unmasked(id)
                || block.predecessors.iter().any(|&from| has_stored[from]);
            for inst in block.insts.clone() {
                let is_store = cfg.insts[inst].opcode == Opcode::Store
                    && phase.memory_of(&cfg.insts[inst]) != Some(Provenance::Lane);
                if is_store && block.loop_header.is_some()
                    || has_stored[id] && self.uniformity.is_speculated(inst)
                {
                    return false;
                }
                has_stored[id] |= is_store;
                any_store |= is_store;
            }
            if has_stored[id] && matches!(block.exit, Exit::Check { .. }) {
                return false;
            }
        }
        self.commit_point == cfg.insts.len()
    }

    /// Whether a gang has several packs, and all have the same values of an instruction, in inactive lanes too.
    pub(crate) fn is_same_in_packs(&self, id: InstId) -> bool {
        self.same_in_packs[id]
    }

    /// Whether every lane is active in `block`.
    pub(crate) fn is_unmasked(&self, block: BlockId) -> bool {
        self.gang.kind != GangKind::Partial && self.uniformity.waiting(block).is_empty()
    }

    /// Whether the lanes of each pack count up by one from a multiple of its width, which means that they cannot wrap.
    pub(crate) fn is_aligned_id(&self, operand: Operand) -> bool {
        let linear = self.uniformity.shape(operand).linear();
        linear.is_some_and(|id| id.lane == 1 && id.zeros >= self.gang.width.ilog2())
    }
}

/// Whether each lane of a varying instruction gets a value that follows from its operands alone, active or not.
///
/// That is not so of a masked load, of a phi, or of what the vectoriser may do for one active lane after another.
fn fills_all_lanes(inst: &Inst, uniformity: &Uniformity) -> bool {
    match inst.opcode {
        Opcode::Load => is_plain_access(inst) && uniformity.waiting(inst.block).is_empty(),
        Opcode::ZExt | Opcode::SExt | Opcode::Trunc => true,
        Opcode::Call => (inst.llvm_intrinsic())
            .is_some_and(|name| !name.starts_with("fpto") && vector_overloads(name).is_some()),
        Opcode::Phi => false,
        opcode => inst.address_index().is_none() && !opcode.is_division() && !opcode.is_cast(),
    }
}

/// The first instruction that may run after a write that is not idempotent: an atomic or volatile one, or one to
/// memory that the phase has read. Any other write can simply be made again.
fn commit_point(phase: &AnalysedPhase) -> InstId {
    let cfg = &phase.cfg;
    let (mut first_reads, mut writes) = (Vec::<(Provenance, InstId)>::new(), Vec::new());
    for (id, inst) in cfg.insts.iter().enumerate() {
        match phase.memory_of(inst) {
            _ if is_block_move(inst) => writes.push((Provenance::Unknown, id)),
            // A gang that has its arrays to itself fills them anew.
            Some(Provenance::Lane)
                if inst.opcode != Opcode::Load && !phase.prepared.private.for_group => {}
            Some(memory) if inst.opcode != Opcode::Load => writes.push((memory, id)),
            Some(memory) if first_reads.iter().all(|read| read.0 != memory) => {
                first_reads.push((memory, id))
            }
            _ => {}
        }
    }
    for (written, id) in writes {
        // Within a loop, any instruction may come before any other.
        let inst = &cfg.insts[id];
        let around = cfg.loops_around(inst.block).last();
        let insts = around.map_or(id..id, |blocks| {
            cfg.blocks[*blocks.start()].insts.start..cfg.blocks[*blocks.end()].insts.end
        });
        let is_earlier = |&(read, at): &_| at < insts.end && may_alias(read, written);
        if first_reads.iter().any(is_earlier) || !is_plain_access(inst) {
            return insts.start;
        }
    }
    cfg.insts.len()
}

struct GangScope<'c> {
    phase: &'c AnalysedPhase<'c>,
    gang: Gang,
    commit_point: InstId,
}

impl Scope for GangScope<'_> {
    fn extent(&self) -> (u32, u32) {
        (self.gang.width, self.gang.packs)
    }

    fn shape_of(&self, inst: &Inst, operands: &[Shape]) -> Option<Shape> {
        let (width, tiling) = (self.gang.width, self.phase.prepared.tiling);
        let counting = |per_pack: u32, zeros| {
            let (lane, pack) = (1, Some(per_pack.into()));
            Shape::Linear(Linear { lane, pack, zeros })
        };
        // A share of a launch starts anywhere, and a gang of a work-group at a multiple of its width.
        let in_group = matches!(tiling, Tiling::Group | Tiling::GroupRows);
        let id = counting(width, if in_group { width.ilog2() } else { 0 });
        let is_stacked = self.gang.layout == Layout::Stack;
        let is_uniform = operands.iter().all(|shape| shape.is_uniform());
        Some(match &inst.callee {
            _ if width == 1 => Shape::UNIFORM,
            &Callee::Aptus(intrinsic) => match properties(intrinsic).variance {
                Variance::Operands => return None,
                Variance::Axis(0) if is_stacked => counting(0, 0),
                Variance::Axis(1) if is_stacked => Shape::Linear(Linear {
                    pack: Some(1),
                    ..Linear::UNIFORM
                }),
                Variance::Linear if is_stacked => Shape::Linear(Linear {
                    lane: 1,
                    pack: None,
                    zeros: 0,
                }),
                Variance::Linear | Variance::Axis(0) => id,
                // Any other gang lies within one row.
                Variance::Axis(_) | Variance::WorkGroup => Shape::UNIFORM,
                Variance::Lane => counting(0, 64),
                Variance::SubGroup => Shape::PER_PACK,
                Variance::Exchange if operands[1].is_per_pack() => Shape::PER_PACK,
                Variance::Exchange | Variance::Unique => Shape::Varying,
            },
            Callee::Other(name) if name == LANE => counting(width, width.ilog2()),
            Callee::Other(_) => Shape::UNIFORM,
            _ if is_uniform => return None,
            _ if inst.opcode == Opcode::Store || is_block_move(inst) => Shape::Varying,
            _ if inst.opcode == Opcode::Load && !is_plain_access(inst) => Shape::Varying,
            _ => return None,
        })
    }

    fn speculate(&self, id: InstId, so_far: &Uniformity) -> Option<Shape> {
        let (cfg, width) = (&self.phase.cfg, self.gang.width);
        let speculation = (id < self.commit_point).then(|| speculate(cfg, so_far, id, width));
        Some(speculation??.1)
    }
}

#[cfg(test)]
mod tests {
    use super::Gang;
    use crate::backend::cpu::testing::with_access;
    use aptus_core::record::CpuIsa::Avx2;

    const STORE: &str = "store i32 1, ptr %to";
    const CLAMP: &str = "%index = call i64 @llvm.umin.i64(i64 %i, i64 %y.len)";

    fn can_repeat(body: &str) -> bool {
        let body = format!("%to = getelementptr i32, ptr %y, i64 %i \n {body}");
        with_access(Avx2, Gang::speculative(8, 2), &body, |phase, version, _| {
            version.can_repeat(phase)
        })
    }

    #[test]
    fn a_gang_can_repeat_only_if_it_neither_reads_what_it_writes_nor_gives_up_after_a_store() {
        assert!(can_repeat(&format!("{CLAMP} \n {STORE}")));
        assert!(!can_repeat(&format!("{STORE} \n {CLAMP}")));
        assert!(!can_repeat(&format!("load i32, ptr %to \n {STORE}")));
    }

    #[test]
    fn the_arms_of_a_divergent_branch_run_one_after_the_other() {
        let in_each_order = |condition: &str| {
            [[STORE, CLAMP], [CLAMP, STORE]].map(|[then, otherwise]| {
                can_repeat(&format!(
                    "  %square = mul i64 {condition}, {condition}
                      %is_small = icmp ult i64 %square, 100
                      br i1 %is_small, label %then, label %otherwise
                    then:
                      {then}
                      br label %done
                    otherwise:
                      {otherwise}
                      br label %done
                    done:"
                ))
            })
        };
        assert_eq!(in_each_order("%y.len"), [true; 2]);
        assert!(in_each_order("%i").contains(&false));
    }
}
