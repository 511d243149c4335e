//! Control flow. Lanes that part wait in masks, and the earliest block with any runs next.

use super::arithmetic::has_vector_form;
use super::{Emitter, Packs};
use crate::analysis::cfg::{BlockId, Callee, Exit, Inst};
use aptus_llvm::{BasicBlock, Value};

/// More instructions than this cost more to run for nobody than to test for.
const MOST_UNTESTED_STEPS: usize = 12;

/// The ways into each block.
struct Doors<'c> {
    /// For when nobody may be there.
    tests: Vec<BasicBlock<'c>>,
    bodies: Vec<BasicBlock<'c>>,
    /// The masks that are not in slots.
    passed: Vec<Packs<'c>>,
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn blocks(&mut self) {
        let (b, cfg) = (self.b, self.cfg);
        let count = cfg.blocks.len();
        let bodies: Vec<_> = (0..count).map(|_| b.new_block()).collect();
        let test = |block| {
            if self.needs_test(block) {
                b.new_block()
            } else {
                bodies[block]
            }
        };
        let tests = (0..count).map(test).collect();
        let mut doors = Doors {
            tests,
            bodies,
            passed: vec![Vec::new(); count],
        };
        let occupied = self.occupied();
        b.jump(doors.bodies[0]);

        for block in 0..count {
            self.block = block;
            let next_waiting = self
                .analysis
                .waiting(block)
                .first()
                .map(|waiting| waiting.block);
            let passed = std::mem::take(&mut doors.passed[block]);
            let lanes = |emitter: &Self| match next_waiting {
                None => occupied.clone(),
                Some(_) if passed.is_empty() => emitter.waiting_at(block),
                Some(_) => passed.clone(),
            };
            if let Some(next) = next_waiting.filter(|_| self.needs_test(block)) {
                b.move_to_end(doors.tests[block]);
                let is_empty = b.not(self.any(&lanes(self)));
                if cfg.is_rare(block) {
                    b.ensure(is_empty, doors.bodies[block]);
                } else {
                    b.continue_if(is_empty, doors.bodies[block]);
                }
                self.vacate(block);
                b.jump(doors.tests[next]);
            }
            b.move_to_end(doors.bodies[block]);
            self.mask = lanes(self);
            cfg.blocks[block].insts.clone().for_each(|id| self.inst(id));
            self.vacate(block);
            self.leave(&mut doors);
        }
    }

    fn needs_test(&self, block: BlockId) -> bool {
        !self.analysis.waiting(block).is_empty() && !self.runs_for_nobody(block)
    }

    /// Whether a block is short and harmless enough to run with no lane at it.
    fn runs_for_nobody(&self, id: BlockId) -> bool {
        let block = &self.cfg.blocks[id];
        let is_harmless = |inst: &Inst| {
            !inst.opcode.is_division()
                && inst.address_index().is_none()
                && (inst.callee == Callee::None
                    || inst.llvm_intrinsic().is_some_and(has_vector_form))
        };
        let moves_on = match block.exit {
            Exit::Jump(next) => next > id,
            Exit::Branch {
                then, otherwise, ..
            } => then > id && otherwise > id && self.analysis.is_divergent(block.exit),
            _ => false,
        };
        moves_on
            && !self.cfg.is_rare(id)
            && !self.analysis.waiting(id).is_empty()
            && block.loop_header != Some(id)
            && self.insts_before_others(id) <= MOST_UNTESTED_STEPS
            && block
                .insts
                .clone()
                .all(|id| is_harmless(&self.cfg.insts[id]) && !self.analysis.is_speculated(id))
    }

    /// The instructions that skipping a block would skip.
    fn insts_before_others(&self, block: BlockId) -> usize {
        let others = self
            .analysis
            .waiting(block)
            .first()
            .map_or(block, |waiting| waiting.block);
        self.cfg.blocks[others].insts.start - self.cfg.blocks[block].insts.start
    }

    fn leave(&self, doors: &mut Doors<'c>) {
        let (b, exit) = (self.b, self.cfg.blocks[self.block].exit);
        match exit {
            Exit::Jump(next) => self.go(doors, next),
            Exit::Check {
                condition,
                expected,
                site,
                next,
            } => {
                self.check(condition, expected, site);
                self.go(doors, next);
            }
            Exit::Branch {
                condition,
                then,
                otherwise,
            } if self.analysis.is_divergent(exit) => {
                let condition = self.vectors(condition);
                self.send(doors, then, self.lanes_where(&condition, true));
                self.send(doors, otherwise, self.lanes_where(&condition, false));
                b.jump(doors.tests[self.earliest(then.min(otherwise))]);
            }
            Exit::Branch {
                condition,
                then,
                otherwise,
            } => {
                let arms = [then, otherwise].map(|next| (b.new_block(), next));
                b.branch(self.base(condition, 0), arms[0].0, arms[1].0);
                for (arm, next) in arms {
                    b.move_to_end(arm);
                    self.go(doors, next);
                }
            }
            Exit::Barrier(_) => unreachable!("a phase has no barrier"),
            Exit::Panic(site) => b.ret(Some(self.panic_code(site))),
            Exit::Unreachable => b.unreachable(),
            Exit::Finish => {}
        }
    }

    pub(super) fn panic_code(&self, site: u32) -> Value<'c> {
        self.b.context().int(32).constant(site + 1)
    }

    fn earliest(&self, target: BlockId) -> BlockId {
        self.analysis
            .waiting(self.block)
            .first()
            .map_or(target, |waiting| waiting.block.min(target))
    }

    /// Sends all busy lanes to `target`.
    fn go(&self, doors: &mut Doors<'c>, target: BlockId) {
        self.send(doors, target, self.mask.clone());
        let next = self.earliest(target);
        let is_occupied = next == target && !self.runs_for_nobody(self.block);
        self.b.jump(if is_occupied {
            doors.bodies[next]
        } else {
            doors.tests[next]
        });
    }

    fn send(&self, doors: &mut Doors<'c>, target: BlockId, lanes: Packs<'c>) {
        self.write_phis(target);
        self.add_waiting(target, &lanes);
        if self.is_passed_its_mask(target) {
            doors.passed[target] = lanes;
        }
    }
}
