//! Rewrites an induction variable whose start varies but whose step is uniform as its start plus a uniform distance.
//!
//! A barrier in the loop then has to carry only the distance. The index is rematerialised from it, so the vectoriser
//! still sees that its accesses are contiguous. The kernel must be in canonical form, and stays so.
//!
//! ```text
//! %i = phi [%id, entry], [%next, loop]         %distance = phi [0, entry], [%further, loop]
//! %next = add %i, 64                      =>   %i = add %id, %distance
//!                                              %further = add %distance, 64
//! ```

use crate::analysis::cfg::{Cfg, InstId, Operand};
use crate::analysis::uniformity::analyse_work_group;
use aptus_core::abi::Param;
use aptus_llvm::{Builder, Module, Opcode, Value};

pub(super) fn rebase_inductions(module: &Module, params: &[Param]) {
    let cfg = Cfg::of_kernel(module);
    if !cfg.has_loops() {
        return;
    }
    let in_group = analyse_work_group(module, &cfg, params);
    let induction = |id: InstId, latch| {
        let phi = &cfg.insts[id];
        let back_edge = phi.incoming.iter().position(|&from| from == latch)?;
        let next = &cfg.insts[phi.operands[back_edge].inst?];
        let is_phi = |operand: &Operand| operand.inst == Some(id);
        let step = match (next.opcode, &next.operands[..]) {
            (Opcode::Add, [from, step] | [step, from]) if is_phi(from) => *step,
            (Opcode::Gep, [from, step])
                if is_phi(from) && step.value.ty() == module.context().int(64) =>
            {
                *step
            }
            _ => return None,
        };
        let is_worth_it =
            !in_group.inst_shape(id).is_uniform() && in_group.shape(step).is_uniform();
        (is_worth_it && phi.value.incoming().len() == 2)
            .then_some([phi.value, next.value, step.value])
    };
    let mut inductions = Vec::new();
    for blocks in cfg.loops() {
        inductions.extend(
            cfg.phis(*blocks.start())
                .filter_map(|id| induction(id, *blocks.end())),
        );
    }
    for induction in inductions {
        rebase(module, induction);
    }
}

fn rebase<'c>(module: &Module<'c>, [phi, next, step]: [Value<'c>; 3]) {
    let distance = Builder::before(module, phi).phi(step.ty());
    let further = Builder::before(module, next).add(distance, step);
    let mut start = phi;
    for (value, from) in phi.incoming() {
        if value == next {
            distance.add_incoming(further, from);
        } else {
            distance.add_incoming(step.ty().zero(), from);
            start = value;
        }
    }
    let b = Builder::before(module, phi.block().instructions()[phi.block().phis().len()]);
    phi.replace(match next.is(Opcode::Gep) {
        true => b.gep(next.gep_type(), start, &[distance]),
        false => b.add(start, distance),
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_a_uniform_step_becomes_a_distance() {
        let ir = "define void @aptus.kernel(i1 %again) {
            entry:
              %id = call i64 @aptus.local_id.0()
              br label %loop
            loop:
              %i = phi i64 [ %id, %entry ], [ %next_i, %loop ]
              %j = phi i64 [ 0, %entry ], [ %next_j, %loop ]
              %next_i = add i64 %i, 64
              %next_j = add i64 %j, %id
              br i1 %again, label %loop, label %exit
            exit:
              ret void
            }";
        insta::assert_snapshot!(after(ir, |module| rebase_inductions(module, &[])), @r"
        define void @aptus.kernel(i1 %again) {
        entry:
          %id = call i64 @aptus.local_id.0()
          br label %loop
        loop:
          %0 = phi i64 [ 0, %entry ], [ %2, %loop ]
          %j = phi i64 [ 0, %entry ], [ %next_j, %loop ]
          %1 = add i64 %id, %0
          %2 = add i64 %0, 64
          %next_i = add i64 %1, 64
          %next_j = add i64 %j, %id
          br i1 %again, label %loop, label %exit
        exit:
          ret void
        }
        ");
    }
}
