//! Drives each loop over a slice with a counter that starts at 0, in place of a pointer that runs to the slice's end.
//!
//! Where a slice starts often differs between work-items while its length does not. A comparison of two pointers then varies,
//! and so does every other value that the loop counts. With the start cancelled from both sides, the loop is uniform, and each
//! address is a fixed base plus a shared index. The same goes for a range such as `first..first + n`.
//!
//! ```text
//! loop:  p = phi [row], [next]                  loop:  k = phi [0], [k + 1]
//!        next = p + 4                     =>           p = row + 4 * k
//!        if next == row + 4 * n, exit                  if k + 1 == n, exit
//! ```
//!
//! It runs after `indvars`, which turns the tests of counted loops into equalities and could otherwise undo this.

use crate::analysis::affine::{Affine, Inductions, affine_bits};
use crate::analysis::cfg::{FlowGraph, Loop};
use aptus_llvm::{Builder, IntPredicate, Module, Opcode, Type, Value};
use std::collections::HashMap;

pub(crate) fn introduce_counters(module: &Module) {
    for graph in module
        .definitions()
        .into_iter()
        .filter_map(FlowGraph::of_reducible)
    {
        for looped in graph.loops() {
            let Some(inductions) = Inductions::of(module, &graph, &looped) else {
                continue;
            };
            let mut counted = Counted {
                module,
                looped: &looped,
                inductions,
                counters: HashMap::new(),
            };
            for comparison in Vec::from_iter(looped.instructions().filter(|it| it.is(Opcode::ICmp)))
            {
                match comparison.int_predicate() {
                    IntPredicate::Eq | IntPredicate::Ne => counted.compare_counter(comparison),
                    _ => counted.compare_bytes(comparison),
                };
            }
            counted.rebase_pointers();
        }
    }
}

struct Counted<'a, 'c> {
    module: &'a Module<'c>,
    looped: &'a Loop<'c>,
    inductions: Inductions<'c>,
    /// The number of the iteration, in each type that has been asked for.
    counters: HashMap<Type<'c>, Value<'c>>,
}

impl<'c> Counted<'_, 'c> {
    fn counter(&mut self, ty: Type<'c>) -> Value<'c> {
        let add = || self.inductions.add_phi(self.module, ty.zero(), next_count);
        *self.counters.entry(ty).or_insert_with(add)
    }

    /// Turns `left == right` into a test of the counter, if the two have something in common that then cancels.
    fn compare_counter(&mut self, comparison: Value<'c>) -> Option<()> {
        let (module, compared) = (self.module, comparison.operand(0).ty());
        let ty = module.context().int(affine_bits(compared)?);
        let [left, right] = [0, 1].map(|at| self.recurrence(comparison.operand(at)));
        let ((left, left_step), (right, right_step)) = (left?, right?);
        let step = left_step.wrapping_sub(right_step);
        let mut limit = right.clone().plus(-1, &left);
        // A pointer cannot go round the address space, so it meets a given address in only one iteration.
        let meets_once = matches!(step, 1 | -1)
            || compared.is_pointer() && (1..1 << 16).contains(&step.unsigned_abs());
        let cancels = (left.terms.iter()).any(|term| limit.factor_of(term.0) == 0);
        let is_multiple = |factor: i64| factor.wrapping_rem(step) == 0;
        (meets_once
            && cancels
            && limit.terms.iter().all(|term| is_multiple(term.1))
            && is_multiple(limit.constant))
        .then_some(())?;

        // The test is of the next count, as in a loop that LLVM has rotated.
        limit.constant = limit.constant.wrapping_div(step).wrapping_add(1);
        (limit.terms.iter_mut()).for_each(|term| term.1 = term.1.wrapping_div(step));
        let before = Builder::before(module, self.inductions.entry.last_instruction());
        // The bits that the multiplication by the step would have lost do not count.
        let limit = before.and(
            limit.emit(&before, ty),
            before.lshr(ty.all_ones(), ty.constant(step.trailing_zeros())),
        );
        let b = Builder::before(module, comparison);
        let next = next_count(&b, self.counter(ty));
        comparison.replace(b.icmp(comparison.int_predicate(), next, limit));
        Some(())
    }

    /// The value in the first iteration, and the constant that each one adds.
    fn recurrence(&self, value: Value<'c>) -> Option<(Affine<'c>, i64)> {
        let (mut sum, mut step) = (Affine::of(self.module, value), 0i64);
        for induction in &self.inductions.all {
            let factor = sum.factor_of(induction.phi);
            if factor != 0 {
                step = step.wrapping_add(induction.step.as_constant()?.wrapping_mul(factor));
                sum = sum.substitute(induction.phi, &Affine::of(self.module, induction.start));
            }
        }
        let is_invariant = sum.terms.iter().all(|term| !self.looped.defines(term.0));
        is_invariant.then_some((sum, step))
    }

    /// Turns `n < bytes / size`, by which `nth` tests what is left of a slice, into `n * size < bytes`, which has a stride.
    fn compare_bytes(&self, comparison: Value<'c>) -> Option<()> {
        let at = match comparison.int_predicate() {
            IntPredicate::Ult | IntPredicate::Uge => 1,
            IntPredicate::Ugt | IntPredicate::Ule => 0,
            _ => return None,
        };
        let (left, wanted) = (comparison.operand(at), comparison.operand(1 - at));
        (left.is(Opcode::LShr)
            && left.is_exact()
            && self.looped.defines(left)
            && !self.looped.defines(wanted))
        .then_some(())?;
        let (bytes, shift, ty) = (left.operand(0), left.operand(1), left.ty());
        shift.as_u64()?;
        let before = Builder::before(self.module, self.inductions.entry.last_instruction());
        let most = before.lshr(ty.all_ones(), shift);
        let wanted = before.intrinsic("llvm.umin", &[ty], &[wanted, most]);
        let mut operands = [before.binary(Opcode::Shl, wanted, shift); 2];
        operands[at] = bytes;
        let b = Builder::before(self.module, comparison);
        comparison.replace(b.icmp(comparison.int_predicate(), operands[0], operands[1]));
        Some(())
    }

    fn rebase_pointers(mut self) {
        let (module, header) = (self.module, self.looped.header);
        let pointers = self
            .inductions
            .all
            .iter()
            .filter(|it| it.phi.ty().is_pointer());
        let steps = Vec::from_iter(
            pointers.filter_map(|it| Some((it.phi, it.start, it.step.as_constant()?))),
        );
        if steps.is_empty() {
            return;
        }
        let counter = self.counter(module.context().int(64));
        let b = Builder::before(module, header.instructions()[header.phis().len()]);
        for (phi, start, step) in steps {
            let element = module.context().int(8).array(step.unsigned_abs());
            let index = if step < 0 {
                b.sub(counter.ty().zero(), counter)
            } else {
                counter
            };
            phi.replace(b.gep(element, start, &[index]));
        }
    }
}

/// No loop lasts long enough for 64 bits to wrap.
fn next_count<'c>(b: &Builder<'_, 'c>, counter: Value<'c>) -> Value<'c> {
    let next = b.add(counter, counter.ty().constant(1));
    if counter.ty().bits() == Some(64) {
        next.with_nuw()
    } else {
        next
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn counted(test: &str) -> String {
        let ir = format!(
            "define void @aptus.kernel(ptr %row, i64 %n) {{
            entry:
              %end = getelementptr float, ptr %row, i64 %n
              br label %loop
            loop:
              %p = phi ptr [ %row, %entry ], [ %next, %loop ]
              store float 0.0, ptr %p
              %next = getelementptr i8, ptr %p, i64 4
              {test}
              br i1 %is_done, label %exit, label %loop
            exit:
              ret void
            }}"
        );
        after(&ir, |ir| {
            introduce_counters(ir);
            ir.run_passes("function(instsimplify,early-cse,adce)", None)
                .unwrap();
        })
    }

    #[test]
    fn the_start_of_a_slice_cancels_from_the_test_for_its_end() {
        insta::assert_snapshot!(counted("%is_done = icmp eq ptr %next, %end"), @r"
        define void @aptus.kernel(ptr %row, i64 %n) {
        entry:
          %0 = and i64 %n, 4611686018427387903
          br label %loop
        loop:
          %1 = phi i64 [ 0, %entry ], [ %3, %loop ]
          %2 = getelementptr [4 x i8], ptr %row, i64 %1
          store float 0.000000e+00, ptr %2, align 4
          %3 = add nuw i64 %1, 1
          %4 = icmp eq i64 %3, %0
          br i1 %4, label %exit, label %loop
        exit:
          ret void
        }
        ");
    }

    #[test]
    fn an_end_that_the_pointer_may_step_over_is_still_compared_with_it() {
        let test = "%odd = getelementptr i8, ptr %row, i64 %n
            %is_done = icmp eq ptr %next, %odd";
        assert!(counted(test).contains("icmp eq ptr"));
    }

    #[test]
    fn what_is_left_of_a_slice_is_compared_in_bytes() {
        let test = "%from = ptrtoint ptr %next to i64
            %to = ptrtoint ptr %end to i64
            %bytes = sub i64 %to, %from
            %left = lshr exact i64 %bytes, 2
            %is_done = icmp uge i64 63, %left";
        let counted = counted(test);
        assert!(counted.contains("icmp uge i64 252, %bytes"), "{counted}");
    }
}
