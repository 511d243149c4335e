//! Promotes short-lived variables to registers, in time that depends only on how long they live.
//!
//! LLVM's `mem2reg` walks all that follows a store, and so takes minutes over many thousands of variables. This pass
//! gives a variable a phi in every block where it is live, and leaves the needless ones to later passes. A variable
//! that lives long, or is used other than by whole loads and stores, is left to LLVM.
//!
//! ```text
//! first:  store 1, %v;  br %next         first:  br %next
//! next:   %x = load %v              =>   next:   %x = phi [1, %first]
//! ```

use aptus_llvm::{BasicBlock, Builder, Function, Module, Opcode, Value};
use std::collections::HashMap;

/// The most edges that a short-lived variable is live on.
const LONGEST_LIFE: usize = 256;

type Predecessors<'c> = HashMap<BasicBlock<'c>, Vec<BasicBlock<'c>>>;

pub(super) fn promote_variables<'c>(module: &Module<'c>, function: Function<'c>) {
    let mut variables = function.entry_block().instructions();
    variables.retain(|&it| it.is(Opcode::Alloca) && is_plain_variable(it));
    if variables.is_empty() {
        return;
    }
    let mut accesses: HashMap<_, _> = variables.iter().map(|&it| (it, Vec::new())).collect();
    let mut predecessors = Predecessors::new();
    for block in function.blocks() {
        for access in block.instructions() {
            if let Some(known) = access
                .accessed_address()
                .and_then(|it| accesses.get_mut(&it))
            {
                known.push(access);
            }
        }
        for next in block.successors() {
            predecessors.entry(next).or_default().push(block);
        }
    }
    for variable in variables {
        promote(module, variable, &accesses[&variable], &predecessors);
    }
}

fn is_plain_variable(variable: Value) -> bool {
    variable.users().into_iter().all(|user| {
        let value = match user.opcode() {
            Some(Opcode::Load) => user,
            Some(Opcode::Store) => user.operand(0),
            _ => return false,
        };
        value != variable && value.ty() == variable.allocated_type() && !user.is_volatile()
    })
}

/// The `accesses` of one block lie together and in order. Returns `None` if the variable lives too long.
fn promote<'c>(
    module: &Module<'c>,
    variable: Value<'c>,
    accesses: &[Value<'c>],
    predecessors: &Predecessors<'c>,
) -> Option<()> {
    let sources = |block| predecessors.get(&block).map_or(&[][..], Vec::as_slice);
    let by_block = || accesses.chunk_by(|a, b| a.block() == b.block());
    let stores = accesses.iter().filter(|it| it.is(Opcode::Store));
    let last_stores: HashMap<_, _> = stores.map(|&store| (store.block(), store)).collect();

    let reads_first = by_block().filter(|own| own[0].is(Opcode::Load));
    let mut pending = Vec::from_iter(reads_first.map(|own| own[0].block()));
    let (mut live, mut at_start, mut edges) = (Vec::new(), HashMap::new(), 0);
    let ty = variable.allocated_type();
    while let Some(block) = pending.pop() {
        if at_start.insert(block, ty.undefined()).is_none() {
            edges += sources(block).len();
            if edges > LONGEST_LIFE {
                return None;
            }
            pending.extend(
                sources(block)
                    .iter()
                    .filter(|it| !last_stores.contains_key(it)),
            );
            live.push(block);
        }
    }

    live.retain(|&block| !sources(block).is_empty());
    for &block in &live {
        at_start.insert(
            block,
            Builder::before(module, block.first_instruction()?).phi(ty),
        );
    }
    for &block in &live {
        for &from in sources(block) {
            let value = last_stores
                .get(&from)
                .map_or_else(|| at_start[&from], |store| store.operand(0));
            at_start[&block].add_incoming(value, from);
        }
    }
    for own in Vec::from_iter(by_block()) {
        let mut stored = None;
        for &access in own {
            if access.is(Opcode::Store) {
                stored = Some(access.operand(0));
                access.erase();
            } else {
                access.replace(stored.unwrap_or_else(|| at_start[&access.block()]));
            }
        }
    }
    variable.erase();
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::after;

    fn promoted(ir: &str) -> String {
        after(ir, |module| {
            promote_variables(module, kernel_function(module))
        })
    }

    #[test]
    fn a_counter_becomes_phis_and_a_variable_whose_address_escapes_stays() {
        let ir = "define i32 @aptus.kernel(i1 %more) {
            entry:
              %counter = alloca i32
              %escapes = alloca i32
              call void @use(ptr %escapes)
              store i32 0, ptr %counter
              br label %loop
            loop:
              %old = load i32, ptr %counter
              %new = add i32 %old, 1
              store i32 %new, ptr %counter
              %again = load i32, ptr %counter
              store i32 %again, ptr %escapes
              br i1 %more, label %loop, label %done
            done:
              %last = load i32, ptr %counter
              ret i32 %last
            }";
        insta::assert_snapshot!(promoted(ir), @r"
        define i32 @aptus.kernel(i1 %more) {
        entry:
          %escapes = alloca i32, align 4
          call void @use(ptr %escapes)
          br label %loop
        loop:
          %0 = phi i32 [ 0, %entry ], [ %new, %loop ]
          %new = add i32 %0, 1
          store i32 %new, ptr %escapes, align 4
          br i1 %more, label %loop, label %done
        done:
          %1 = phi i32 [ %new, %loop ]
          ret i32 %1
        }
        ");
    }

    #[test]
    fn a_variable_that_lives_long_stays() {
        let is_promoted = |blocks: usize| {
            let chain =
                String::from_iter((0..blocks).map(|at| format!("br label %b{at}\nb{at}:\n")));
            let ir = format!(
                "define i8 @aptus.kernel() {{\n%v = alloca i8\nstore i8 1, ptr %v\n{chain}%x = load i8, ptr %v\nret i8 %x }}"
            );
            !promoted(&ir).contains("alloca")
        };
        assert!(is_promoted(LONGEST_LIFE) && !is_promoted(LONGEST_LIFE + 1));
    }
}
