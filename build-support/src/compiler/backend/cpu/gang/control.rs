//! Control flow. Lanes that part wait in masks, and the earliest node with any runs next.

use super::arithmetic::has_vector_form;
use super::{Emitter, Packs};
use crate::compiler::uniformity::{Callee, Exit, NodeId, Step};
use crate::llvm::{Block, Opcode, Value};

/// A node with more steps than this costs more to run for nobody than to test.
const MOST_UNTESTED_STEPS: usize = 12;

/// The ways into each node.
struct Doors<'c> {
    /// For when nobody may be there.
    tests: Vec<Block<'c>>,
    bodies: Vec<Block<'c>>,
    /// The masks that are not in slots.
    passed: Vec<Packs<'c>>,
    done: Block<'c>,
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
            done: b.new_block(),
        };
        let occupied = self.occupied();
        self.start(&doors);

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
                self.clear_waiting(node);
                flow.phis(node).for_each(|phi| self.forget_phi(phi));
                b.jump(doors.tests[next]);
            }
            b.move_to_end(doors.bodies[node]);
            self.mask = lanes(self);
            self.clear_waiting(node);
            flow.nodes[node].steps.clone().for_each(|id| self.step(id));
            self.leave(&mut doors);
        }
        b.move_to_end(doors.done);
    }

    fn start(&self, doors: &Doors<'c>) {
        let (b, nodes) = (self.b, 0..self.flow.nodes.len());
        let clear = || nodes.clone().for_each(|node| self.clear_waiting(node));
        (0..self.flow.steps.len()).for_each(|id| self.forget_phi(id));
        if !self.slots.all_kept {
            clear();
        }
        if let Some(phases) = self.place.phases {
            let resume = |node: NodeId| match self.flow.nodes[node].exit {
                Exit::Barrier(next) => Some((node as u64 + 1, doors.bodies[next])),
                _ => None,
            };
            let first = b.new_block();
            b.switch(
                phases.current,
                first,
                &nodes.clone().filter_map(resume).collect::<Vec<_>>(),
            );
            b.move_to_end(first);
        }
        if self.slots.all_kept {
            clear();
        }
        b.jump(doors.bodies[0]);
    }

    fn needs_test(&self, node: NodeId) -> bool {
        !self.analysis.waiting(node).is_empty() && !self.runs_for_nobody(node)
    }

    /// Whether a node is short and harmless enough to run with no lane at it.
    fn runs_for_nobody(&self, id: NodeId) -> bool {
        let node = &self.flow.nodes[id];
        let is_harmless = |step: &Step| {
            let divides = matches!(
                step.opcode,
                Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem
            );
            !divides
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
            && node.steps.len() <= MOST_UNTESTED_STEPS
            && node
                .steps
                .clone()
                .all(|id| is_harmless(&self.flow.steps[id]) && !self.analysis.is_guessed(id))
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
            Exit::Barrier(next) if self.place.phases.is_some() => {
                self.send(doors, next, self.mask.clone());
                self.end_phase(doors, self.node + 1);
            }
            // The gang is the whole work-group, and its lanes are in step.
            Exit::Barrier(next) => self.go(doors, next),
            Exit::Panic(site) => b.ret(Some(self.panic_code(site))),
            Exit::Unreachable => b.unreachable(),
            Exit::Finish => self.end_phase(doors, 0),
        }
    }

    pub(super) fn panic_code(&self, site: u32) -> Value<'c> {
        self.b.context().int(32).constant(site + 1)
    }

    fn end_phase(&self, doors: &Doors<'c>, next: usize) {
        if let Some(phases) = self.place.phases {
            self.b
                .set(phases.next, phases.next.ty.constant(next as u64));
        }
        self.b.jump(doors.done);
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
        self.write_phis(target, &lanes);
        self.add_waiting(target, &lanes);
        if self.is_passed_its_mask(target) {
            doors.passed[target] = lanes;
        }
    }
}
