//! Rewrites an index that a loop advances by the same step in every work-item as its start plus a
//! shared distance. Across a barrier it is then recomputed, and its accesses stay contiguous.

use crate::analysis::cfg::{Cfg, Operand};
use crate::analysis::uniformity::analyse_work_group;
use aptus_core::abi::Param;
use aptus_llvm::{Builder, Function, Module, Opcode, Value};

pub(super) fn share_distances<'c>(module: &Module<'c>, kernel: Function<'c>, params: &[Param]) {
    let cfg = Cfg::new(module, kernel);
    if !cfg.has_loops() {
        return;
    }
    let in_group = analyse_work_group(module, &cfg, params);
    let mut inductions = Vec::new();
    for blocks in cfg.loops() {
        for id in cfg
            .phis(*blocks.start())
            .filter(|&id| !in_group.inst_shape(id).is_uniform())
        {
            let phi = &cfg.insts[id];
            let latch = phi.incoming.iter().position(|from| from == blocks.end());
            let Some(next) = latch
                .and_then(|latch| phi.operands[latch].inst)
                .map(|next| &cfg.insts[next])
            else {
                continue;
            };
            let is_phi = |operand: &Operand| operand.inst == Some(id);
            let by = match (next.opcode, &next.operands[..]) {
                (Opcode::Add | Opcode::Gep, [from, by]) if is_phi(from) => *by,
                (Opcode::Add, [by, from]) if is_phi(from) => *by,
                _ => continue,
            };
            if in_group.shape(by).is_uniform()
                && phi.value.incoming().len() == 2
                && (next.opcode == Opcode::Add || by.value.ty() == module.context().int(64))
            {
                inductions.push((phi.value, next.value, by.value));
            }
        }
    }
    inductions
        .into_iter()
        .for_each(|(phi, next, by)| rewrite(module, phi, next, by));
}

fn rewrite<'c>(module: &Module<'c>, phi: Value<'c>, next: Value<'c>, by: Value<'c>) {
    let distance = Builder::before(module, phi).phi(by.ty());
    let further = Builder::before(module, next).add(distance, by);
    let mut start = phi;
    for (value, from) in phi.incoming() {
        distance.add_incoming(
            if value == next {
                further
            } else {
                by.ty().zero()
            },
            from,
        );
        start = if value == next { start } else { value };
    }
    let after_phis = phi
        .block()
        .instructions()
        .into_iter()
        .find(|instruction| !instruction.is(Opcode::Phi));
    let b = Builder::before(
        module,
        after_phis.expect("a basic_block ends in a terminator"),
    );
    phi.replace(if next.is(Opcode::Gep) {
        b.gep(next.gep_type(), start, &[distance])
    } else {
        b.add(start, distance)
    });
}
