//! Cuts a kernel at its barriers. Each *phase* is a function that runs from the start or from one
//! barrier to the next, and the whole work-group finishes one phase before it starts another.

use super::ask;
use super::liveness::{Liveness, Passage, liveness};
use super::private::PrivateMemory;
use crate::analysis::cfg::{BlockId, Cfg, Exit, InstId, Operand};
use crate::analysis::provenance::{Provenance, provenances};
use crate::analysis::uniformity::analyse_work_group;
use aptus_core::abi::{Param, ParamKind};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Attribute, BasicBlock, Builder, Function, Module, Opcode, Slot, Type, Value};
use std::collections::HashMap;

/// With the index of a carried value: `() -> T`, what it was when the phase began.
pub(crate) const RECALL: &str = "aptus.cpu.recall.";
/// With the index of a carried value: `(T)`, what it is for the next phase.
pub(crate) const KEEP: &str = "aptus.cpu.keep.";
/// `(u32)`: the phase that follows, or 0 at the end of the kernel.
pub(crate) const NEXT_PHASE: &str = "aptus.cpu.next_phase";

pub(crate) struct Phase {
    pub(crate) function: String,
    /// What it may pass to [`NEXT_PHASE`].
    pub(crate) next: Vec<u32>,
}

/// Where a value waits out a barrier.
#[derive(Clone, Copy)]
enum Home {
    Carried(usize),
    /// At this offset in private memory.
    Stored(u64),
}

/// Replaces `kernel` with its phases, and returns them and the types of the carried values.
pub(super) fn split<'c>(
    module: &Module<'c>,
    kernel: Function<'c>,
    params: &[Param],
    private: &mut PrivateMemory,
) -> (Vec<Phase>, Vec<Type<'c>>) {
    let cfg = Cfg::new(module, kernel);
    let liveness = liveness(&cfg, &analyse_work_group(module, &cfg, params));
    let (mut homes, mut carried) = (vec![None; cfg.insts.len()], Vec::new());
    for (id, inst) in cfg.insts.iter().enumerate() {
        homes[id] = match liveness.passages[id] {
            Passage::None | Passage::Recomputed => None,
            Passage::Carried => {
                carried.push(module.context().keep(inst.value.ty()));
                Some(Home::Carried(carried.len() - 1))
            }
            Passage::Stored => shared_home(&cfg, &liveness, &homes, id).or_else(|| {
                let size = module.size_of(stored_type(module, inst.value.ty()));
                Some(Home::Stored(
                    private.reserve(size, 1 << size.trailing_zeros().min(6)),
                ))
            }),
        };
    }

    let barriers: Vec<_> = (0..cfg.blocks.len())
        .filter(|&block| matches!(cfg.blocks[block].exit, Exit::Barrier(_)))
        .collect();
    let unaliased = unaliased_params(&cfg, &homes, params);
    let starts = std::iter::once(None).chain(barriers.iter().copied().map(Some));
    let phases = (starts.enumerate())
        .map(|(index, barrier)| {
            let function = module.add_function(&format!("aptus.phase.{index}"), kernel.signature());
            for index in &unaliased {
                function.add_attribute(Slot::Param(2 * index), Attribute::Flag("noalias"));
            }
            let mut copy = PhaseCopy {
                cfg: &cfg,
                liveness: &liveness,
                homes: &homes,
                barriers: &barriers,
                private,
                b: Builder::at_end(module, function.append_block()),
                params: function.params(),
                basic_blocks: vec![None; cfg.blocks.len()],
                cells: vec![None; cfg.insts.len()],
                values: vec![None; cfg.insts.len()],
                recomputed: HashMap::new(),
                next: Vec::new(),
            };
            copy.phase(barrier);
            Phase {
                function: function.name(),
                next: copy.next,
            }
        })
        .collect();
    kernel.erase();
    (phases, carried)
}

/// The parameters that are `noalias` in a phase, within which no other work-item runs. A pointer that
/// comes from an earlier phase is a second way to its memory, since LLVM cannot see where it came from.
fn unaliased_params(cfg: &Cfg, homes: &[Option<Home>], params: &[Param]) -> Vec<usize> {
    let handed_on: Vec<_> = (provenances(cfg).into_iter().zip(&cfg.insts).zip(homes))
        .filter(|((_, inst), home)| {
            home.is_some() || matches!(inst.opcode, Opcode::Load | Opcode::IntToPtr)
        })
        .map(|((provenance, _), _)| provenance)
        .collect();
    let is_unaliased = |&index: &usize| match params[index].kind {
        ParamKind::Value | ParamKind::Slice => true,
        ParamKind::Atomics => false,
        _ => {
            !handed_on.contains(&Provenance::Param(index))
                && !handed_on.contains(&Provenance::Unknown)
        }
    };
    (0..params.len()).filter(is_unaliased).collect()
}

/// The home of a phi that this instruction feeds, or of an instruction that feeds this phi, if it is free whenever
/// this instruction needs one. A sum that goes round a loop then stays where it is.
fn shared_home(cfg: &Cfg, liveness: &Liveness, homes: &[Option<Home>], id: InstId) -> Option<Home> {
    let feeds = |from: InstId, to: InstId| {
        cfg.insts[to].opcode == Opcode::Phi
            && cfg.insts[to]
                .operands
                .iter()
                .any(|operand| operand.inst == Some(from))
    };
    let offset_of = |other: InstId| match homes[other] {
        Some(Home::Stored(offset)) => Some(offset),
        _ => None,
    };
    let is_free = |&offset: &u64| {
        let mut tenants = (0..id).filter(|&other| offset_of(other) == Some(offset));
        tenants.all(|other| {
            liveness.barriers[other]
                .iter()
                .all(|barrier| !liveness.barriers[id].contains(barrier))
        })
    };
    let relatives =
        (0..id).filter(|&other| homes[other].is_some() && (feeds(other, id) || feeds(id, other)));
    relatives
        .filter_map(offset_of)
        .find(is_free)
        .map(Home::Stored)
}

/// A vector of booleans has no layout in memory, and comparisons give lanes of 32 bits.
fn stored_type<'c>(module: &Module<'c>, ty: Type<'c>) -> Type<'c> {
    if ty == module.context().int(1) {
        module.context().int(32)
    } else {
        ty
    }
}

struct PhaseCopy<'a, 'm, 'c> {
    cfg: &'a Cfg<'c>,
    liveness: &'a Liveness,
    homes: &'a [Option<Home>],
    /// The blocks that end in a barrier. Phase 1 follows the first.
    barriers: &'a [BlockId],
    private: &'a PrivateMemory,
    b: Builder<'m, 'c>,
    params: Vec<Value<'c>>,
    /// For the blocks of this phase.
    basic_blocks: Vec<Option<BasicBlock<'c>>>,
    /// An `alloca` for each instruction with a home, since its value may come from there or from this phase.
    cells: Vec<Option<Value<'c>>>,
    values: Vec<Option<Value<'c>>>,
    recomputed: HashMap<(BasicBlock<'c>, InstId), Value<'c>>,
    next: Vec<u32>,
}

impl<'c> PhaseCopy<'_, '_, 'c> {
    fn phase(&mut self, barrier: Option<BlockId>) {
        let cfg = self.cfg;
        let first = barrier.map_or(0, |block| cfg.blocks[block].exit.successors()[0]);
        let mut work = vec![first];
        while let Some(block) = work.pop() {
            if self.basic_blocks[block].is_none() {
                self.basic_blocks[block] = Some(self.b.new_block());
                if !self.barriers.contains(&block) {
                    work.extend(cfg.blocks[block].exit.successors());
                }
            }
        }
        for id in (0..cfg.insts.len()).filter(|&id| self.homes[id].is_some()) {
            self.cells[id] = Some(self.b.alloca(cfg.insts[id].value.ty()));
        }
        for id in barrier.map_or(Vec::new(), |barrier| self.at_home_during(barrier)) {
            self.b.store(self.fetch(id), self.cell(id));
        }
        self.b.jump(self.block(first));

        let blocks: Vec<_> = (0..cfg.blocks.len())
            .filter(|&block| self.basic_blocks[block].is_some())
            .collect();
        blocks.iter().for_each(|&block| self.copy_block(block));
        for id in blocks.iter().flat_map(|&block| cfg.phis(block)) {
            let phi = &cfg.insts[id];
            for (&operand, from) in phi.operands.iter().zip(&phi.incoming) {
                if let Some(basic_block) = self.basic_blocks[*from] {
                    self.b.move_before(basic_block.last_instruction());
                    let value = self.operand(operand);
                    self.values[id]
                        .expect("the phi is copied")
                        .add_incoming(value, basic_block);
                }
            }
        }
    }

    fn block(&self, block: BlockId) -> BasicBlock<'c> {
        self.basic_blocks[block].expect("the block is in this phase")
    }

    fn cell(&self, id: InstId) -> Value<'c> {
        self.cells[id].expect("a inst with a home has a cell")
    }

    fn at_home_during(&self, barrier: BlockId) -> Vec<InstId> {
        let is_home = |&id: &InstId| {
            self.homes[id].is_some() && self.liveness.barriers[id].contains(&barrier)
        };
        (0..self.cfg.insts.len()).filter(is_home).collect()
    }

    fn address(&self, offset: u64, ty: Type<'c>) -> Value<'c> {
        let size = self.b.module().size_of(ty);
        self.private.locate(&self.b, offset).own_copy(&self.b, size)
    }

    fn fetch(&self, id: InstId) -> Value<'c> {
        let (b, ty) = (&self.b, self.cfg.insts[id].value.ty());
        match self.homes[id].expect("only a inst with a home is fetched") {
            Home::Carried(index) => ask(b, &format!("{RECALL}{index}"), ty),
            Home::Stored(offset) => {
                let stored = stored_type(b.module(), ty);
                b.resize(b.load(stored, self.address(offset, stored)), ty)
            }
        }
    }

    /// Sends home what this phase may have changed. Stores come first, since the calls hide memory from LLVM.
    fn leave_for(&mut self, barrier: BlockId) {
        let mut changed = self.at_home_during(barrier);
        changed.retain(|&id| self.basic_blocks[self.cfg.insts[id].block].is_some());
        changed.sort_by_key(|&id| self.liveness.passages[id] == Passage::Carried);
        for id in changed {
            let (b, ty) = (&self.b, self.cfg.insts[id].value.ty());
            let (value, stored) = (b.load(ty, self.cell(id)), stored_type(b.module(), ty));
            match self.homes[id].expect("it has a home") {
                Home::Carried(index) => {
                    b.call_named(&format!("{KEEP}{index}"), b.context().void(), &[value])
                }
                Home::Stored(offset) => {
                    b.store(b.resize(value, stored), self.address(offset, stored))
                }
            };
        }
        self.end(1 + self.barriers.partition_point(|&other| other < barrier) as u32);
    }

    fn end(&mut self, next: u32) {
        let context = self.b.context();
        self.b.call_named(
            NEXT_PHASE,
            context.void(),
            &[context.int(32).constant(next)],
        );
        self.b.ret(None);
        self.next.push(next);
    }

    fn operand(&mut self, operand: Operand<'c>) -> Value<'c> {
        let Some(id) = operand.inst else {
            return if operand.value.is_argument() {
                self.params[operand.value.argument_index()]
            } else {
                operand.value
            };
        };
        match self.liveness.passages[id] {
            Passage::None => self.values[id].expect("a definition comes before its uses"),
            Passage::Carried | Passage::Stored => self.b.load(operand.value.ty(), self.cell(id)),
            Passage::Recomputed => {
                let key = (self.b.block(), id);
                let value = self
                    .recomputed
                    .get(&key)
                    .copied()
                    .unwrap_or_else(|| self.copy(id));
                *self.recomputed.entry(key).or_insert(value)
            }
        }
    }

    fn copy(&mut self, id: InstId) -> Value<'c> {
        let inst = &self.cfg.insts[id];
        let operands: Vec<_> = inst
            .operands
            .iter()
            .map(|&operand| self.operand(operand))
            .collect();
        self.b.copy_with(inst.value, &operands)
    }

    fn copy_block(&mut self, id: BlockId) {
        let (cfg, block) = (self.cfg, &self.cfg.blocks[id]);
        self.b.move_to_end(self.block(id));
        for phi in cfg.phis(id) {
            self.values[phi] = Some(self.b.phi(cfg.insts[phi].value.ty()));
        }
        for inst in block
            .insts
            .clone()
            .filter(|&inst| !cfg.insts[inst].callee.is_barrier())
        {
            if self.liveness.passages[inst] != Passage::Recomputed {
                let value = self.values[inst].unwrap_or_else(|| self.copy(inst));
                self.values[inst] = Some(value);
                self.cells[inst].map(|cell| self.b.store(value, cell));
            }
        }
        match block.exit {
            Exit::Jump(next) => self.b.jump(self.block(next)),
            Exit::Branch {
                condition,
                then,
                otherwise,
            } => {
                let condition = self.operand(condition);
                let branch = self
                    .b
                    .branch(condition, self.block(then), self.block(otherwise));
                branch.set_branch_weights(
                    self.b.context(),
                    &block.basic_block.last_instruction().branch_weights(),
                );
            }
            Exit::Check {
                condition,
                expected,
                site,
                next,
            } => {
                let (condition, mut ways) = (
                    self.operand(condition),
                    [self.block(next), self.b.new_block()],
                );
                let panic = ways[1];
                ways.rotate_left(usize::from(!expected));
                self.b.branch(condition, ways[0], ways[1]);
                self.b.move_to_end(panic);
                self.panic(site);
            }
            Exit::Barrier(_) => self.leave_for(id),
            Exit::Panic(site) => self.panic(site),
            Exit::Unreachable => self.b.unreachable(),
            Exit::Finish => self.end(0),
        }
    }

    fn panic(&self, site: u32) {
        let context = self.b.context();
        self.b.call_named(
            &Intrinsic::Panic.symbol(),
            context.void(),
            &[context.int(32).constant(site)],
        );
        self.b.unreachable();
    }
}
