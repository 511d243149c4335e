//! The values that outlive a barrier, and how each gets to the other side.

use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst, InstId};
use crate::analysis::uniformity::Uniformity;
use aptus_llvm::{Opcode, TypeKind};

/// Beyond this many instructions, a value is cheaper to keep than to work out again.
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
    /// For each instruction, the blocks whose barriers it outlives.
    pub(super) barriers: Vec<Vec<BlockId>>,
}

/// `in_group` is the analysis of a whole work-group.
pub(super) fn liveness(cfg: &Cfg, in_group: &Uniformity) -> Liveness {
    let count = cfg.insts.len();
    let mut uses = vec![Vec::new(); count];
    for inst in &cfg.insts {
        for (position, operand) in inst.operands.iter().enumerate() {
            let block = inst.incoming.get(position).unwrap_or(&inst.block);
            operand
                .inst
                .into_iter()
                .for_each(|id| uses[id].push(*block));
        }
    }
    for (block, exit) in cfg.blocks.iter().map(|block| block.exit).enumerate() {
        let condition = exit.condition().and_then(|condition| condition.inst);
        condition.into_iter().for_each(|id| uses[id].push(block));
    }

    let is_shared = |id: InstId| in_group.inst_shape(id).is_uniform();
    // The instructions that it takes to work each value out again.
    let mut costs: Vec<Option<usize>> = Vec::new();
    for (id, inst) in cfg.insts.iter().enumerate() {
        let cost_of = |id: InstId| costs[id].or(is_shared(id).then_some(0));
        // A carried pointer would forget what it points into.
        let is_pointer = matches!(inst.value.ty().kind(), TypeKind::Pointer { .. });
        let is_worth_it =
            is_cheap(inst) && (!is_shared(id) || is_pointer || inst.operands.is_empty());
        let operands = inst.operands.iter().filter_map(|operand| operand.inst);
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
        liveness.barriers[id] = barriers_before(cfg, cfg.insts[id].block, &sites);
        liveness.passages[id] = match costs[id] {
            _ if liveness.barriers[id].is_empty() => Passage::None,
            Some(_) => {
                let operands = cfg.insts[id]
                    .operands
                    .iter()
                    .filter_map(|operand| operand.inst);
                operands.for_each(|operand| uses[operand].extend(&sites));
                Passage::Recomputed
            }
            None if is_shared(id) => Passage::Carried,
            None => Passage::Stored,
        };
    }
    liveness
}

/// Whether an instruction is an id or a piece of index arithmetic.
fn is_cheap(inst: &Inst) -> bool {
    use Opcode::*;
    match (inst.opcode, &inst.callee) {
        (
            Add | Sub | Mul | Shl | LShr | AShr | And | Or | Xor | ICmp | Gep | Trunc | ZExt | SExt
            | PtrToInt,
            _,
        ) => true,
        (UDiv | URem, _) => inst.operands[1].value.is_constant(),
        (Select, _) => matches!(inst.value.ty().kind(), TypeKind::Int(_)),
        (Call, callee) if callee.is_barrier() => false,
        (Call, Callee::Aptus(_) | Callee::Other(_)) => inst.operands.is_empty(),
        _ => false,
    }
}

/// The barriers on the ways from a definition to its uses.
fn barriers_before(cfg: &Cfg, definition: BlockId, uses: &[BlockId]) -> Vec<BlockId> {
    let mut work: Vec<_> = uses
        .iter()
        .copied()
        .filter(|&block| block != definition)
        .collect();
    let mut barriers = Vec::new();
    let mut seen = vec![false; if work.is_empty() { 0 } else { cfg.blocks.len() }];
    while let Some(block) = work.pop() {
        if block == definition || std::mem::replace(&mut seen[block], true) {
            continue;
        }
        for &from in &cfg.blocks[block].predecessors {
            if matches!(cfg.blocks[from].exit, Exit::Barrier(_)) {
                barriers.push(from);
            }
            work.push(from);
        }
    }
    barriers
}
