//! The values that outlive a barrier, and how each gets to the other side.

use crate::analysis::cfg::{Callee, Exit, Flow, NodeId, Step, StepId};
use crate::analysis::uniformity::Analysis;
use aptus_llvm::{Opcode, TypeKind};

/// Beyond this many steps, a value is cheaper to keep than to work out again.
const MOST_RECOMPUTED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Passage {
    /// It is not needed after any barrier.
    None,
    /// It follows from ids and carried values, and stays visibly linear this way.
    Recomputed,
    /// The whole group has one value, in a variable of the entry point.
    Carried,
    /// Each work-item keeps its own in private memory.
    Stored,
}

pub(super) struct Liveness {
    pub(super) passages: Vec<Passage>,
    /// For each step, the nodes whose barriers it outlives.
    pub(super) barriers: Vec<Vec<NodeId>>,
}

/// `in_group` is the analysis of a whole work-group.
pub(super) fn liveness(flow: &Flow, in_group: &Analysis) -> Liveness {
    let count = flow.steps.len();
    let mut uses = vec![Vec::new(); count];
    for step in &flow.steps {
        for (position, operand) in step.operands.iter().enumerate() {
            let node = step.incoming.get(position).unwrap_or(&step.node);
            operand.step.into_iter().for_each(|id| uses[id].push(*node));
        }
    }
    for (node, exit) in flow.nodes.iter().map(|node| node.exit).enumerate() {
        let condition = exit.condition().and_then(|condition| condition.step);
        condition.into_iter().for_each(|id| uses[id].push(node));
    }

    let is_shared = |id: StepId| in_group.step_shape(id).is_uniform();
    // The steps that it takes to work each value out again.
    let mut costs: Vec<Option<usize>> = Vec::new();
    for (id, step) in flow.steps.iter().enumerate() {
        let cost_of = |id: StepId| costs[id].or(is_shared(id).then_some(0));
        // A carried pointer would forget what it points into.
        let is_pointer = matches!(step.value.ty().kind(), TypeKind::Pointer { .. });
        let is_worth_it =
            is_cheap(step) && (!is_shared(id) || is_pointer || step.operands.is_empty());
        let operands = step.operands.iter().filter_map(|operand| operand.step);
        let cost = is_worth_it
            .then(|| operands.map(cost_of).sum::<Option<usize>>())
            .flatten();
        costs.push(
            cost.map(|cost| cost + 1)
                .filter(|&cost| cost <= MOST_RECOMPUTED),
        );
    }

    let mut liveness = Liveness {
        passages: vec![Passage::None; count],
        barriers: vec![Vec::new(); count],
    };
    // Users come first, since one that is recomputed uses its operands wherever it is itself used.
    for id in (0..count).rev() {
        let mut sites = std::mem::take(&mut uses[id]);
        sites.sort_unstable();
        sites.dedup();
        liveness.barriers[id] = barriers_before(flow, flow.steps[id].node, &sites);
        liveness.passages[id] = match costs[id] {
            _ if liveness.barriers[id].is_empty() => Passage::None,
            Some(_) => {
                let operands = flow.steps[id]
                    .operands
                    .iter()
                    .filter_map(|operand| operand.step);
                operands.for_each(|operand| uses[operand].extend(&sites));
                Passage::Recomputed
            }
            None if is_shared(id) => Passage::Carried,
            None => Passage::Stored,
        };
    }
    liveness
}

/// Whether a step is an id or a piece of index arithmetic.
fn is_cheap(step: &Step) -> bool {
    use Opcode::*;
    match (step.opcode, &step.callee) {
        (
            Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor | ICmp | Gep | Trunc | ZExt | SExt
            | PtrToInt,
            _,
        ) => true,
        (UDiv | URem, _) => step.operands[1].value.is_constant(),
        (Select, _) => matches!(step.value.ty().kind(), TypeKind::Int(_)),
        (Call, callee) if callee.is_barrier() => false,
        (Call, Callee::Aptus(_) | Callee::Other(_)) => step.operands.is_empty(),
        _ => false,
    }
}

/// The barriers on the ways from a definition to its uses.
fn barriers_before(flow: &Flow, definition: NodeId, uses: &[NodeId]) -> Vec<NodeId> {
    let mut work: Vec<_> = uses
        .iter()
        .copied()
        .filter(|&node| node != definition)
        .collect();
    let mut barriers = Vec::new();
    let mut seen = vec![false; if work.is_empty() { 0 } else { flow.nodes.len() }];
    while let Some(node) = work.pop() {
        if node == definition || std::mem::replace(&mut seen[node], true) {
            continue;
        }
        for &from in &flow.nodes[node].predecessors {
            if matches!(flow.nodes[from].exit, Exit::Barrier(_)) {
                barriers.push(from);
            }
            work.push(from);
        }
    }
    barriers
}
