//! The shape of every value, and where work-items may be waiting while others run each node.
//!
//! Work-items that part at a branch are served in the order of [`Flow`]: those at the earliest node
//! run, and the rest wait. This is partial control-flow linearisation (Moll and Hack, PLDI 2018).

use super::shape::transfer;
use super::{Linear, Shape};
use crate::analysis::cfg::{Exit, Flow, NodeId, Operand, Step, StepId};
use aptus_llvm::{Module, Opcode};
use std::ops::RangeInclusive;

/// A set of work-items that run side by side.
pub(crate) trait Scope {
    /// The lanes of a pack, and the packs. They matter only if the scope gives some value a stride.
    fn extent(&self) -> (u32, u32) {
        (2, 1)
    }

    /// The shape of a step that does not follow from the ordinary rules.
    fn shape_of(&self, step: &Step, operands: &[Shape]) -> Option<Shape>;

    /// A better shape for a varying step, which the scope will confirm as the kernel runs.
    fn guess(&self, _id: StepId, _so_far: &Analysis) -> Option<Shape> {
        None
    }

    /// A better shape, which the scope can prove from facts of its own, and whether those changed.
    /// Like shapes, they may only get worse.
    fn refine(&self, _id: StepId, shape: Shape, _so_far: &Analysis) -> (Shape, bool) {
        (shape, false)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Waiting {
    pub(crate) node: NodeId,
    /// The branch that sent work-items different ways.
    pub(crate) parted_at: NodeId,
}

pub(crate) struct Analysis {
    /// `None` until the analysis has reached the step.
    shapes: Vec<Option<Shape>>,
    guessed: Vec<bool>,
    /// For each node, sorted.
    waiting: Vec<Vec<Waiting>>,
    /// For each node, whether work-items may wait at it.
    deferred: Vec<bool>,
    /// For each node, whether work-items may come to it while others already wait there.
    gathers: Vec<bool>,
}

impl Analysis {
    pub(crate) fn new<'c>(module: &Module<'c>, flow: &Flow<'c>, scope: &dyn Scope) -> Self {
        let mut analysis = Self {
            shapes: vec![None; flow.steps.len()],
            guessed: vec![false; flow.steps.len()],
            waiting: vec![Vec::new(); flow.nodes.len()],
            deferred: vec![false; flow.nodes.len()],
            gathers: vec![false; flow.nodes.len()],
        };
        // Everything starts at its best and only gets worse, and only loops carry news backwards.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in 0..flow.nodes.len() {
                for id in flow.nodes[node].steps.clone() {
                    let shape = analysis.evaluate(module, flow, scope, id);
                    let (shape, is_news) = scope.refine(id, shape, &analysis);
                    changed |= is_news | (analysis.shapes[id].replace(shape) != Some(shape));
                }
                changed |= analysis.leave(flow, node);
            }
            changed &= flow.has_loops();
        }
        analysis
    }

    pub(crate) fn shape(&self, operand: Operand) -> Shape {
        match operand.step {
            Some(id) => self.step_shape(id),
            None => Shape::of_constant(operand.value),
        }
    }

    pub(crate) fn step_shape(&self, id: StepId) -> Shape {
        self.shapes[id].expect("a definition comes before its uses")
    }

    /// Whether the step's shape came from [`Scope::guess`].
    pub(crate) fn is_guessed(&self, id: StepId) -> bool {
        self.guessed[id]
    }

    /// Where other work-items may be while some run `node`. If nowhere, all run it together.
    pub(crate) fn waiting(&self, node: NodeId) -> &[Waiting] {
        &self.waiting[node]
    }

    /// Where others may be that a barrier in `node` would wait for. Those that are bound to panic
    /// end the launch, so nobody waits for them.
    pub(crate) fn absent(&self, flow: &Flow, node: NodeId) -> Option<Waiting> {
        let mut waiting = self.waiting(node).iter().copied();
        waiting.find(|waiting| flow.nodes[waiting.node].can_finish)
    }

    /// Whether work-items may leave the loop of these `nodes` at different turns.
    pub(crate) fn is_uneven(&self, flow: &Flow, nodes: &RangeInclusive<NodeId>) -> bool {
        nodes.clone().any(|node| {
            let exit = flow.nodes[node].exit;
            self.parts(exit) && exit.successors().iter().any(|next| !nodes.contains(next))
        })
    }

    pub(crate) fn is_deferred(&self, node: NodeId) -> bool {
        self.deferred[node]
    }

    pub(crate) fn gathers(&self, node: NodeId) -> bool {
        self.gathers[node]
    }

    pub(crate) fn parts(&self, exit: Exit) -> bool {
        matches!(exit, Exit::Branch { condition, .. } if !self.shape(condition).is_uniform())
    }

    fn evaluate<'c>(
        &mut self,
        module: &Module<'c>,
        flow: &Flow<'c>,
        scope: &dyn Scope,
        id: StepId,
    ) -> Shape {
        let step = &flow.steps[id];
        let (width, packs) = scope.extent();
        let reached = step
            .operands
            .iter()
            .filter(|operand| operand.step.is_none_or(|id| self.shapes[id].is_some()));
        let operands: Vec<_> = reached.map(|&operand| self.shape(operand)).collect();
        let mut shape = if step.opcode != Opcode::Phi {
            (scope.shape_of(step, &operands))
                .unwrap_or_else(|| transfer(module, step, &operands, width))
        } else if self.gathers[step.node] && !is_invariant(flow, step) {
            Shape::Varying
        } else {
            let shapes = operands.iter().copied().chain(self.shapes[id]);
            shapes
                .reduce(Shape::join)
                .expect("a phi has a value from an earlier node")
        };
        let guess = (shape == Shape::Varying)
            .then(|| scope.guess(id, self))
            .flatten();
        self.guessed[id] = guess.is_some();
        shape = guess.unwrap_or(shape);
        match shape {
            Shape::Linear(linear) if packs == 1 => Shape::Linear(Linear {
                pack: Some(0),
                ..linear
            }),
            _ => shape,
        }
    }

    /// Follows every way out of `node`, and returns whether that showed something new.
    fn leave(&mut self, flow: &Flow, node: NodeId) -> bool {
        let exit = flow.nodes[node].exit;
        let successors = exit.successors();
        let mut changed = false;
        for &next in &successors {
            if self.waiting[node]
                .iter()
                .any(|waiting| waiting.node == next)
            {
                changed |= !std::mem::replace(&mut self.gathers[next], true);
            }
        }
        if self.parts(exit) {
            changed |= self.serve(node, &successors, node);
        } else {
            let parted_at = self.waiting[node]
                .first()
                .map_or(node, |first| first.parted_at);
            for next in successors {
                changed |= self.serve(node, &[next], parted_at);
            }
        }
        // If nobody is at this node, it is skipped.
        changed | self.serve(node, &[], node)
    }

    /// Work-items go from `node` to `targets`. The earliest node with any runs next, and the others wait.
    fn serve(&mut self, node: NodeId, targets: &[NodeId], parted_at: NodeId) -> bool {
        let arriving = targets.iter().map(|&node| Waiting { node, parted_at });
        let mut occupied: Vec<_> = self.waiting[node].iter().copied().chain(arriving).collect();
        occupied.sort_by_key(|waiting| waiting.node);
        occupied.dedup_by_key(|waiting| waiting.node);
        let Some((next, others)) = occupied.split_first() else {
            return false;
        };
        let (known, mut changed) = (&mut self.waiting[next.node], false);
        for &other in others {
            if let Err(position) = known.binary_search_by_key(&other.node, |waiting| waiting.node) {
                known.insert(position, other);
                self.deferred[other.node] = true;
                changed = true;
            }
        }
        changed
    }
}

/// Whether a phi gives one value, whichever way and however late a work-item comes to it.
fn is_invariant(flow: &Flow, phi: &Step) -> bool {
    let first = phi.operands[0];
    let outside_loops = |id: StepId| flow.nodes[flow.steps[id].node].loop_header.is_none();
    first.step.is_none_or(outside_loops)
        && phi
            .operands
            .iter()
            .all(|operand| operand.value == first.value)
}
