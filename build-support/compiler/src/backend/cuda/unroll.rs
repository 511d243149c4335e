//! Unrolls loops that load, so that the loads of several turns are in flight at once.

use super::straighten::{BATCH, can_be_guarded, guard, is_check};
use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst};
use crate::ir::intrinsics::is_collective;
use aptus_llvm::{Builder, Module, Opcode, Value};
use std::collections::HashMap;

/// The most instructions of a loop's body, once unrolled.
const MOST_STEPS: usize = 384;

/// Unrolls the loops of one block that have checks, and marks the others for LLVM to unroll.
pub(super) fn unroll<'c>(module: &Module<'c>, cfg: &Cfg<'c>) {
    for (latch, block) in cfg.blocks.iter().enumerate() {
        let Some(header) = block
            .exit
            .successors()
            .into_iter()
            .find(|&next| next <= latch)
        else {
            continue;
        };
        let insts = &cfg.insts[cfg.blocks[header].insts.start..block.insts.end];
        let is_innermost =
            (header..=latch).all(|block| cfg.blocks[block].loop_header == Some(header));
        let Some(count) = count(insts).filter(|_| is_innermost) else {
            continue;
        };
        let is_guardable = insts
            .iter()
            .all(|inst| inst.opcode == Opcode::Phi || can_be_guarded(inst));
        if header == latch && is_guardable && insts.iter().any(is_check) {
            unroll_under_guards(module, cfg, latch, count);
        } else {
            request(module, cfg, latch, Some(count));
        }
    }
}

fn count(insts: &[Inst]) -> Option<usize> {
    let loads = insts
        .iter()
        .filter(|inst| inst.opcode == Opcode::Load)
        .count();
    let meets = insts
        .iter()
        .any(|inst| matches!(inst.callee, Callee::Aptus(intrinsic) if is_collective(intrinsic)));
    let fits =
        |count: &usize| count * insts.len() <= MOST_STEPS && count * loads <= BATCH + BATCH / 2;
    [8, 4, 2]
        .into_iter()
        .find(fits)
        .filter(|_| loads > 0 && !meets)
}

/// LLVM's own limit leaves most loops with one load in flight. `None` forbids unrolling.
fn request<'c>(module: &Module<'c>, cfg: &Cfg<'c>, latch: BlockId, count: Option<usize>) {
    let context = module.context();
    let count = context
        .int(32)
        .constant(count.unwrap_or(1) as u32)
        .as_metadata();
    let property = context.metadata_node(&[context.metadata_text("llvm.loop.unroll.count"), count]);
    cfg.blocks[latch]
        .basic_block
        .last_instruction()
        .set_metadata("llvm.loop", context.loop_id(property));
}

/// Appends copies of the body, each of which acts only if the loop has not ended before it. Unlike
/// LLVM's unrolling, this leaves no turns to be made one by one, which matters in a gather: those
/// loops are often short, and neighbouring work-items make different numbers of turns.
fn unroll_under_guards<'c>(module: &Module<'c>, cfg: &Cfg<'c>, id: BlockId, count: usize) {
    let block = &cfg.blocks[id];
    let Exit::Branch {
        condition,
        then,
        otherwise,
    } = block.exit
    else {
        return;
    };
    let branch = block.basic_block.last_instruction();
    let builder = Builder::before(module, branch);
    let (stays_if, exit) = if then == id {
        (true, otherwise)
    } else {
        (false, then)
    };
    let stays = |condition| {
        if stays_if {
            condition
        } else {
            builder.not(condition)
        }
    };
    let (mut carried, mut results) = (edges(cfg, id, id), edges(cfg, id, exit));
    let (first_carried, first_results) = (carried.clone(), results.clone());

    let mut alive = stays(condition.value);
    for _ in 1..count {
        let mut copies: HashMap<_, _> = carried.iter().map(|edge| (edge.phi, edge.value)).collect();
        for inst in cfg.insts[block.insts.clone()]
            .iter()
            .filter(|inst| inst.opcode != Opcode::Phi)
        {
            let copy = builder.copy(inst.value, |operand| {
                *copies.get(&operand).unwrap_or(&operand)
            });
            guard(&Builder::before(module, copy), inst, copy, alive);
            copies.insert(inst.value, copy);
        }
        let latest = |value| *copies.get(&value).unwrap_or(&value);
        for (edge, first) in carried.iter_mut().zip(&first_carried) {
            edge.value = latest(first.value);
        }
        for (edge, first) in results.iter_mut().zip(&first_results) {
            edge.value = builder.select(alive, latest(first.value), edge.value);
        }
        alive = builder.select(alive, stays(latest(condition.value)), alive.ty().zero());
    }
    for edge in carried.into_iter().chain(results) {
        edge.phi.set_operand(edge.index, edge.value);
    }
    branch.set_condition(stays(alive));
    request(module, cfg, id, None);
}

/// What a phi gets along one edge.
#[derive(Clone, Copy)]
struct Edge<'c> {
    phi: Value<'c>,
    index: usize,
    value: Value<'c>,
}

fn edges<'c>(cfg: &Cfg<'c>, from: BlockId, to: BlockId) -> Vec<Edge<'c>> {
    let edge = |phi: Value<'c>| {
        let index = edge_index(phi, cfg, from);
        Edge {
            phi,
            index,
            value: phi.operand(index),
        }
    };
    cfg.phis(to).map(|id| edge(cfg.insts[id].value)).collect()
}

/// Which operand of `phi` comes from the block `from`.
pub(super) fn edge_index<'c>(phi: Value<'c>, cfg: &Cfg<'c>, from: BlockId) -> usize {
    (phi.incoming()
        .iter()
        .position(|edge| edge.1 == cfg.blocks[from].basic_block))
    .expect("a phi has each edge")
}
