//! A kernel analysed for gangs of one kind.

use crate::analysis::cfg::{Callee, Inst, InstId};
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::{Linear, Scope, Shape, Uniformity};
use crate::backend::cpu::Source;
use crate::backend::cpu::fields::is_plain_access;
use crate::backend::cpu::guess::guess;
use crate::backend::cpu::prepare::{LANE, Tiling};
use crate::ir::intrinsics::{Variance, properties};
use aptus_llvm::Opcode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gang {
    /// The lanes of a pack.
    pub(crate) width: u32,
    pub(crate) packs: u32,
    /// Whether the last lanes may have no work-item. Such a gang has one pack.
    pub(crate) partial: bool,
    /// Whether it may guess, and give up.
    pub(crate) guesses: bool,
}

impl Gang {
    pub(crate) const SCALAR: Self = Self {
        width: 1,
        packs: 1,
        partial: false,
        guesses: false,
    };

    pub(crate) fn lanes(self) -> u32 {
        self.width * self.packs
    }
}

pub(crate) struct Form {
    pub(crate) gang: Gang,
    pub(crate) analysis: Uniformity,
    /// Before this instruction, the gang can give up and start again.
    pub(super) committed_at: InstId,
}

impl Form {
    pub(crate) fn new(source: &Source, gang: Gang) -> Self {
        let committed_at = if gang.guesses {
            first_lasting_write(source)
        } else {
            0
        };
        let scope = GangScope {
            source,
            gang,
            committed_at,
        };
        Self {
            gang,
            analysis: Uniformity::new(source.module, &source.cfg, &scope),
            committed_at,
        }
    }
}

/// The first instruction that may run after a write which could not simply be made again.
fn first_lasting_write(source: &Source) -> InstId {
    let (cfg, loops) = (&source.cfg, source.cfg.loops().collect::<Vec<_>>());
    let provenance = |inst| source.memory_of(inst);
    let mut first_reads: Vec<(Provenance, InstId)> = Vec::new();
    for (id, inst) in cfg
        .insts
        .iter()
        .enumerate()
        .filter(|(_, inst)| inst.opcode == Opcode::Load)
    {
        let provenance = provenance(inst)
            .filter(|&provenance| first_reads.iter().all(|read| read.0 != provenance));
        first_reads.extend(provenance.map(|provenance| (provenance, id)));
    }
    for (id, inst) in cfg
        .insts
        .iter()
        .enumerate()
        .filter(|(_, inst)| inst.opcode != Opcode::Load)
    {
        let Some(written) = provenance(inst) else {
            continue;
        };
        // Within a loop, any instruction may come before any other.
        let around = loops.iter().find(|blocks| blocks.contains(&inst.block));
        let insts = around.map_or(id..id, |blocks| {
            cfg.blocks[*blocks.start()].insts.start..cfg.blocks[*blocks.end()].insts.end
        });
        let was_read = first_reads.iter().any(|&(read, at)| {
            at < insts.end && (read == written || [read, written].contains(&Provenance::Unknown))
        });
        // A gang that has its arrays to itself fills them anew.
        let is_fresh = written == Provenance::Lane && !source.prepared.private.for_group;
        if !is_fresh && (was_read || !is_plain_access(inst)) {
            return insts.start;
        }
    }
    cfg.insts.len()
}

struct GangScope<'a> {
    source: &'a Source<'a, 'a>,
    gang: Gang,
    committed_at: InstId,
}

impl Scope for GangScope<'_> {
    fn extent(&self) -> (u32, u32) {
        (self.gang.width, self.gang.packs)
    }

    fn shape_of(&self, inst: &Inst, operands: &[Shape]) -> Option<Shape> {
        let width = self.gang.width;
        if width == 1 {
            return Some(Shape::UNIFORM);
        }
        let counting = |pack: u32, zeros| {
            Shape::Linear(Linear {
                lane: 1,
                pack: Some(pack.into()),
                zeros,
            })
        };
        // A share of a launch starts anywhere, and a gang of a work-group at a multiple of its width.
        let in_group = matches!(
            self.source.prepared.tiling,
            Tiling::Group | Tiling::GroupRows
        );
        let id = counting(width, if in_group { width.ilog2() } else { 0 });
        Some(match &inst.callee {
            &Callee::Aptus(intrinsic) => match properties(intrinsic).variance {
                Variance::Operands => return None,
                Variance::Linear | Variance::Axis(0) => id,
                // A gang lies within one row.
                Variance::Axis(_) | Variance::WorkGroup => Shape::UNIFORM,
                Variance::Lane => counting(0, 64),
                Variance::SubGroup => Shape::PER_PACK,
                Variance::Exchange if operands[1].is_per_pack() => Shape::PER_PACK,
                Variance::Exchange | Variance::Unique => Shape::Varying,
            },
            Callee::Other(name) if name == LANE => counting(width, width.ilog2()),
            Callee::Other(_) => Shape::UNIFORM,
            _ if inst.opcode == Opcode::Load
                && !operands[0].is_uniform()
                && !is_plain_access(inst) =>
            {
                Shape::Varying
            }
            _ if inst.opcode == Opcode::Store
                && !operands.iter().all(|shape| shape.is_uniform()) =>
            {
                Shape::Varying
            }
            _ => return None,
        })
    }

    fn speculate(&self, id: InstId, so_far: &Uniformity) -> Option<Shape> {
        let guess =
            (id < self.committed_at).then(|| guess(&self.source.cfg, so_far, id, self.gang.width));
        Some(guess??.1)
    }
}
