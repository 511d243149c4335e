//! Moves the accesses through a phi of addresses in a work-item's array into the blocks that chose each address.
//!
//! An unrolled search, such as that of an insertion sort, ends with one store to the place that it found. That store is all that
//! keeps the array out of registers.
//!
//! ```text
//! first:   br join                                  first:   store x, &array[0]
//! second:  br join                           =>     second:  store x, &array[1]
//! join:    store x, phi [&array[0]], [&array[1]]    join:
//! ```
//!
//! `sroa` must follow.

use crate::ir::blocks::merge_edges;
use crate::ir::gep::strip_constant_offsets;
use crate::ir::intrinsics::is_speculatable;
use aptus_llvm::{BasicBlock, Builder, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};

/// The most instructions that are copied for one phi, over all its predecessors.
const MOST_COPIES: usize = 256;

pub(crate) fn split_pointer_phis<'c>(module: &Module<'c>) {
    for block in Vec::from_iter(module.definitions().into_iter().flat_map(|it| it.blocks())) {
        let is_place = |address| strip_constant_offsets(module, address).0.is(Opcode::Alloca);
        let chooses_place =
            |phi: &Value<'c>| phi.ty().is_pointer() && phi.operands().into_iter().all(is_place);
        if let Some(phi) = block.phis().into_iter().find(chooses_place)
            && let Some(moved) = accesses(phi)
        {
            copy_to_predecessors(module, phi, &moved);
        }
    }
}

/// The instructions to move: those that follow from the phis, up to the last access through `phi`.
fn accesses(phi: Value) -> Option<Vec<Value>> {
    let (block, mut addresses, mut uses) = (phi.block(), vec![phi], HashSet::new());
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            let is_offset =
                user.is(Opcode::Gep) && user.operands()[1..].iter().all(|it| it.is_constant());
            (user.block() == block && (is_offset || user.accessed_address() == Some(address)))
                .then_some(())?;
            addresses.extend(is_offset.then_some(user));
            uses.insert(user);
        }
    }
    let mut moved = block.instructions().split_off(block.phis().len());
    moved.truncate(moved.iter().rposition(|it| uses.contains(it))? + 1);
    // A copy of anything else could be a uniform value, which would then come through a phi.
    let mut varying = HashSet::<_>::from_iter(block.phis());
    let can_move = moved.iter().all(|&it| {
        let follows = it
            .operands()
            .iter()
            .any(|operand| varying.contains(operand));
        varying.insert(it);
        follows && (uses.contains(&it) || is_speculatable(it))
    });
    (can_move && moved.len() * phi.operands().len() <= MOST_COPIES).then_some(moved)
}

fn copy_to_predecessors<'c>(module: &Module<'c>, phi: Value<'c>, moved: &[Value<'c>]) {
    let (block, mut seen) = (phi.block(), HashSet::new());
    let sources = phi.incoming().into_iter().map(|edge| edge.1);
    let sources = Vec::from_iter(sources.filter(|&it| seen.insert(it)));
    let edges: Vec<BasicBlock> =
        (sources.iter().map(|&it| merge_edges(module, &[it], block))).collect();
    let mut results = vec![Vec::new(); moved.len()];
    for &edge in &edges {
        let b = Builder::before(module, edge.last_instruction());
        let chosen = block
            .phis()
            .into_iter()
            .map(|phi| (phi, phi.incoming_from(edge)));
        let mut copies = HashMap::<_, _>::from_iter(chosen);
        for (&instruction, results) in moved.iter().zip(&mut results) {
            results.push(b.copy(instruction, |it| *copies.get(&it).unwrap_or(&it)));
            copies.insert(instruction, results[results.len() - 1]);
        }
    }
    for (&instruction, results) in moved.iter().zip(results).rev() {
        if instruction.is_used() {
            let result = Builder::before(module, block.instructions()[0]).phi(instruction.ty());
            (results.into_iter().zip(&edges))
                .for_each(|(copy, &edge)| result.add_incoming(copy, edge));
            instruction.replace_uses(result);
        }
        instruction.erase();
    }
    (block.phis().into_iter().filter(|it| !it.is_used())).for_each(Value::erase);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    fn split(before: &str) -> String {
        let ir = format!(
            "define i32 @aptus.kernel(i1 %is_first, ptr %other) {{
            entry:
              %array = alloca [2 x i32]
              store i64 0, ptr %array
              %second = getelementptr i32, ptr %array, i64 1
              br i1 %is_first, label %join, label %further
            further:
              br label %join
            join:
              %place = phi ptr [ %array, %entry ], [ %second, %further ]
              {before}
              %old = load i32, ptr %place
              %new = add i32 %old, 7
              store i32 %new, ptr %place
              %last = load i32, ptr %second
              ret i32 %last
            }}"
        );
        after(&ir, |ir| {
            split_pointer_phis(ir);
            ir.run_passes("function(sroa,instsimplify,simplifycfg)", None)
                .unwrap();
        })
    }

    #[test]
    fn an_update_of_a_chosen_element_leaves_the_array_in_registers() {
        let split = split("");
        assert!(
            split.contains("select i1 %is_first, i32 0, i32 7") && !split.contains("alloca"),
            "{split}"
        );
    }

    #[test]
    fn it_does_not_move_past_another_access() {
        assert!(split("store i32 1, ptr %other").contains("alloca"));
    }
}
