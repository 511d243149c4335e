//! Control flow. Lanes that part wait in masks, and the earliest node with any runs next.

use super::arithmetic::has_vector_form;
use super::{Emitter, Packs};
use crate::analysis::cfg::{Callee, Exit, NodeId, Step};
use aptus_llvm::{Block, Value};

/// More steps than this cost more to run for nobody than to test for.
const MOST_UNTESTED_STEPS: usize = 12;

/// The ways into each node.
struct Doors<'c> {
    /// For when nobody may be there.
    tests: Vec<Block<'c>>,
    bodies: Vec<Block<'c>>,
    /// The masks that are not in slots.
    passed: Vec<Packs<'c>>,
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn nodes(&mut self) {
        let (b, flow) = (self.b, self.flow);
        let count = flow.nodes.len();
        let bodies: Vec<_> = (0..count).map(|_| b.new_block()).collect();
        let test = |node| {
            if self.needs_test(node) {
                b.new_block()
            } else {
                bodies[node]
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

        for node in 0..count {
            self.node = node;
            let next_waiting = self
                .analysis
                .waiting(node)
                .first()
                .map(|waiting| waiting.node);
            let passed = std::mem::take(&mut doors.passed[node]);
            let lanes = |emitter: &Self| match next_waiting {
                None => occupied.clone(),
                Some(_) if passed.is_empty() => emitter.waiting_at(node),
                Some(_) => passed.clone(),
            };
            if let Some(next) = next_waiting.filter(|_| self.needs_test(node)) {
                b.move_to_end(doors.tests[node]);
                let is_empty = b.not(self.any(&lanes(self)));
                if flow.is_rare(node) {
                    b.ensure(is_empty, doors.bodies[node]);
                } else {
                    b.continue_if(is_empty, doors.bodies[node]);
                }
                self.vacate(node);
                b.jump(doors.tests[next]);
            }
            b.move_to_end(doors.bodies[node]);
            self.mask = lanes(self);
            flow.nodes[node].steps.clone().for_each(|id| self.step(id));
            self.vacate(node);
            self.leave(&mut doors);
        }
    }

    fn needs_test(&self, node: NodeId) -> bool {
        !self.analysis.waiting(node).is_empty() && !self.runs_for_nobody(node)
    }

    /// Whether a node is short and harmless enough to run with no lane at it.
    fn runs_for_nobody(&self, id: NodeId) -> bool {
        let node = &self.flow.nodes[id];
        let is_harmless = |step: &Step| {
            !step.opcode.is_division()
                && step.address_index().is_none()
                && (step.callee == Callee::None
                    || step.llvm_intrinsic().is_some_and(has_vector_form))
        };
        let moves_on = match node.exit {
            Exit::Jump(next) => next > id,
            Exit::Branch {
                then, otherwise, ..
            } => then > id && otherwise > id && self.analysis.parts(node.exit),
            _ => false,
        };
        moves_on
            && !self.flow.is_rare(id)
            && !self.analysis.waiting(id).is_empty()
            && node.loop_header != Some(id)
            && self.steps_before_others(id) <= MOST_UNTESTED_STEPS
            && node
                .steps
                .clone()
                .all(|id| is_harmless(&self.flow.steps[id]) && !self.analysis.is_guessed(id))
    }

    /// The steps that skipping a node would skip.
    fn steps_before_others(&self, node: NodeId) -> usize {
        let others = self
            .analysis
            .waiting(node)
            .first()
            .map_or(node, |waiting| waiting.node);
        self.flow.nodes[others].steps.start - self.flow.nodes[node].steps.start
    }

    fn leave(&self, doors: &mut Doors<'c>) {
        let (b, exit) = (self.b, self.flow.nodes[self.node].exit);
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
            } if self.analysis.parts(exit) => {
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

    fn earliest(&self, target: NodeId) -> NodeId {
        self.analysis
            .waiting(self.node)
            .first()
            .map_or(target, |waiting| waiting.node.min(target))
    }

    /// Sends all busy lanes to `target`.
    fn go(&self, doors: &mut Doors<'c>, target: NodeId) {
        self.send(doors, target, self.mask.clone());
        let next = self.earliest(target);
        let is_occupied = next == target && !self.runs_for_nobody(self.node);
        self.b.jump(if is_occupied {
            doors.bodies[next]
        } else {
            doors.tests[next]
        });
    }

    fn send(&self, doors: &mut Doors<'c>, target: NodeId, lanes: Packs<'c>) {
        self.write_phis(target);
        self.add_waiting(target, &lanes);
        if self.is_passed_its_mask(target) {
            doors.passed[target] = lanes;
        }
    }
}
