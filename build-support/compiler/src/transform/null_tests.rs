//! Gives an `Option<&T>` a flag of its own, in place of the test of whether its pointer is null.
//!
//! Unoptimised bitcode does not say that references are never null, and the optimiser soon merges the offsets that would
//! show it. The test then stays in each iteration of a loop over a slice, and varies if the pointer does. A flag that is
//! constant on each edge is what jump threading removes.
//!
//! ```text
//! %next = phi ptr [null, done], [%element, more]          %next = phi ptr [null, done], [%element, more]
//! %is_none = icmp eq ptr %next, null                =>    %is_none = phi i1 [true, done], [false, more]
//! ```
//!
//! It needs pointers in registers, as `sroa` leaves them.

use aptus_llvm::{Builder, IntPredicate, Module, Opcode, Slot, Value};
use std::collections::{HashMap, HashSet};

pub(crate) fn flag_null_tests(module: &Module) {
    let instructions = module.instructions();
    let tests = Vec::from_iter(
        instructions
            .iter()
            .filter_map(|&it| Some((it, tested_pointer(it)?))),
    );
    if tests.is_empty() {
        return;
    }
    let unknown = unknown_pointers(&instructions);
    let mut flags = Flags {
        module,
        known: HashMap::new(),
        unfinished: Vec::new(),
    };
    for (test, pointer) in tests {
        if is_traced(pointer) && !unknown.contains(&pointer) {
            let is_null = flags.finished(pointer);
            test.replace(match test.int_predicate() {
                IntPredicate::Eq => is_null,
                _ => Builder::before(module, test).not(is_null),
            });
        }
    }
}

fn tested_pointer(test: Value) -> Option<Value> {
    let is_equality = test.is(Opcode::ICmp)
        && matches!(test.int_predicate(), IntPredicate::Eq | IntPredicate::Ne);
    let mut tested = (is_equality && test.operand(1).is_zero()).then(|| test.operand(0))?;
    if tested.is(Opcode::PtrToInt) && tested.ty().bits() == Some(64) {
        tested = tested.operand(0);
    }
    tested.ty().is_pointer().then_some(tested)
}

/// The pointers that decide whether an instruction gives null.
fn sources(pointer: Value) -> Option<Vec<Value>> {
    match pointer.opcode()? {
        Opcode::Phi => Some(pointer.operands()),
        Opcode::Select => Some(pointer.operands().split_off(1)),
        // An offset within an allocation can neither reach null nor leave it.
        Opcode::Gep if pointer.is_in_bounds() => Some(vec![pointer.operand(0)]),
        _ => None,
    }
}

/// Whether it is plain that `pointer` is null, or that it is not, or which others decide that.
fn is_traced(pointer: Value) -> bool {
    let is_promised =
        || (pointer.argument_of()).has_attribute(Slot::Param(pointer.argument_index()), "nonnull");
    pointer.is_zero()
        || pointer.is_undefined()
        || pointer.is(Opcode::Alloca)
        || pointer
            .as_global()
            .is_some_and(|global| global.initializer().is_some())
        || pointer.is_argument() && is_promised()
        || sources(pointer).is_some()
}

/// The instructions whose results depend on a pointer that cannot be traced.
fn unknown_pointers<'c>(instructions: &[Value<'c>]) -> HashSet<Value<'c>> {
    let pointers = instructions
        .iter()
        .copied()
        .filter(|it| it.ty().is_pointer());
    let has_unknown_source =
        |&it: &Value| sources(it).is_some_and(|all| !all.into_iter().all(is_traced));
    let (mut unknown, mut work) = (
        HashSet::new(),
        Vec::from_iter(pointers.filter(has_unknown_source)),
    );
    while let Some(pointer) = work.pop() {
        if unknown.insert(pointer) {
            work.extend(
                pointer
                    .users()
                    .into_iter()
                    .filter(|it| it.ty().is_pointer()),
            );
        }
    }
    unknown
}

/// For each pointer, a `bool` that says whether it is null.
struct Flags<'m, 'c> {
    module: &'m Module<'c>,
    known: HashMap<Value<'c>, Value<'c>>,
    /// The phis and selects whose flags have no operands yet.
    unfinished: Vec<Value<'c>>,
}

impl<'c> Flags<'_, 'c> {
    fn finished(&mut self, pointer: Value<'c>) -> Value<'c> {
        let flag = self.started(pointer);
        while let Some(choice) = self.unfinished.pop() {
            let flag = self.known[&choice];
            if choice.is(Opcode::Phi) {
                (choice.incoming().into_iter())
                    .for_each(|(it, from)| flag.add_incoming(self.started(it), from));
            } else {
                (1..3).for_each(|arm| flag.set_operand(arm, self.started(choice.operand(arm))));
            }
        }
        flag
    }

    fn started(&mut self, mut pointer: Value<'c>) -> Value<'c> {
        let bool = self.module.context().int(1);
        while pointer.is(Opcode::Gep) {
            pointer = pointer.operand(0);
        }
        if !matches!(pointer.opcode(), Some(Opcode::Phi | Opcode::Select)) {
            return bool.constant(pointer.is_zero());
        }
        *self.known.entry(pointer).or_insert_with(|| {
            self.unfinished.push(pointer);
            let b = Builder::before(self.module, pointer);
            match pointer.is(Opcode::Phi) {
                true => b.phi(bool),
                // Arms that are not constants keep the builder from folding it.
                false => b.select(pointer.operand(0), b.freeze(bool.zero()), bool.zero()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn flagged(promise: &str, offset: &str) -> String {
        let ir = format!(
            "define i1 @aptus.kernel(ptr {promise} %slice, i1 %is_empty, i64 %i) {{
            entry:
              br i1 %is_empty, label %join, label %more
            more:
              %element = getelementptr {offset} float, ptr %slice, i64 %i
              br label %join
            join:
              %next = phi ptr [ null, %entry ], [ %element, %more ]
              %address = ptrtoint ptr %next to i64
              %is_none = icmp eq i64 %address, 0
              ret i1 %is_none
            }}"
        );
        after(&ir, |ir| flag_null_tests(ir))
    }

    #[test]
    fn an_element_of_a_parameter_is_never_null() {
        insta::assert_snapshot!(flagged("nonnull", "inbounds"), @r"
        define i1 @aptus.kernel(ptr nonnull %slice, i1 %is_empty, i64 %i) {
        entry:
          br i1 %is_empty, label %join, label %more
        more:
          %element = getelementptr inbounds float, ptr %slice, i64 %i
          br label %join
        join:
          %0 = phi i1 [ true, %entry ], [ false, %more ]
          %next = phi ptr [ null, %entry ], [ %element, %more ]
          %address = ptrtoint ptr %next to i64
          ret i1 %0
        }
        ");
    }

    #[test]
    fn an_unknown_pointer_or_one_that_may_wrap_is_still_tested() {
        assert!(flagged("", "inbounds").contains("icmp eq"));
        assert!(flagged("nonnull", "").contains("icmp eq"));
    }
}
