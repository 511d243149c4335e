//! Finds the shape of every value, and where other work-items may be waiting while some run each block.
//!
//! Work-items that diverge at a branch are scheduled in the order of the [`Cfg`]: those at the earliest block run, and
//! the rest wait at theirs. This is partial control-flow linearisation (Moll and Hack, PLDI 2018). Uniform branches
//! stay branches, and a block at which nobody else waits needs no mask.
//!
//! Values and control depend on each other: a varying condition makes a branch divergent, and a phi varies where divergent
//! paths join. So both are solved together, from the optimistic start that everything is uniform.

use super::shape::transfer;
use super::{Linear, Shape};
use crate::analysis::cfg::{BlockId, Cfg, Exit, Inst, InstId, Operand};
use aptus_llvm::{Module, Opcode};
use std::ops::RangeInclusive;

/// A set of work-items that run side by side.
pub(crate) trait Scope {
    /// The lanes of a pack, and the packs. They matter only if the scope gives some value a stride.
    fn extent(&self) -> (u32, u32) {
        (2, 1)
    }

    /// The shape of an instruction that does not follow from the ordinary rules.
    fn shape_of(&self, inst: &Inst, operands: &[Shape]) -> Option<Shape>;

    /// A better shape for a varying instruction, which the scope will confirm as the kernel runs.
    fn speculate(&self, _id: InstId, _so_far: &Uniformity) -> Option<Shape> {
        None
    }

    /// A better shape, which the scope can prove from facts of its own, and whether those changed.
    /// Like shapes, they may only get worse.
    fn refine(&self, _id: InstId, shape: Shape, _so_far: &Uniformity) -> (Shape, bool) {
        (shape, false)
    }
}

/// A block at which some work-items wait while others run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiting {
    pub(crate) block: BlockId,
    /// The branch that sent work-items different ways.
    pub(crate) diverged_at: BlockId,
}

pub(crate) struct Uniformity {
    /// `None` until the analysis has reached the instruction.
    shapes: Vec<Option<Shape>>,
    speculated: Vec<bool>,
    /// For each block, sorted.
    waiting: Vec<Vec<Waiting>>,
    deferred: Vec<bool>,
    joins: Vec<bool>,
}

impl Uniformity {
    pub(crate) fn new<'c>(module: &Module<'c>, cfg: &Cfg<'c>, scope: &dyn Scope) -> Self {
        let mut analysis = Self {
            shapes: vec![None; cfg.insts.len()],
            speculated: vec![false; cfg.insts.len()],
            waiting: vec![Vec::new(); cfg.blocks.len()],
            deferred: vec![false; cfg.blocks.len()],
            joins: vec![false; cfg.blocks.len()],
        };
        // Facts only move down the lattice, so this ends. Without loops, one pass in topological order is enough.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 0..cfg.blocks.len() {
                for id in cfg.blocks[block].insts.clone() {
                    let shape = analysis.evaluate(module, cfg, scope, id);
                    let (shape, is_refined) = scope.refine(id, shape, &analysis);
                    changed |= is_refined | (analysis.shapes[id].replace(shape) != Some(shape));
                }
                changed |= analysis.follow_exit(cfg, block);
            }
            changed &= cfg.has_loops();
        }
        analysis
    }

    pub(crate) fn shape(&self, operand: Operand) -> Shape {
        match operand.inst {
            Some(id) => self.inst_shape(id),
            None => Shape::of_constant(operand.value),
        }
    }

    pub(crate) fn inst_shape(&self, id: InstId) -> Shape {
        self.shapes[id].expect("a definition comes before its uses")
    }

    /// Whether the instruction's shape came from [`Scope::speculate`].
    pub(crate) fn is_speculated(&self, id: InstId) -> bool {
        self.speculated[id]
    }

    /// Where other work-items may be while some run `block`. If nowhere, all run it together.
    pub(crate) fn waiting(&self, block: BlockId) -> &[Waiting] {
        &self.waiting[block]
    }

    /// Where some work-items may be that a barrier in `block` would wait for in vain. Those that are bound to panic
    /// end the launch, so they do not count.
    pub(crate) fn divergence_at(&self, cfg: &Cfg, block: BlockId) -> Option<Waiting> {
        let mut waiting = self.waiting(block).iter().copied();
        waiting.find(|waiting| cfg.blocks[waiting.block].can_finish)
    }

    /// Whether work-items may follow_exit the loop of these `blocks` at different iterations.
    pub(crate) fn is_divergent_loop(&self, cfg: &Cfg, blocks: &RangeInclusive<BlockId>) -> bool {
        blocks.clone().any(|block| {
            let exit = cfg.blocks[block].exit;
            self.is_divergent(exit) && exit.successors().iter().any(|next| !blocks.contains(next))
        })
    }

    /// Whether work-items may have to wait at `block` while others run an earlier one.
    pub(crate) fn is_deferred(&self, block: BlockId) -> bool {
        self.deferred[block]
    }

    /// Whether work-items that have diverged may reconverge at `block`.
    pub(crate) fn is_join(&self, block: BlockId) -> bool {
        self.joins[block]
    }

    pub(crate) fn is_divergent(&self, exit: Exit) -> bool {
        matches!(exit, Exit::Branch { condition, .. } if !self.shape(condition).is_uniform())
    }

    fn evaluate<'c>(
        &mut self,
        module: &Module<'c>,
        cfg: &Cfg<'c>,
        scope: &dyn Scope,
        id: InstId,
    ) -> Shape {
        let inst = &cfg.insts[id];
        let (width, packs) = scope.extent();
        let is_reached = |it: &&Operand| it.inst.is_none_or(|id| self.shapes[id].is_some());
        let reached = inst.operands.iter().filter(is_reached);
        let operands = Vec::from_iter(reached.map(|&operand| self.shape(operand)));
        let mut shape = if inst.opcode != Opcode::Phi {
            (scope.shape_of(inst, &operands))
                .unwrap_or_else(|| transfer(module, inst, &operands, width))
        } else if self.joins[inst.block] && !is_invariant(cfg, inst) {
            Shape::Varying
        } else {
            let shapes = operands.iter().copied().chain(self.shapes[id]);
            shapes
                .reduce(Shape::join)
                .expect("a phi has a value from an earlier block")
        };
        let speculation = (shape == Shape::Varying)
            .then(|| scope.speculate(id, self))
            .flatten();
        self.speculated[id] = speculation.is_some();
        shape = speculation.unwrap_or(shape);
        match shape {
            Shape::Linear(linear) if packs == 1 => Shape::Linear(Linear {
                pack: Some(0),
                ..linear
            }),
            _ => shape,
        }
    }

    /// Follows every way out of `block`, and returns whether that showed something new.
    fn follow_exit(&mut self, cfg: &Cfg, block: BlockId) -> bool {
        let exit = cfg.blocks[block].exit;
        let successors = exit.successors();
        let mut changed = false;
        for &next in &successors {
            if self.waiting[block].iter().any(|it| it.block == next) {
                changed |= !std::mem::replace(&mut self.joins[next], true);
            }
        }
        if self.is_divergent(exit) {
            changed |= self.schedule(block, &successors, block);
        } else {
            let first = self.waiting[block].first();
            let diverged_at = first.map_or(block, |first| first.diverged_at);
            for next in successors {
                changed |= self.schedule(block, &[next], diverged_at);
            }
        }
        // If nobody is at this block, it is skipped.
        changed | self.schedule(block, &[], block)
    }

    /// Work-items go from `block` to `targets`. The earliest block with any runs next, and the others wait.
    fn schedule(&mut self, block: BlockId, targets: &[BlockId], diverged_at: BlockId) -> bool {
        let arriving = targets.iter().map(|&block| Waiting { block, diverged_at });
        let mut occupied = self.waiting[block].clone();
        occupied.extend(arriving);
        occupied.sort_by_key(|waiting| waiting.block);
        occupied.dedup_by_key(|waiting| waiting.block);
        let Some((next, others)) = occupied.split_first() else {
            return false;
        };
        let (known, mut changed) = (&mut self.waiting[next.block], false);
        for &other in others {
            if let Err(position) = known.binary_search_by_key(&other.block, |waiting| waiting.block)
            {
                known.insert(position, other);
                self.deferred[other.block] = true;
                changed = true;
            }
        }
        changed
    }
}

/// Whether a phi gives one value, whichever way and however late a work-item comes to it.
fn is_invariant(cfg: &Cfg, phi: &Inst) -> bool {
    let first = phi.operands[0];
    let outside_loops = |id: InstId| cfg.blocks[cfg.insts[id].block].loop_header.is_none();
    first.inst.is_none_or(outside_loops) && phi.operands.iter().all(|it| it.value == first.value)
}
