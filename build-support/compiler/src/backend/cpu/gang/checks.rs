//! Checks and guesses. A relation between linear values holds in all lanes if it does at both ends.

use super::Emitter;
use crate::analysis::cfg::{InstId, Operand};
use crate::backend::cpu::guess::{Guess, guess, is_one_run};
use aptus_llvm::{IntPredicate, Opcode, TypeKind, Value};

/// A linear integer over a run of lanes.
#[derive(Clone, Copy)]
struct Run<'c> {
    first: Value<'c>,
    /// The last lane less the first.
    span: i64,
}

/// A scalar condition that implies one about all lanes.
#[derive(Clone, Copy)]
struct Proof<'c> {
    holds: Value<'c>,
    /// Whether it is also implied.
    exact: bool,
}

impl<'c> Emitter<'_, '_, 'c> {
    pub(super) fn check(&self, condition: Operand<'c>, expected: bool, site: u32) {
        let b = self.b;
        let (here, panic) = (b.block(), b.new_block());
        b.move_to_end(panic);
        b.ret(Some(self.panic_code(site)));
        b.move_to_end(here);
        let check_lanes = || {
            b.ensure(
                b.not(self.any(&self.lanes_where(&self.vectors(condition), !expected))),
                panic,
            )
        };

        let Some(Proof { holds, exact }) = self.prove(condition, expected) else {
            return check_lanes();
        };
        let may_retry = self.cfg.blocks[self.block].insts.end <= self.form.committed_at;
        if self.shape(condition).is_uniform() || exact && self.is_unmasked() {
            b.ensure(holds, panic);
        } else if let Some(retry) = self.retry.filter(|_| may_retry && self.is_unmasked()) {
            b.ensure(self.settled(holds), retry);
        } else if holds.as_u64() != Some(1) {
            // The lane that failed may be idle.
            let [doubt, passed] = [(); 2].map(|()| b.new_block());
            b.ensure(self.settled(holds), doubt);
            b.jump(passed);
            b.move_to_end(doubt);
            check_lanes();
            b.fall_into(passed);
        }
    }

    pub(super) fn confirm_guess(&self, id: InstId) {
        let (b, inst) = (self.b, &self.cfg.insts[id]);
        let (guess, _) = guess(self.cfg, self.analysis, id, self.gang.width)
            .expect("the analysis made this guess");
        let operands = &inst.operands[..];
        let relation = |predicate| {
            self.prove_relation(predicate, operands[0], operands[1])
                .map(|proof| proof.holds)
        };
        let holds = match guess {
            Guess::Agree => {
                let predicate = inst.value.int_predicate();
                relation(predicate)
                    .zip(relation(predicate.negated()))
                    .map(|(all, none)| b.or(all, none))
            }
            Guess::Relation(predicate) => relation(predicate),
            Guess::NoWrap { signed } => {
                self.on_each_run(operands, |runs| self.never_wraps(runs[0], signed))
            }
            Guess::SameQuotient { signed, remainder } => self.on_each_run(operands, |runs| {
                let (dividend, divisor, ty) = (runs[0], runs[1].first, inst.value.ty());
                let [first, last] = [dividend.first, self.last(dividend)]
                    .map(|end| b.binary(inst.opcode, end, divisor));
                let advance = ty.constant(if remainder { dividend.span } else { 0 });
                let steady = b.and(
                    b.icmp(IntPredicate::Eq, b.sub(last, first), advance),
                    self.never_wraps(dividend, signed),
                );
                let gaps = if inst.opcode == Opcode::And {
                    b.and(divisor, b.add(divisor, ty.constant(1)))
                } else {
                    ty.zero()
                };
                b.and(steady, b.icmp(IntPredicate::Eq, gaps, ty.zero()))
            }),
            Guess::Picks(arm) => self.prove(operands[0], arm).map(|proof| proof.holds),
        };
        let holds = holds.unwrap_or_else(|| b.context().int(1).zero());
        b.ensure(
            self.settled(holds),
            self.retry.expect("a gang that guesses can give up"),
        );
    }

    /// Idle lanes may have made `condition` poison.
    fn settled(&self, condition: Value<'c>) -> Value<'c> {
        if condition.as_u64().is_some() {
            condition
        } else {
            self.b.freeze(condition)
        }
    }

    fn prove(&self, condition: Operand<'c>, expected: bool) -> Option<Proof<'c>> {
        let (b, shape) = (self.b, self.shape(condition));
        if shape.is_per_pack() {
            let packs = self.held_like(condition, shape).into_iter();
            let holds = packs
                .map(|pack| if expected { pack } else { b.not(pack) })
                .reduce(|all, one| b.and(all, one))?;
            return Some(Proof { holds, exact: true });
        }
        let inst = &self.cfg.insts[condition.inst?];
        match (inst.opcode, &inst.operands[..], expected) {
            (Opcode::ICmp, &[left, right], _) => {
                let predicate = inst.value.int_predicate();
                self.prove_relation(
                    if expected {
                        predicate
                    } else {
                        predicate.negated()
                    },
                    left,
                    right,
                )
            }
            (Opcode::And, &[left, right], true) | (Opcode::Or, &[left, right], false) => {
                let (left, right) = (self.prove(left, expected)?, self.prove(right, expected)?);
                Some(Proof {
                    holds: b.and(left.holds, right.holds),
                    exact: left.exact && right.exact,
                })
            }
            _ => None,
        }
    }

    fn prove_relation(
        &self,
        predicate: IntPredicate,
        left: Operand<'c>,
        right: Operand<'c>,
    ) -> Option<Proof<'c>> {
        use IntPredicate::*;
        if predicate == Ugt {
            return self.prove_relation(Ult, right, left);
        }
        let b = self.b;
        let is_bound = predicate == Ult
            && self.shape(left).linear()?.lane >= 0
            && self.shape(right).is_per_pack();
        let holds = self.on_each_run(&[left, right], |runs| {
            let (left, right, ty) = (runs[0], runs[1], runs[0].first.ty());
            match predicate {
                _ if is_bound => {
                    b.icmp(Ult, left.first, self.saturating_sub(right.first, left.span))
                }
                Eq | Ne if left.span == right.span => b.icmp(predicate, left.first, right.first),
                Eq => b.context().int(1).zero(),
                Ne => {
                    let span = left.span - right.span;
                    let lowest = b.add(b.sub(left.first, right.first), ty.constant(span.min(0)));
                    b.icmp(
                        Ult,
                        b.sub(lowest, ty.constant(1)),
                        ty.constant(-1 - span.abs()),
                    )
                }
                _ => {
                    let signed = matches!(predicate, Sgt | Sge | Slt | Sle);
                    let ends = b.and(
                        b.icmp(predicate, left.first, right.first),
                        b.icmp(predicate, self.last(left), self.last(right)),
                    );
                    b.and(
                        ends,
                        b.and(
                            self.never_wraps(left, signed),
                            self.never_wraps(right, signed),
                        ),
                    )
                }
            }
        })?;
        Some(Proof {
            holds,
            exact: is_bound,
        })
    }

    fn saturating_sub(&self, value: Value<'c>, amount: i64) -> Value<'c> {
        match value.as_u64() {
            Some(constant) => value.ty().constant(constant.saturating_sub(amount as u64)),
            None => self.b.intrinsic(
                "llvm.usub.sat",
                &[value.ty()],
                &[value, value.ty().constant(amount)],
            ),
        }
    }

    /// Whether `test` passes for the whole gang if that is one run, or else for each pack.
    fn on_each_run(
        &self,
        operands: &[Operand<'c>],
        test: impl Fn(&[Run<'c>]) -> Value<'c>,
    ) -> Option<Value<'c>> {
        let (b, width) = (self.b, self.gang.width);
        let shapes = operands
            .iter()
            .map(|&operand| self.shape(operand).linear())
            .collect::<Option<Vec<_>>>()?;
        let (count, length) = match shapes.iter().all(|&shape| is_one_run(shape, width)) {
            true => (1, self.gang.lanes()),
            false => (self.gang.packs, width),
        };
        let bits = match operands[0].value.ty().kind() {
            TypeKind::Int(bits @ 8..=64) => bits,
            TypeKind::Pointer { .. } => 64,
            _ => return None,
        };
        // Short enough that no run, nor the difference of two, can wrap all the way round.
        let span = |lane: i64| {
            lane.checked_mul((length - 1).into())
                .filter(|span| span.unsigned_abs() < 1 << (bits - 2))
        };
        let spans = shapes
            .iter()
            .map(|shape| span(shape.lane))
            .collect::<Option<Vec<_>>>()?;
        let passes = |pack: u32| {
            let first =
                |operand| b.reinterpret(self.base(operand, pack as usize), b.context().int(bits));
            let runs = operands.iter().zip(&spans).map(|(&operand, &span)| Run {
                first: first(operand),
                span,
            });
            test(&runs.collect::<Vec<_>>())
        };
        (0..count).map(passes).reduce(|all, one| b.and(all, one))
    }

    fn last(&self, run: Run<'c>) -> Value<'c> {
        self.shifted(run.first, |ty| ty.constant(run.span))
    }

    fn never_wraps(&self, run: Run<'c>, signed: bool) -> Value<'c> {
        let at_most = if signed {
            IntPredicate::Sle
        } else {
            IntPredicate::Ule
        };
        match run.span {
            0 => self.b.context().int(1).all_ones(),
            1.. => self.b.icmp(at_most, run.first, self.last(run)),
            _ => self.b.icmp(at_most, self.last(run), run.first),
        }
    }
}
