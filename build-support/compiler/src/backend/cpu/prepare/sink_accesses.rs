//! The pass `sink-accesses` moves loads and stores down past bounds checks, so that neighbouring ones share a block and
//! can form an [access group](crate::backend::cpu::access_groups).
//!
//! It works on runs of blocks that only checks part, and only on those in which two accesses could join. Checks keep
//! their order, and so do accesses that might overlap. A work-item that is about to panic may skip a store, as the
//! portable kernel allows. The kernel must be in canonical form, and its control flow does not change.
//!
//! ```text
//! check %i < %len                  check %i < %len
//! %a = load x[%i]                  check %i + 1 < %len
//! check %i + 1 < %len        =>    %a = load x[%i]
//! %b = load x[%i + 1]              %b = load x[%i + 1]
//! ```

use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, InstId};
use crate::analysis::provenance::{Provenance, provenances};
use crate::backend::cpu::access_groups::{MOST_GROUP_BYTES, is_plain_access, may_alias};
use crate::backend::cpu::affine::Affine;
use crate::backend::cpu::isa::vector_overloads;
use aptus_llvm::{BasicBlock, Builder, Module, Opcode, Value};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// Each index stays in a register until its access, so a longer run is cut.
const MOST_BLOCKS: usize = 33;

pub(super) fn sink_accesses(module: &Module) {
    let cfg = Cfg::of_kernel(module);
    let provenances = provenances(&cfg);
    let finishing = cfg.blocks.iter().filter(|block| block.can_finish);
    let finishing = HashSet::from_iter(finishing.map(|block| block.basic_block));
    let mut first = 0;
    for block in 0..cfg.blocks.len() {
        let goes_on = matches!(cfg.blocks[block].exit, Exit::Check { next, .. }
            if next == block + 1 && cfg.blocks[next].predecessors.len() == 1 && cfg.phis(next).count() == 0);
        if !goes_on || block + 1 - first == MOST_BLOCKS {
            if let Some(run) = joinable(module, &cfg, first..block + 1) {
                sink(module, &cfg, &provenances, &finishing, run);
            }
            first = block + 1;
        }
    }
}

fn insts_of(cfg: &Cfg, run: &Range<BlockId>) -> Range<InstId> {
    cfg.blocks[run.start].insts.start..cfg.blocks[run.end - 1].insts.end
}

/// The part of `run` from the first to the last access that has a neighbour in another block.
fn joinable<'c>(module: &Module<'c>, cfg: &Cfg<'c>, run: Range<BlockId>) -> Option<Range<BlockId>> {
    let (mut latest, mut joinable) = (HashMap::new(), None::<Range<BlockId>>);
    let accesses = cfg.insts[insts_of(cfg, &run)].iter();
    for inst in accesses.filter(|inst| run.len() > 1 && is_plain_access(inst)) {
        let address = Affine::of(module, cfg, inst.operands[inst.operands.len() - 1]);
        let key = (inst.opcode, address.root());
        if let Some((block, offset)) = latest.insert(key, (inst.block, address.constant))
            && block != inst.block
            && offset.abs_diff(address.constant) < MOST_GROUP_BYTES as u64
        {
            joinable = Some(joinable.map_or(block, |it| it.start.min(block))..inst.block + 1);
        }
    }
    joinable
}

/// Moves each instruction of `run` to the last block in which it can be. From the `finishing` blocks, a work-item can
/// get to the end without a panic.
fn sink<'c>(
    module: &Module<'c>,
    cfg: &Cfg<'c>,
    provenances: &[Provenance],
    finishing: &HashSet<BasicBlock<'c>>,
    run: Range<BlockId>,
) {
    let (insts, last) = (insts_of(cfg, &run), run.end - 1);
    let mut places = HashMap::<Value, BlockId>::new();
    for block in run.clone() {
        places.insert(cfg.blocks[block].basic_block.last_instruction(), block);
    }
    // The first block in which each memory is loaded, or stored, by the instructions that follow.
    let (mut later, mut end) = (Vec::<(Provenance, Opcode, BlockId)>::new(), last);
    for inst in cfg.insts[insts].iter().rev() {
        let is_pure = match &inst.callee {
            Callee::Llvm(name) => vector_overloads(name).is_some(),
            Callee::None => !matches!(inst.opcode, Opcode::Phi | Opcode::Fence | Opcode::Alloca),
            _ => false,
        } && inst.address_index().is_none();
        let place_of = |user: Value| match places.get(&user) {
            Some(&place) => place,
            None if finishing.contains(&user.block()) => last,
            // It is on the way to a panic, which may start anywhere in the run.
            None => inst.block,
        };
        let mut place = inst
            .value
            .users()
            .into_iter()
            .map(place_of)
            .fold(last, usize::min);
        if is_plain_access(inst) {
            let memory = Provenance::of(inst.operands[inst.operands.len() - 1], provenances);
            let conflicts = |&&(other, opcode, _): &&(Provenance, Opcode, BlockId)| {
                may_alias(memory, other) && [opcode, inst.opcode].contains(&Opcode::Store)
            };
            place =
                (later.iter().filter(conflicts).map(|it| it.2)).fold(place.min(end), usize::min);
            match later
                .iter_mut()
                .find(|it| (it.0, it.1) == (memory, inst.opcode))
            {
                Some(earliest) => earliest.2 = earliest.2.min(place),
                None => later.push((memory, inst.opcode, place)),
            }
        } else if !is_pure {
            (place, end) = (inst.block, inst.block);
        }
        places.insert(inst.value, place);
        if place > inst.block {
            let first = cfg.blocks[place].basic_block.first_instruction();
            Builder::before(module, first.expect("a block has an end")).adopt(inst.value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    /// Loads `x[i]`, and then `x[index]` once that has been checked.
    fn two_loads(index: &str) -> String {
        format!(
            "define i32 @aptus.kernel(ptr %x, i64 %len, i64 %i) {{
              %first = getelementptr i64, ptr %x, i64 %i
              %a = load i64, ptr %first
              %next = add i64 %i, 1
              %fits = icmp ult i64 {index}, %len
              br i1 %fits, label %more, label %panic
            more:
              %second = getelementptr i64, ptr %x, i64 %next
              %b = load i32, ptr %second
              ret i32 %b
            panic:
              call void @aptus.panic(i32 0)
              unreachable
            }}"
        )
    }

    #[test]
    fn a_load_joins_its_neighbour_beyond_a_check() {
        insta::assert_snapshot!(after(&two_loads("%next"), |ir| sink_accesses(ir)), @r"
        define i32 @aptus.kernel(ptr %x, i64 %len, i64 %i) {
          %next = add i64 %i, 1
          %fits = icmp ult i64 %next, %len
          br i1 %fits, label %more, label %panic
        more:
          %1 = getelementptr i64, ptr %x, i64 %i
          %2 = load i64, ptr %1, align 8
          %second = getelementptr i64, ptr %x, i64 %next
          %b = load i32, ptr %second, align 4
          ret i32 %b
        panic:
          call void @aptus.panic(i32 0)
          unreachable
        }
        ");
    }

    #[test]
    fn a_load_that_the_check_needs_stays() {
        let ir = two_loads("%a");
        let sunk = after(&ir, |ir| sink_accesses(ir));
        assert!(sunk.find("%a = load") < sunk.find("br i1"), "{sunk}");
    }
}
