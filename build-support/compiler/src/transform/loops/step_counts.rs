//! Lets a range with `step_by` run until its index reaches the end, and not for a number of steps that was found by division.
//!
//! The standard library counts the steps of such a range first. That costs each work-item a division, hides that the index is
//! within the range, and makes the exit depend on a count that has no stride.
//!
//! ```text
//! left = div_ceil(n - start, step)
//! loop:  if left == 0, exit                 =>    loop:  if i >= n, exit
//!        i += step, left -= 1                            i += step
//! ```
//!
//! The optimiser would blend the division with the code around it. So [`hide_step_counts`] turns it into a call before
//! anything is optimised, and [`replace_step_counts`] removes those calls again before loops are rotated.

use crate::analysis::affine::{Affine, Induction, Inductions};
use crate::analysis::cfg::{FlowGraph, Loop};
use crate::ir::KERNEL;
use crate::ir::intrinsics::intrinsic_of;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{BasicBlock, Builder, IntPredicate, Module, Opcode, Terminator, Value};

/// It takes the start, the end and the step. Its name ends with the type of the first two.
const STEP_COUNT: &str = "aptus.step_count.";

pub(crate) fn hide_step_counts(module: &Module) {
    let blocks = module.definitions().into_iter().flat_map(|it| it.blocks());
    for block in Vec::from_iter(blocks) {
        if let Some((count, [length, step])) = rounds_up(block)
            && let Some([start, end]) = range_of(module, length)
        {
            let b = Builder::before(module, block.last_instruction());
            let name = format!("{STEP_COUNT}{:?}", end.ty());
            count.replace(
                b.call_named(&name, count.ty(), &[start, end, step])
                    .with_no_effect(),
            );
        }
    }
}

/// If `length` is `if start < end { end - start } else { 0 }`, as a `usize`: `start` and `end`.
fn range_of<'c>(module: &Module<'c>, length: Value<'c>) -> Option<[Value<'c>; 2]> {
    let is_size = length.is(Opcode::Phi) && length.ty() == module.context().int(64);
    let incoming = is_size.then(|| length.incoming())?;
    let (empty, others): (Vec<_>, Vec<_>) = incoming.into_iter().partition(|edge| edge.0.is_zero());
    let (&[(_, test)], &[(difference, inside)]) = (&empty[..], &others[..]) else {
        return None;
    };
    let [start, end] = compared(condition_of_triangle(test, inside)?, IntPredicate::Ult)?;
    let difference = without(Opcode::ZExt, difference);
    let is_difference = operands_of(difference, Opcode::Sub) == Some([end, start])
        || start.is_zero() && difference == end;
    is_difference.then_some([start, end])
}

/// The condition on which `test` branches to `arm`, if that is the only way there and both then go on to one block.
fn condition_of_triangle<'c>(test: BasicBlock<'c>, arm: BasicBlock<'c>) -> Option<Value<'c>> {
    let Terminator::Branch {
        condition,
        then,
        otherwise,
    } = test.terminator()
    else {
        return None;
    };
    (then == arm && arm.successors() == [otherwise] && arm.value().users().len() == 1)
        .then_some(condition)
}

fn without(cast: Opcode, value: Value) -> Value {
    if value.is(cast) {
        value.operand(0)
    } else {
        value
    }
}

/// If `block` ends with `if x % y > 0 { x / y + 1 } else { x / y }`: the phi of the result, `x` and `y`.
fn rounds_up(block: BasicBlock) -> Option<(Value, [Value; 2])> {
    let &[then, otherwise] = &block.successors()[..] else {
        return None;
    };
    let [remainder, zero] = compared(condition_of_triangle(block, then)?, IntPredicate::Ugt)?;
    let operands = operands_of(remainder, Opcode::URem).filter(|_| zero.is_zero())?;
    let is_result = |phi: &Value| {
        let quotient = phi.incoming_from(block);
        phi.incoming().len() == 2
            && operands_of(quotient, Opcode::UDiv) == Some(operands)
            && operands_of(phi.incoming_from(then), Opcode::Add)
                == Some([quotient, phi.ty().constant(1)])
    };
    Some((otherwise.phis().into_iter().find(is_result)?, operands))
}

fn operands_of(value: Value, opcode: Opcode) -> Option<[Value; 2]> {
    value
        .is(opcode)
        .then(|| [value.operand(0), value.operand(1)])
}

fn compared(value: Value, predicate: IntPredicate) -> Option<[Value; 2]> {
    operands_of(value, Opcode::ICmp).filter(|_| value.int_predicate() == predicate)
}

pub(crate) fn replace_step_counts(module: &Module) {
    let hidden = module
        .functions()
        .into_iter()
        .filter(|it| it.name().starts_with(STEP_COUNT));
    let calls = Vec::from_iter(hidden.flat_map(|it| it.calls()));
    if calls.is_empty() {
        return;
    }
    for graph in module
        .definitions()
        .into_iter()
        .filter_map(FlowGraph::of_reducible)
    {
        for looped in graph.loops() {
            let Some(inductions) = Inductions::of(module, &graph, &looped) else {
                continue;
            };
            for test in tests_to_go_on(&graph, &looped, inductions.latch) {
                if let Some(count) = step_count(&looped, &inductions, &test) {
                    replace_test(module, &inductions, &test, count);
                }
            }
        }
    }
    for call in calls {
        let (b, count) = (Builder::before(module, call), StepCount::of(call));
        let length = count.length(&b);
        let remainder = b.binary(Opcode::URem, length, count.step);
        let is_inexact = b.icmp(IntPredicate::Ne, remainder, length.ty().zero());
        let quotient = b.binary(Opcode::UDiv, length, count.step);
        call.replace(
            b.add(quotient, b.resize(is_inexact, length.ty()))
                .with_nuw(),
        );
    }
}

/// A comparison that must have the value `truth` in each iteration, or the loop ends.
struct Test<'c> {
    comparison: Value<'c>,
    truth: bool,
    /// A block that only those work-items reach that have passed it.
    passed: Option<BasicBlock<'c>>,
}

fn tests_to_go_on<'c>(
    graph: &FlowGraph<'c>,
    looped: &Loop<'c>,
    latch: BasicBlock<'c>,
) -> Vec<Test<'c>> {
    let mut tests = Vec::new();
    for block in graph
        .dominators(latch)
        .take_while(|&it| looped.contains(it))
    {
        let Terminator::Branch {
            condition,
            then,
            otherwise,
        } = block.terminator()
        else {
            continue;
        };
        let truth = looped.contains(then);
        let (next, joint) = if truth {
            (then, Opcode::And)
        } else {
            (otherwise, Opcode::Or)
        };
        let passed = Some(next).filter(|&next| graph.predecessors(next).len() == 1);
        let mut work = Vec::from_iter((truth != looped.contains(otherwise)).then_some(condition));
        while let Some(comparison) = work.pop() {
            match comparison.connective() {
                Some((opcode, parts)) if opcode == joint && comparison.users().len() == 1 => {
                    work.extend(parts.map(|at| comparison.operand(at)));
                }
                _ if comparison.is(Opcode::ICmp) && looped.defines(comparison) => {
                    tests.push(Test {
                        comparison,
                        truth,
                        passed,
                    });
                }
                _ => {}
            }
        }
    }
    tests
}

/// The steps of `start..end`.
#[derive(Clone, Copy)]
struct StepCount<'c> {
    start: Value<'c>,
    end: Value<'c>,
    /// It has 64 bits, whatever the others have.
    step: Value<'c>,
}

impl<'c> StepCount<'c> {
    fn of(call: Value<'c>) -> Self {
        let [start, end, step] = [0, 1, 2].map(|at| call.operand(at));
        Self { start, end, step }
    }

    fn length(self, b: &Builder<'_, 'c>) -> Value<'c> {
        let length = b.intrinsic("llvm.usub.sat", &[self.end.ty()], &[self.end, self.start]);
        b.resize(length, self.step.ty())
    }
}

/// The count, if `test` asks whether the loop has run for fewer iterations than that.
fn step_count<'c>(
    looped: &Loop<'c>,
    inductions: &Inductions<'c>,
    test: &Test<'c>,
) -> Option<StepCount<'c>> {
    use IntPredicate::{Ne, Ugt, Ult};
    let predicate = test.comparison.int_predicate();
    let predicate = if test.truth {
        predicate
    } else {
        predicate.negated()
    };
    let [left, right] = [0, 1].map(|at| test.comparison.operand(at));
    let is_counter = |it: &&Induction<'c>| it.phi == left || it.phi == right;
    let counter = inductions.all.iter().find(is_counter)?;
    let (limit, below) = if counter.phi == left {
        (right, Ult)
    } else {
        (left, Ugt)
    };
    let count = match counter.step.as_constant()? {
        1 if counter.start.is_zero() && [Ne, below].contains(&predicate) => limit,
        -1 if limit.is_zero() && predicate == Ne => counter.start,
        _ => return None,
    };
    let call = without(Opcode::Trunc, count);
    let is_step_count = call.callee()?.name().starts_with(STEP_COUNT);
    (is_step_count && !looped.defines(call) && call.operand(0).ty().bits() <= count.ty().bits())
        .then(|| StepCount::of(call))
}

fn replace_test<'c>(
    module: &Module<'c>,
    inductions: &Inductions<'c>,
    test: &Test<'c>,
    count: StepCount<'c>,
) {
    use IntPredicate::{Ugt, Ult};
    let StepCount { start, end, step } = count;
    let before = Builder::before(module, inductions.entry.last_instruction());
    let b = Builder::before(module, test.comparison);
    let fits = step.ty() == end.ty()
        || step
            .as_u64()
            .is_some_and(|it| Some(64 - it.leading_zeros()) < end.ty().bits());
    let is_index = |it: &&Induction<'c>| {
        let difference = it.step.clone().plus(-1, &Affine::of(module, step));
        fits && it.start == start && difference.as_constant() == Some(0)
    };
    let goes_on = match inductions.all.iter().find(is_index) {
        Some(index) if is_small(end) && is_small(step) => {
            step_without_wrap(module, inductions, index.phi, step);
            b.icmp(Ult, index.phi, end)
        }
        // The index could wrap past the end, so it is tested before it steps.
        Some(index) => {
            let step = before.resize(step, end.ty());
            let last = before.intrinsic("llvm.usub.sat", &[end.ty()], &[end, step]);
            if let Some(passed) = test.passed {
                let b = Builder::before(module, passed.instructions()[passed.phis().len()]);
                b.intrinsic("llvm.assume", &[], &[b.icmp(Ult, index.phi, end)]);
            }
            inductions.add_phi(module, before.icmp(Ult, start, end), |b, _| {
                b.icmp(Ult, index.phi, last)
            })
        }
        None => {
            let rest =
                inductions.add_phi(module, count.length(&before), |b, rest| b.sub(rest, step));
            inductions.add_phi(module, before.icmp(Ult, start, end), |b, _| {
                b.icmp(Ugt, rest, step)
            })
        }
    };
    test.comparison
        .replace(if test.truth { goes_on } else { b.not(goes_on) });
}

/// Tells LLVM that `index` does not wrap, from which it can count the iterations when it wants to unroll.
fn step_without_wrap<'c>(
    module: &Module<'c>,
    inductions: &Inductions<'c>,
    index: Value<'c>,
    step: Value<'c>,
) {
    let b = Builder::before(module, inductions.latch.last_instruction());
    let back_edge = index
        .incoming()
        .iter()
        .position(|it| it.1 == inductions.latch);
    index.set_operand(
        back_edge.expect("the latch leads to the header"),
        b.add(index, step).with_nuw(),
    );
}

/// Whether a value is plainly below 2^63, so that the sum of two cannot wrap.
fn is_small(value: Value) -> bool {
    let is_length = || value.argument_index() % 2 == 1 && value.argument_of().name() == KERNEL;
    value.ty().bits() == Some(64)
        && (value.as_i64().is_some_and(|it| it >= 0)
            || value.is(Opcode::ZExt)
            || value.is_argument() && is_length()
            || matches!(intrinsic_of(value), Some(Intrinsic::Coordinate(..)))
            || value.called_intrinsic().as_deref() == Some("llvm.umin")
                && value.arguments().into_iter().any(is_small))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    /// `for i in (%start..end).step_by(64)`, where the index goes up by `step`.
    fn replaced(end: &str, step: u32) -> String {
        let ir = format!(
            "define void @aptus.kernel(ptr %x, i64 %len, i64 %start, i64 %unused, i64 %any) {{
            entry:
              %has_any = icmp ult i64 %start, {end}
              br i1 %has_any, label %subtract, label %divide
            subtract:
              %difference = sub i64 {end}, %start
              br label %divide
            divide:
              %length = phi i64 [ %difference, %subtract ], [ 0, %entry ]
              %whole = udiv i64 %length, 64
              %rest = urem i64 %length, 64
              %is_inexact = icmp ugt i64 %rest, 0
              br i1 %is_inexact, label %round, label %ready
            round:
              %one_more = add i64 %whole, 1
              br label %ready
            ready:
              %count = phi i64 [ %one_more, %round ], [ %whole, %divide ]
              br label %loop
            loop:
              %i = phi i64 [ %start, %ready ], [ %next, %body ]
              %left = phi i64 [ %count, %ready ], [ %fewer, %body ]
              %is_done = icmp eq i64 %left, 0
              br i1 %is_done, label %exit, label %body
            body:
              store i64 %i, ptr %x
              %next = add i64 %i, {step}
              %fewer = add i64 %left, -1
              br label %loop
            exit:
              ret void
            }}"
        );
        after(&ir, |ir| {
            hide_step_counts(ir);
            replace_step_counts(ir);
            ir.run_passes("function(adce,simplifycfg<no-speculate-blocks>)", None)
                .unwrap();
        })
    }

    #[test]
    fn an_index_that_cannot_wrap_is_compared_with_the_end() {
        insta::assert_snapshot!(replaced("%len", 64), @r"
        define void @aptus.kernel(ptr %x, i64 %len, i64 %start, i64 %unused, i64 %any) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ %start, %entry ], [ %2, %body ]
          %0 = icmp ult i64 %i, %len
          %1 = xor i1 %0, true
          br i1 %1, label %exit, label %body
        body:
          store i64 %i, ptr %x, align 8
          %2 = add nuw i64 %i, 64
          br label %loop
        exit:
          ret void
        }
        ");
    }

    #[test]
    fn an_index_that_could_wrap_is_tested_before_it_steps() {
        insta::assert_snapshot!(replaced("%any", 64), @r"
        define void @aptus.kernel(ptr %x, i64 %len, i64 %start, i64 %unused, i64 %any) {
        entry:
          %0 = call i64 @llvm.usub.sat.i64(i64 %any, i64 64)
          %1 = icmp ult i64 %start, %any
          br label %loop
        loop:
          %2 = phi i1 [ %1, %entry ], [ %5, %body ]
          %i = phi i64 [ %start, %entry ], [ %next, %body ]
          %3 = xor i1 %2, true
          br i1 %3, label %exit, label %body
        body:
          %4 = icmp ult i64 %i, %any
          call void @llvm.assume(i1 %4)
          store i64 %i, ptr %x, align 8
          %next = add i64 %i, 64
          %5 = icmp ult i64 %i, %0
          br label %loop
        exit:
          ret void
        }
        ");
    }

    #[test]
    fn without_an_index_the_length_counts_down() {
        insta::assert_snapshot!(replaced("%len", 3), @r"
        define void @aptus.kernel(ptr %x, i64 %len, i64 %start, i64 %unused, i64 %any) {
        entry:
          %0 = call i64 @llvm.usub.sat.i64(i64 %len, i64 %start)
          %1 = icmp ult i64 %start, %len
          br label %loop
        loop:
          %2 = phi i64 [ %0, %entry ], [ %5, %body ]
          %3 = phi i1 [ %1, %entry ], [ %6, %body ]
          %i = phi i64 [ %start, %entry ], [ %next, %body ]
          %4 = xor i1 %3, true
          br i1 %4, label %exit, label %body
        body:
          store i64 %i, ptr %x, align 8
          %next = add i64 %i, 3
          %5 = sub i64 %2, 64
          %6 = icmp ugt i64 %2, 64
          br label %loop
        exit:
          ret void
        }
        ");
    }
}
