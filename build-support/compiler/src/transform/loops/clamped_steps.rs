//! Takes the clamp off a step through a slice, where the code goes on only if the step stayed within it.
//!
//! `Zip::nth`, and so `zip(..).step_by(n)`, advances by `min(n, len - i)`, which has no stride. But if the result is below
//! `len`, the clamp did nothing.
//!
//! ```text
//! next = max(i, i + min(n, len - i))         =>     if i < len && n < len - i { use(i + n) }
//! if next < len { use(next) }
//! ```

use crate::analysis::cfg::FlowGraph;
use aptus_llvm::{BasicBlock, Builder, IntPredicate, Module, Opcode, Terminator, Value};

pub(crate) fn unclamp_steps(module: &Module) {
    for function in module.definitions() {
        let steps = Vec::from_iter(
            function
                .blocks()
                .into_iter()
                .filter_map(ClampedStep::tested_by),
        );
        if let Some(graph) = (!steps.is_empty())
            .then(|| FlowGraph::of_reducible(function))
            .flatten()
        {
            steps
                .into_iter()
                .for_each(|step| step.unclamp(module, &graph));
        }
    }
}

struct ClampedStep<'c> {
    test: BasicBlock<'c>,
    /// The block that only a step within the slice leads to.
    within: BasicBlock<'c>,
    index: Value<'c>,
    step: Value<'c>,
    len: Value<'c>,
    clamped: Value<'c>,
    next: Value<'c>,
}

impl<'c> ClampedStep<'c> {
    fn tested_by(test: BasicBlock<'c>) -> Option<Self> {
        let Terminator::Branch {
            condition,
            then: within,
            ..
        } = test.terminator()
        else {
            return None;
        };
        let is_less = condition.is(Opcode::ICmp) && condition.int_predicate() == IntPredicate::Ult;
        (is_less && within.value().users().len() == 1).then_some(())?;
        let (next, len) = (condition.operand(0), condition.operand(1));
        for [index, sum] in either_way(next, "llvm.umax") {
            let parts = sum.operands();
            let at = parts.iter().position(|&it| it == index);
            let Some(at) = at.filter(|_| sum.is(Opcode::Add)) else {
                continue;
            };
            let clamped = parts[1 - at];
            let is_rest = |rest: Value<'c>| rest.is(Opcode::Sub) && rest.operands() == [len, index];
            let [_, step] = either_way(clamped, "llvm.umin")
                .into_iter()
                .find(|it| is_rest(it[0]))?;
            return Some(Self {
                test,
                within,
                index,
                step,
                len,
                clamped,
                next,
            });
        }
        None
    }

    fn unclamp(self, module: &Module<'c>, graph: &FlowGraph<'c>) {
        let branch = self.test.last_instruction();
        let b = Builder::before(module, branch);
        let has_any = b.icmp(IntPredicate::Ult, self.index, self.len);
        let has_enough = b.icmp(IntPredicate::Ult, self.step, b.sub(self.len, self.index));
        branch.set_condition(b.select(has_any, has_enough, has_any.ty().zero()));
        for (old, new) in [
            (self.clamped, self.step),
            (self.next, b.add(self.index, self.step)),
        ] {
            for user in old.users() {
                for (at, _) in user
                    .operands()
                    .into_iter()
                    .enumerate()
                    .filter(|it| it.1 == old)
                {
                    let place = if user.is(Opcode::Phi) {
                        user.incoming()[at].1
                    } else {
                        user.block()
                    };
                    if graph.dominates(self.within, place) {
                        user.set_operand(at, new);
                    }
                }
            }
        }
    }
}

/// The operands of a call to `intrinsic`, in both orders.
fn either_way<'c>(value: Value<'c>, intrinsic: &str) -> Vec<[Value<'c>; 2]> {
    let is_call = value.called_intrinsic().as_deref() == Some(intrinsic);
    let orders = [[0, 1], [1, 0]].into_iter().filter(|_| is_call);
    orders
        .map(|order| order.map(|at| value.operand(at)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_the_code_within_the_slice_loses_the_clamp() {
        let ir = "define i64 @aptus.kernel(i64 %i, i64 %len) {
            entry:
              %rest = sub i64 %len, %i
              %clamped = call i64 @llvm.umin.i64(i64 %rest, i64 63)
              %sum = add i64 %clamped, %i
              %next = call i64 @llvm.umax.i64(i64 %i, i64 %sum)
              %more = icmp ult i64 %next, %len
              br i1 %more, label %within, label %beyond
            within:
              %both = xor i64 %next, %clamped
              ret i64 %both
            beyond:
              ret i64 %next
            }";
        insta::assert_snapshot!(after(ir, |ir| unclamp_steps(ir)), @r"
        define i64 @aptus.kernel(i64 %i, i64 %len) {
        entry:
          %rest = sub i64 %len, %i
          %clamped = call i64 @llvm.umin.i64(i64 %rest, i64 63)
          %sum = add i64 %clamped, %i
          %next = call i64 @llvm.umax.i64(i64 %i, i64 %sum)
          %more = icmp ult i64 %next, %len
          %0 = icmp ult i64 %i, %len
          %1 = sub i64 %len, %i
          %2 = icmp ult i64 63, %1
          %3 = select i1 %0, i1 %2, i1 false
          %4 = add i64 %i, 63
          br i1 %3, label %within, label %beyond
        within:
          %both = xor i64 %4, 63
          ret i64 %both
        beyond:
          ret i64 %next
        }
        ");
    }
}
