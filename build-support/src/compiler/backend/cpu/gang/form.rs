//! A kernel analysed for gangs of one kind.

use crate::compiler::backend::cpu::Source;
use crate::compiler::backend::cpu::guess::guess;
use crate::compiler::backend::cpu::prepare::{LANE, Tiling};
use crate::compiler::uniformity::{Analysis, Callee, Linear, Origin, Scope, Shape, Step, StepId};
use crate::llvm::{Opcode, Ordering};
use aptus_core::symbols::{Coordinate, Intrinsic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gang {
    /// The lanes of a pack.
    pub(crate) width: u32,
    pub(crate) packs: u32,
    /// Whether the last lanes may have no work-item.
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
    pub(crate) analysis: Analysis,
    /// Before this step, the gang can give up and leave no trace.
    pub(super) committed_at: StepId,
}

impl Form {
    pub(crate) fn new(source: &Source, gang: Gang) -> Self {
        let committed_at = if gang.guesses { first_write(source) } else { 0 };
        let scope = GangScope {
            source,
            gang,
            committed_at,
        };
        Self {
            gang,
            analysis: Analysis::new(source.module, &source.flow, &scope),
            committed_at,
        }
    }
}

/// The first step that may run after a write to memory that outlives the gang.
fn first_write(source: &Source) -> StepId {
    let flow = &source.flow;
    let writes = |step: &Step| match step.address_index() {
        Some(_) if step.opcode == Opcode::Load => false,
        Some(position) => Origin::of(step.operands[position], &source.origins) != Origin::Lane,
        None => false,
    };
    let Some(first) = flow.steps.iter().position(writes) else {
        return flow.steps.len();
    };
    let node = flow.steps[first].node;
    let around = flow.loops().filter(|nodes| nodes.contains(&node));
    around
        .map(|nodes| flow.nodes[*nodes.start()].steps.start)
        .min()
        .unwrap_or(first)
}

/// Whether a step that touches memory is a load or store that may be merged with its neighbours'.
pub(super) fn is_plain_access(step: &Step) -> bool {
    matches!(step.opcode, Opcode::Load | Opcode::Store)
        && !step.value.is_volatile()
        && step.value.ordering() == Ordering::NotAtomic
}

struct GangScope<'a> {
    source: &'a Source<'a, 'a>,
    gang: Gang,
    committed_at: StepId,
}

impl Scope for GangScope<'_> {
    fn extent(&self) -> (u32, u32) {
        (self.gang.width, self.gang.packs)
    }

    fn shape_of(&self, step: &Step, operands: &[Shape]) -> Option<Shape> {
        use Intrinsic::*;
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
        Some(match &step.callee {
            Callee::Aptus(LinearId | LocalLinearId) => id,
            Callee::Aptus(Coordinate(
                self::Coordinate::GlobalId | self::Coordinate::LocalId,
                0,
            )) => id,
            Callee::Aptus(SubGroupLane) => counting(0, 64),
            Callee::Other(name) if name == LANE => counting(width, width.ilog2()),
            Callee::Aptus(GroupUniform) => Shape::UNIFORM,
            Callee::Aptus(Ballot) => Shape::PER_PACK,
            Callee::Aptus(Shuffle) if operands[1].is_per_pack() => Shape::PER_PACK,
            Callee::Aptus(Shuffle | AtomicAddF32 | AtomicAddF64) => Shape::Varying,
            _ if step.opcode == Opcode::Load
                && !operands[0].is_uniform()
                && !is_plain_access(step) =>
            {
                Shape::Varying
            }
            _ if step.opcode == Opcode::Store
                && !operands.iter().all(|shape| shape.is_uniform()) =>
            {
                Shape::Varying
            }
            _ => return None,
        })
    }

    fn guess(&self, id: StepId, so_far: &Analysis) -> Option<Shape> {
        let guess =
            (id < self.committed_at).then(|| guess(&self.source.flow, so_far, id, self.gang.width));
        Some(guess??.1)
    }
}
