//! If-conversion: replaces a branch around short arms by [predicated instructions](super::predicate).
//!
//! The loads of an arm can then be in flight together with those around it.
//!
//! The pass needs a kernel in canonical form whose checks are linearised. It converts the innermost branches, whose arms
//! are single blocks that meet at once, and leaves them with constant conditions for `simplifycfg` to remove. An arm stays
//! if it is long, or holds something that has no predicated form, such as a shuffle. So does one with a division, unless
//! it is all that keeps a loop of indirect loads from being one block.
//!
//! A loop's latch that only steps its counters moves above the test before it, so that the loop becomes one block.
//!
//! ```text
//!   br i1 %c, label %then, label %join               %guarded = call ptr @aptus.guard(i1 %c, ptr %p)
//! then:                                              %x = load i32, ptr %guarded
//!   %x = load i32, ptr %p                       =>   %y = select i1 %c, i32 %x, i32 0
//! join:
//!   %y = phi i32 [ %x, %then ], [ 0, %entry ]
//! ```

use super::predicate::{can_predicate, is_check, is_slow_arithmetic, predicate};
use crate::analysis::cfg::{BlockId, Cfg, Exit, Inst};
use aptus_llvm::{Builder, Module, Opcode, Value};

/// The most instructions of an arm that all work-items run, and the same if there is a load to gain by it.
const LONGEST_ARM: usize = 8;
const LONGEST_LOADING_ARM: usize = 64;
/// The same for the last branch of a loop that loads through an index. Without it, iterations can wait for memory together.
const LONGEST_LAST_ARM: usize = 24;

/// The depth to which nested branches are converted. Each level takes one run of the pass.
pub(super) const MOST_NESTED_BRANCHES: usize = 3;

/// Returns whether it changed anything.
pub(super) fn if_convert(module: &mut Module) -> bool {
    let cfg = Cfg::of_kernel(module);
    (0..cfg.blocks.len()).fold(false, |changed, block| {
        convert(module, &cfg, block) | speculate_latch(module, &cfg, block) | changed
    })
}

/// If the branch that ends `block` has short arms that meet at once, moves both before it.
fn convert<'c>(module: &Module<'c>, cfg: &Cfg<'c>, block: BlockId) -> bool {
    let Exit::Branch {
        condition,
        then,
        otherwise,
    } = cfg.blocks[block].exit
    else {
        return false;
    };
    let after = |arm: BlockId| match cfg.blocks[arm].exit {
        Exit::Jump(next)
            if next > arm && cfg.blocks[arm].predecessors == [block] && is_short(cfg, arm) =>
        {
            Some(next)
        }
        _ => None,
    };
    let (join, arms) = match (after(then), after(otherwise)) {
        (Some(one), Some(other)) if one == other => (one, [Some(then), Some(otherwise)]),
        (Some(next), _) if next == otherwise => (next, [Some(then), None]),
        (_, Some(next)) if next == then => (next, [None, Some(otherwise)]),
        _ => return false,
    };
    let branch = cfg.blocks[block].basic_block.last_instruction();
    let (builder, condition) = (Builder::before(module, branch), condition.value);
    for (arm, taken) in arms.into_iter().zip([condition, builder.not(condition)]) {
        let Some(arm) = arm else { continue };
        for inst in &cfg.insts[cfg.blocks[arm].insts.clone()] {
            predicate(&builder, inst, inst.value, taken);
            builder.adopt(inst.value);
        }
        // What is left before the jump are hints, which hold only in their arm.
        let hints = cfg.blocks[arm].basic_block.instructions();
        hints.into_iter().rev().skip(1).for_each(Value::erase);
    }
    for phi in cfg.phis(join).map(|id| cfg.insts[id].value) {
        let [one, other] = arms.map(|arm| edge_index(phi, cfg, arm.unwrap_or(block)));
        let chosen = builder.select(condition, phi.operand(one), phi.operand(other));
        phi.set_operand(one, chosen);
    }
    branch.set_condition(condition.ty().all_ones());
    true
}

/// If `block` is a latch of mere arithmetic after the loop's exit, moves that before the exit.
fn speculate_latch<'c>(module: &Module<'c>, cfg: &Cfg<'c>, block: BlockId) -> bool {
    let latch = &cfg.blocks[block];
    let (Exit::Jump(header), &[before]) = (latch.exit, &latch.predecessors[..]) else {
        return false;
    };
    let insts = &cfg.insts[latch.insts.clone()];
    let is_arithmetic = |inst: &Inst| inst.address_index().is_none() && inst.opcode != Opcode::Call;
    let moves = header <= before
        && matches!(cfg.blocks[before].exit, Exit::Branch { then, otherwise, .. } if then.max(otherwise) > block)
        && !insts.is_empty()
        && is_short(cfg, block)
        && insts.iter().all(is_arithmetic);
    if moves {
        let builder = Builder::before(module, cfg.blocks[before].basic_block.last_instruction());
        insts.iter().for_each(|inst| builder.adopt(inst.value));
    }
    moves
}

fn is_short(cfg: &Cfg, arm: BlockId) -> bool {
    let insts = &cfg.insts[cfg.blocks[arm].insts.clone()];
    let longest = match insts.iter().any(|inst| inst.opcode == Opcode::Load) {
        true => LONGEST_LOADING_ARM,
        false => LONGEST_ARM,
    };
    let is_harmless = |inst: &Inst| can_predicate(inst) || is_slow_arithmetic(inst);
    insts.len() <= longest && insts.iter().all(can_predicate)
        || insts.len() <= LONGEST_LAST_ARM
            && insts.iter().all(is_harmless)
            && is_last_arm_of_indirect_loop(cfg, arm)
}

fn is_last_arm_of_indirect_loop(cfg: &Cfg, arm: BlockId) -> bool {
    let before = &cfg.insts[cfg.blocks[arm - 1].insts.clone()];
    // A check that the proof has left is most often that of a loaded index.
    cfg.loops_around(arm).next() == Some(arm - 1..=arm + 1)
        && before
            .iter()
            .filter(|inst| inst.opcode == Opcode::Load)
            .count()
            > 1
        && before.iter().any(is_check)
}

/// Which operand of `phi` comes from the block `from`.
pub(super) fn edge_index<'c>(phi: Value<'c>, cfg: &Cfg<'c>, from: BlockId) -> usize {
    let from = cfg.blocks[from].basic_block;
    let index = phi.incoming().iter().position(|edge| edge.1 == from);
    index.expect("a phi has each edge")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{after, with_module};

    #[test]
    fn each_arm_is_predicated_by_its_side_of_the_condition() {
        let ir = "define i32 @aptus.kernel(i1 %c, i1 %inside, ptr %p) {
              br i1 %c, label %then, label %else
            then:
              call void @aptus.cuda.check(i1 %inside, i32 7)
              call void @llvm.assume(i1 %inside)
              %x = load i32, ptr %p
              br label %join
            else:
              store i32 1, ptr %p
              br label %join
            join:
              %y = phi i32 [ %x, %then ], [ 0, %else ]
              ret i32 %y
            }";
        insta::assert_snapshot!(after(ir, |module| assert!(if_convert(module))), @r"
        define i32 @aptus.kernel(i1 %c, i1 %inside, ptr %p) {
          %1 = xor i1 %c, true
          %2 = select i1 %c, i1 %inside, i1 true
          call void @aptus.cuda.check(i1 %2, i32 7)
          %3 = call ptr @aptus.guard(i1 %c, ptr %p)
          %4 = load i32, ptr %3, align 4
          %5 = call ptr @aptus.guard(i1 %1, ptr %p)
          store i32 1, ptr %5, align 4
          %6 = select i1 %c, i32 %4, i32 0
          br i1 true, label %then, label %else
        then:
          br label %join
        else:
          br label %join
        join:
          %y = phi i32 [ %6, %then ], [ 0, %else ]
          ret i32 %y
        }
        ");
    }

    #[test]
    fn a_step_after_the_exit_of_a_loop_moves_before_it() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %n) {
            entry:
              br label %loop
            loop:
              %i = phi i64 [ 0, %entry ], [ %next, %latch ]
              %is_last = icmp eq i64 %i, %n
              br i1 %is_last, label %exit, label %latch
            latch:
              %next = add i64 %i, 1
              br label %loop
            exit:
              ret void
            }";
        insta::assert_snapshot!(after(ir, |module| assert!(if_convert(module))), @r"
        define void @aptus.kernel(ptr %p, i64 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i64 [ 0, %entry ], [ %0, %latch ]
          %is_last = icmp eq i64 %i, %n
          %0 = add i64 %i, 1
          br i1 %is_last, label %exit, label %latch
        latch:
          br label %loop
        exit:
          ret void
        }
        ");
    }

    #[test]
    fn a_division_is_converted_where_that_lets_indirect_loads_overlap() {
        let converts = |address: &str| {
            let ir = format!(
                "define void @aptus.kernel(ptr %p, i64 %n) {{
                entry:
                  br label %loop
                loop:
                  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
                  {address}
                  %x = load float, ptr %at
                  %is_near = fcmp olt float %x, 1.0
                  br i1 %is_near, label %then, label %latch
                then:
                  %inverse = fdiv float 1.0, %x
                  br label %latch
                latch:
                  %next = add i64 %i, 1
                  %is_last = icmp eq i64 %next, %n
                  br i1 %is_last, label %exit, label %loop
                exit:
                  ret void
                }}"
            );
            with_module(&ir, if_convert)
        };
        assert!(!converts("%at = getelementptr float, ptr %p, i64 %i"));
        assert!(converts(
            "%entry_at = getelementptr i64, ptr %p, i64 %i
             %j = load i64, ptr %entry_at
             %inside = icmp ult i64 %j, %n
             call void @aptus.cuda.check(i1 %inside, i32 7)
             %at = getelementptr float, ptr %p, i64 %j"
        ));
    }

    #[test]
    fn an_arm_that_may_trap_or_is_slow_or_long_stays() {
        let converts = |arm: &str| {
            let ir = format!(
                "define void @aptus.kernel(i1 %c, i32 %n, ptr %p) {{
                  br i1 %c, label %then, label %join
                then:
                  {arm}
                  br label %join
                join:
                  ret void
                }}"
            );
            with_module(&ir, if_convert)
        };
        let long = "add i32 %n, 1\n".repeat(LONGEST_ARM + 1);
        assert!(converts("udiv i32 %n, 3"));
        assert!(converts(&format!("{long} load i32, ptr %p")));
        for arm in [
            "udiv i32 3, %n",
            "fdiv float 1.0, 3.0",
            "cmpxchg ptr %p, i32 0, i32 1 monotonic monotonic",
            "call i32 @aptus.sub_group.shuffle(i32 %n, i32 0)",
            "call void @aptus.barrier()",
            &long,
        ] {
            assert!(!converts(arm), "{arm}");
        }
    }
}
