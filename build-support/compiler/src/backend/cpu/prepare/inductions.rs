//! Rewrites an index that a loop advances by the same step in every work-item as its start plus a
//! shared distance. Across a barrier it is then recomputed, and its accesses stay contiguous.

use crate::analysis::cfg::{Flow, Operand};
use crate::analysis::uniformity::analyse_work_group;
use aptus_core::abi::Param;
use aptus_llvm::{Builder, Function, Module, Opcode, Value};

pub(super) fn share_distances<'c>(module: &Module<'c>, kernel: Function<'c>, params: &[Param]) {
    let flow = Flow::new(module, kernel);
    if !flow.has_loops() {
        return;
    }
    let in_group = analyse_work_group(module, &flow, params);
    let mut inductions = Vec::new();
    for nodes in flow.loops() {
        for id in flow
            .phis(*nodes.start())
            .filter(|&id| !in_group.step_shape(id).is_uniform())
        {
            let phi = &flow.steps[id];
            let latch = phi.incoming.iter().position(|from| from == nodes.end());
            let Some(next) = latch
                .and_then(|latch| phi.operands[latch].step)
                .map(|next| &flow.steps[next])
            else {
                continue;
            };
            let is_phi = |operand: &Operand| operand.step == Some(id);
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
    let b = Builder::before(module, after_phis.expect("a block ends in a terminator"));
    phi.replace(if next.is(Opcode::Gep) {
        b.gep(next.gep_type(), start, &[distance])
    } else {
        b.add(start, distance)
    });
}
