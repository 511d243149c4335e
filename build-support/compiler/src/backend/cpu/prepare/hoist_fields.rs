//! The pass `hoist-fields` loads a field of a slice's element together with an earlier one, though a branch lies between.
//! They can then form an [access group](crate::backend::cpu::access_groups), and need no gather each.
//!
//! A slice never changes, and once any part of an element has been read, all of it can be. So the load is harmless even
//! for a work-item that would not have made it. The kernel must be in canonical form, and stays so.
//!
//! ```text
//! %size = load nodes[%i].size             %size = load nodes[%i].size
//! if %size > 1:                     =>    %left = load nodes[%i].left
//!   %left = load nodes[%i].left           if %size > 1: ...
//! ```

use crate::analysis::cfg::{BlockId, Cfg, Inst, InstId, Operand};
use crate::analysis::provenance::{Provenance, provenances};
use crate::analysis::uniformity::analyse_work_group;
use crate::backend::cpu::access_groups::{MOST_GROUP_BYTES, is_plain_access};
use crate::backend::cpu::affine::Affine;
use aptus_core::abi::{Param, ParamKind};
use aptus_llvm::{Builder, Module, Opcode};
use std::collections::HashMap;

/// How many phis and selects are looked through for the start of an element.
const MOST_CHOICES: usize = 8;

pub(super) fn hoist_fields(module: &Module, params: &[Param]) {
    let is_of_structs =
        |param: &Param| param.kind == ParamKind::Slice && param.size > param.align.min(8);
    if !params.iter().any(is_of_structs) {
        return;
    }
    let cfg = Cfg::of_kernel(module);
    let (provenances, in_group) = (provenances(&cfg), analyse_work_group(module, &cfg, params));
    let dominators = immediate_dominators(&cfg);
    // The load of each element that others join, and the offset of its field.
    let mut firsts = HashMap::<_, (&Inst, i64)>::new();
    let mut moves = Vec::new();
    for (id, load) in cfg.insts.iter().enumerate() {
        if load.opcode != Opcode::Load
            || !is_plain_access(load)
            || in_group.inst_shape(id).is_uniform()
        {
            continue;
        }
        let Provenance::Param(param) = Provenance::of(load.operands[0], &provenances) else {
            continue;
        };
        let (size, address) = (
            params[param].size as i64,
            Affine::of(module, &cfg, load.operands[0]),
        );
        if !is_of_structs(&params[param])
            || !is_at_element(module, &cfg, &address, size, &mut Vec::new())
        {
            continue;
        }
        let (element, offset) = (
            address.constant.div_euclid(size),
            address.constant.rem_euclid(size),
        );
        if offset + module.store_size_of(load.value.ty()) as i64 > size {
            continue;
        }
        let first = firsts
            .entry((address.root(), element, offset / MOST_GROUP_BYTES))
            .or_insert((load, offset));
        let mut above = std::iter::successors(Some(load.block), |&it| {
            (it > first.0.block).then(|| dominators[it])
        });
        let in_one_loop =
            cfg.blocks[first.0.block].loop_header == cfg.blocks[load.block].loop_header;
        if !in_one_loop || !above.any(|block| block == first.0.block) {
            *first = (load, offset);
        } else if first.0.block != load.block {
            moves.push((load.value, first.0.value, offset - first.1));
        }
    }
    for (load, first, distance) in moves {
        let b = Builder::before(module, first);
        // A new load makes none of the old one's promises, which may hold only behind the branch.
        let hoisted = b.load(load.ty(), b.offset(first.operand(0), distance));
        hoisted.set_alignment(1);
        load.replace(hoisted);
    }
}

/// Whether an address without its constant is the start of an element of `size` bytes, or an integer a multiple of that.
fn is_at_element<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    address: &Affine<'c>,
    size: i64,
    seen: &mut Vec<InstId>,
) -> bool {
    address
        .terms
        .iter()
        .all(|&(Operand { value, inst }, factor)| match inst {
            _ if !value.ty().is_pointer() && factor % size == 0 => true,
            None => value.ty().is_pointer() && value.is_argument(),
            Some(id) if seen.contains(&id) => true,
            Some(id) => {
                seen.push(id);
                let choices = match cfg.insts[id].opcode {
                    Opcode::Phi => &cfg.insts[id].operands[..],
                    Opcode::Select => &cfg.insts[id].operands[1..],
                    _ => return false,
                };
                seen.len() <= MOST_CHOICES
                    && choices.iter().all(|&choice| {
                        let choice = Affine::of(module, cfg, choice);
                        choice.constant % size == 0
                            && is_at_element(module, cfg, &choice, size, seen)
                    })
            }
        })
}

fn immediate_dominators(cfg: &Cfg) -> Vec<BlockId> {
    let mut dominators: Vec<BlockId> = Vec::new();
    for (id, block) in cfg.blocks.iter().enumerate() {
        let common = |mut one: BlockId, mut other: BlockId| {
            while one != other {
                (one, other) = (dominators[one.max(other)], one.min(other));
            }
            one
        };
        let earlier = block.predecessors.iter().copied().filter(|&from| from < id);
        dominators.push(earlier.reduce(common).unwrap_or(0));
    }
    dominators
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    /// Loads the first word of an element of 8 bytes, and behind a branch the word `offset` bytes on.
    fn hoisted(kind: ParamKind, offset: u32) -> String {
        let ir = format!(
            "define i32 @aptus.kernel(ptr %x, i64 %len) {{
              %i = call i64 @aptus.linear_id()
              %element = getelementptr [2 x i32], ptr %x, i64 %i
              %a = load i32, ptr %element
              %is_zero = icmp eq i32 %a, 0
              br i1 %is_zero, label %more, label %done
            more:
              %field = getelementptr i8, ptr %element, i64 {offset}
              %b = load i32, ptr %field
              ret i32 %b
            done:
              ret i32 %a
            }}"
        );
        let (size, align) = (8, 4);
        after(&ir, |ir| hoist_fields(ir, &[Param { kind, size, align }]))
    }

    #[test]
    fn a_field_is_loaded_with_the_first_of_its_element() {
        insta::assert_snapshot!(hoisted(ParamKind::Slice, 4), @r"
        define i32 @aptus.kernel(ptr %x, i64 %len) {
          %i = call i64 @aptus.linear_id()
          %element = getelementptr [2 x i32], ptr %x, i64 %i
          %1 = getelementptr i8, ptr %element, i64 4
          %2 = load i32, ptr %1, align 1
          %a = load i32, ptr %element, align 4
          %is_zero = icmp eq i32 %a, 0
          br i1 %is_zero, label %more, label %done
        more:
          %field = getelementptr i8, ptr %element, i64 4
          ret i32 %2
        done:
          ret i32 %a
        }
        ");
    }

    #[test]
    fn the_next_element_and_memory_that_may_change_are_not_read_early() {
        for (kind, offset) in [(ParamKind::Slice, 8), (ParamKind::Scatter, 4)] {
            assert!(hoisted(kind, offset).contains("%b = load"));
        }
    }
}
