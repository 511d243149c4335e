//! Computes again, where they are used, the values that follow from ids and arguments alone.
//!
//! A work-item that panics skips to a barrier. A value that it skips would be joined there with a
//! dummy, and a driver could no longer see that it is uniform, or that neighbours have neighbouring ones.

use super::builtins::is_work_item_query;
use crate::ir::blocks::reverse_postorder;
use aptus_llvm::{Builder, Function, Module, Opcode, Value};
use std::collections::HashMap;

/// The most instructions that are repeated for one use.
const MOST_STEPS: u32 = 24;

pub(super) fn recompute_indices<'c>(module: &Module<'c>, function: Function<'c>) {
    // The steps that each such value takes. Ids, which are asked for before any panic, take none.
    let mut costs = HashMap::new();
    for block in reverse_postorder(function) {
        let mut copies = HashMap::new();
        for it in block
            .instructions()
            .into_iter()
            .filter(|it| !it.is(Opcode::Phi))
        {
            if let Some(cost) = cost(it, &costs).filter(|&cost| cost <= MOST_STEPS) {
                costs.insert(it, cost);
                continue;
            }
            for (index, operand) in it.operands().into_iter().enumerate() {
                if costs.contains_key(&operand) {
                    it.set_operand(
                        index,
                        copy(&Builder::before(module, it), operand, &costs, &mut copies),
                    );
                }
            }
        }
    }
}

fn cost<'c>(it: Value<'c>, costs: &HashMap<Value<'c>, u32>) -> Option<u32> {
    use Opcode::*;
    let is_id = it
        .callee()
        .is_some_and(|callee| is_work_item_query(&callee.name()));
    match it.opcode()? {
        Call if is_id => Some(0),
        Add | Sub | Mul | Shl | LShr | And | Or | Xor | Gep | ICmp | ZExt | SExt | Trunc => {
            let of = |operand: Value<'c>| {
                operand
                    .opcode()
                    .map_or(Some(0), |_| costs.get(&operand).copied())
            };
            it.operands()
                .into_iter()
                .try_fold(1, |sum, operand| Some(sum + of(operand)?))
        }
        _ => None,
    }
}

fn copy<'c>(
    builder: &Builder<'_, 'c>,
    value: Value<'c>,
    costs: &HashMap<Value<'c>, u32>,
    copies: &mut HashMap<Value<'c>, Value<'c>>,
) -> Value<'c> {
    if costs.get(&value).is_none_or(|&cost| cost == 0) {
        return value;
    }
    if let Some(&known) = copies.get(&value) {
        return known;
    }
    let new = builder.copy(value, |operand| copy(builder, operand, costs, copies));
    copies.insert(value, new);
    new
}
