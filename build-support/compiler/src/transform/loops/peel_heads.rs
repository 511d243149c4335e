//! Peels the head of a loop whose first iteration is special, as it is with `skip`, `step_by` and `..=`.
//!
//! Such an iterator carries a flag that is constant from the second iteration on, and steps by an amount that depends on it.
//! The *head* is the code from the top of the loop to just past the last use of such a flag. This pass copies the head in
//! front of the loop, and the original then runs at the end of each iteration, where the flag is a constant. That is loop
//! rotation over several blocks. Unlike peeling a whole iteration, it leaves one copy of the body.
//!
//! ```text
//! loop:  first = phi [true], [false]                       if start >= n, exit
//!        k = i + (first ? 0 : 63)                   loop:  k = phi [start], [next]
//!        if k >= n, exit                     =>            body(k)
//!        body(k)                                           next = k + 64
//!        i = k + 1                                         if next >= n, exit
//! ```
//!
//! A loop must have one back edge. Values that leave the head are left in variables, so `sroa` must follow.

use crate::analysis::cfg::{FlowGraph, Loop};
use crate::ir::blocks::{merge_edges, redirect};
use crate::ir::intrinsics::may_be_collective;
use aptus_llvm::{BasicBlock, Builder, Module, Opcode, Terminator, Value};
use std::collections::{HashMap, HashSet};

/// The most instructions that are copied for one loop.
const LONGEST_HEAD: usize = 200;

/// Returns whether there was any such loop.
pub(crate) fn peel_heads(module: &Module) -> bool {
    let mut has_peeled = false;
    for function in module.definitions() {
        // Peeling takes the phis of a header away, so it happens once for each loop.
        while let Some(graph) = FlowGraph::of_reducible(function) {
            let mut peeled = HashSet::new();
            for looped in graph.loops().iter().rev() {
                // A loop around one that was peeled has new blocks, so it waits for the next round.
                let is_stale = looped.blocks.iter().any(|block| peeled.contains(block));
                if !is_stale && let Some(head) = Head::of(&graph, looped) {
                    head.peel(module, &graph, looped);
                    peeled.insert(looped.header);
                }
            }
            if peeled.is_empty() {
                break;
            }
            has_peeled = true;
        }
    }
    has_peeled
}

struct Head<'c> {
    blocks: Vec<BasicBlock<'c>>,
    /// The first block after the head, which every iteration that goes on passes through.
    body: BasicBlock<'c>,
    flags: HashSet<Value<'c>>,
}

impl<'c> Head<'c> {
    fn of(graph: &FlowGraph<'c>, looped: &Loop<'c>) -> Option<Self> {
        let &[latch] = &looped.latches[..] else {
            return None;
        };
        let flags = flags(graph, looped, latch)?;
        let users = flags.iter().flat_map(|flag| flag.users());
        let deciding = users.filter(|&user| looped.defines(user) && !only_steps(user));
        let deciding = deciding.flat_map(|user| graph.dominators(user.block()));
        let before_body = HashSet::<_>::from_iter(deciding.chain([looped.header]));

        let mut spine = Vec::from_iter(
            graph
                .dominators(latch)
                .take_while(|it| !before_body.contains(it)),
        );
        let only_tests = |block: BasicBlock<'c>| {
            let mut instructions = block.instructions().into_iter();
            graph.is_exiting(block, looped)
                && instructions.all(|it| it.accessed_address().is_none())
        };
        while spine.len() > 1 && only_tests(spine[spine.len() - 1]) {
            spine.pop();
        }
        let body = spine.pop()?;

        let is_in_head = |&block: &BasicBlock<'c>| !graph.dominates(body, block);
        let blocks = Vec::from_iter(looped.blocks.iter().copied().filter(is_in_head));
        let instructions = Vec::from_iter(blocks.iter().flat_map(|block| block.instructions()));
        // If the body began within an inner loop, that would be cut in two.
        let is_closed = |&block| {
            graph
                .predecessors(block)
                .iter()
                .all(|it| blocks.contains(it))
        };
        (instructions.len() <= LONGEST_HEAD
            && !instructions.into_iter().any(may_be_collective)
            && blocks[1..].iter().all(is_closed))
        .then_some(Self {
            blocks,
            body,
            flags,
        })
    }

    fn peel(mut self, module: &Module<'c>, graph: &FlowGraph<'c>, looped: &Loop<'c>) {
        let (header, latch) = (looped.header, looped.latches[0]);
        let mut entries = Vec::from_iter(header.value().users().into_iter().map(Value::block));
        entries.retain(|&block| block != latch);
        let entry = merge_edges(module, &entries, header);
        self.take_steps(module, graph);

        let mut copies = HashMap::new();
        self.demote_results(module);
        for phi in header.phis() {
            copies.insert(phi, phi.incoming_from(entry));
        }
        redirect(entry, header, self.copy(module, copies));
        for phi in header.phis() {
            phi.replace(phi.incoming_from(latch));
        }
    }

    /// Ends the head with a block of its own, which takes from the body the steps that depend on flags.
    fn take_steps(&mut self, module: &Module<'c>, graph: &FlowGraph<'c>) {
        let mut sources = graph.predecessors(self.body);
        sources.retain(|block| self.blocks.contains(block));
        let last = merge_edges(module, &sources, self.body);
        merge_edges(module, &[last], self.body);
        self.blocks.push(last);

        let b = Builder::before(module, last.last_instruction());
        let is_ready = |value: &Value<'c>| value.opcode().is_none() || value.block() != self.body;
        for instruction in self.body.instructions() {
            let operands = instruction.operands();
            let uses_flag = operands.iter().any(|it| self.flags.contains(it));
            if only_steps(instruction) && uses_flag && operands.iter().all(is_ready) {
                b.adopt(instruction);
            }
        }
    }

    /// Passes through a variable each value of the head that is used elsewhere, since it is about to be defined twice.
    fn demote_results(&self, module: &Module<'c>) {
        let entry = self.body.function().entry_block().instructions()[0];
        for value in Vec::from_iter(self.blocks.iter().flat_map(|block| block.instructions())) {
            // A phi must have one value for all the edges from one block.
            let (mut variable, mut loads) = (None, HashMap::new());
            for user in value.users() {
                for (index, operand) in user.operands().into_iter().enumerate() {
                    let place = match user.is(Opcode::Phi) {
                        true => user.incoming()[index].1.last_instruction(),
                        false => user,
                    };
                    if operand == value && !self.blocks.contains(&place.block()) {
                        let variable = *variable.get_or_insert_with(|| {
                            Builder::before(module, entry).alloca(value.ty())
                        });
                        let load = || Builder::before(module, place).load(value.ty(), variable);
                        user.set_operand(index, *loads.entry(place).or_insert_with(load));
                    }
                }
            }
            if let Some(variable) = variable {
                Builder::before(module, value.block().last_instruction()).store(value, variable);
            }
        }
    }

    /// Returns the first block of a copy, in which the values that `copies` has are replaced.
    fn copy(
        &self,
        module: &Module<'c>,
        mut copies: HashMap<Value<'c>, Value<'c>>,
    ) -> BasicBlock<'c> {
        let function = self.body.function();
        let new_block = |&block| (block, function.append_block());
        let blocks = HashMap::<_, _>::from_iter(self.blocks.iter().map(new_block));
        for block in &self.blocks {
            let b = Builder::at_end(module, blocks[block]);
            for instruction in block.instructions() {
                if !instruction.is(Opcode::Phi) {
                    let copy = b.copy(instruction, |it| *copies.get(&it).unwrap_or(&it));
                    copies.insert(instruction, copy);
                } else {
                    copies
                        .entry(instruction)
                        .or_insert_with(|| b.phi(instruction.ty()));
                }
            }
        }
        for &block in &self.blocks {
            for (index, next) in block.successors().into_iter().enumerate() {
                let copied = blocks.get(&next);
                blocks[&block].set_successor(index, *copied.unwrap_or(&next));
                for phi in next.phis() {
                    let value = phi.incoming_from(block);
                    let target = if copied.is_some() { copies[&phi] } else { phi };
                    target.add_incoming(*copies.get(&value).unwrap_or(&value), blocks[&block]);
                }
            }
        }
        blocks[&self.blocks[0]]
    }
}

/// The phis that are special in the first iteration, and the values that are chosen from those and from invariants.
fn flags<'c>(
    graph: &FlowGraph<'c>,
    looped: &Loop<'c>,
    latch: BasicBlock<'c>,
) -> Option<HashSet<Value<'c>>> {
    // A range with `..=` notes that it has ended, and leaves at the top of the next iteration.
    let ends_loop = |phi| {
        matches!(looped.header.terminator(), Terminator::Branch { condition, .. } if condition == phi)
            && graph.is_exiting(looped.header, looped)
    };
    let is_flag = |&phi: &Value<'c>| phi.incoming_from(latch).as_u64().is_some() || ends_loop(phi);
    let mut flags = HashSet::from_iter(looped.header.phis().into_iter().filter(is_flag));
    if flags.is_empty() {
        return None;
    }
    let mut work = Vec::from_iter(flags.iter().copied());
    while let Some(flag) = work.pop() {
        for user in flag.users().into_iter().filter(|&it| looped.defines(it)) {
            let block = user.block();
            let choices = match user == block.last_instruction() {
                true => Vec::from_iter(block.successors().into_iter().flat_map(BasicBlock::phis)),
                false => vec![user],
            };
            for choice in choices {
                let is_settled = |it: &Value<'c>| !looped.defines(*it) || flags.contains(it);
                if matches!(choice.opcode(), Some(Opcode::Phi | Opcode::Select))
                    && choice.operands().iter().all(is_settled)
                    && flags.insert(choice)
                {
                    work.push(choice);
                }
            }
        }
    }
    Some(flags)
}

fn only_steps(instruction: Value) -> bool {
    matches!(
        instruction.opcode(),
        Some(Opcode::Add | Opcode::Sub | Opcode::Gep)
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn stepping(head: &str) -> String {
        format!(
            "define void @aptus.kernel(ptr %x, i64 %start, i64 %n) {{
            entry:
              br label %loop
            loop:
              %i = phi i64 [ %start, %entry ], [ %next, %body ]
              %is_first = phi i1 [ true, %entry ], [ false, %body ]
              %skipped = select i1 %is_first, i64 0, i64 63
              %k = add i64 %i, %skipped
              {head}
              %more = icmp ult i64 %k, %n
              br i1 %more, label %body, label %exit
            body:
              store i64 %k, ptr %x
              %next = add i64 %k, 1
              br label %loop
            exit:
              ret void
            }}"
        )
    }

    #[test]
    fn the_first_step_is_taken_before_the_loop_and_the_body_is_not_copied() {
        let pass = |ir: &mut Module| {
            assert!(peel_heads(ir));
            ir.run_passes("function(sroa,instsimplify,simplifycfg)", None)
                .unwrap();
            ir.instructions().into_iter().for_each(|it| it.set_name(""));
        };
        insta::assert_snapshot!(after(&stepping(""), pass), @r"
        define void @aptus.kernel(ptr %x, i64 %start, i64 %n) {
        entry:
          %0 = icmp ult i64 %start, %n
          br i1 %0, label %body, label %exit
        exit:
          ret void
        body:
          %1 = phi i64 [ %3, %body ], [ %start, %entry ]
          store i64 %1, ptr %x, align 8
          %2 = add i64 %1, 1
          %3 = add i64 %2, 63
          %4 = icmp ult i64 %3, %n
          br i1 %4, label %body, label %exit
        }
        ");
    }

    #[test]
    fn a_barrier_is_never_copied() {
        after(&stepping("call void @aptus.barrier()"), |ir| {
            assert!(!peel_heads(ir))
        });
    }
}
