//! Turns a kernel into long straight runs of code, in which many loads can be in flight.
//!
//! A GPU thread stalls at the first use of a loaded value, and `ptxas` moves no load above a branch.
//! So the branch of each bounds check and of each small `if` would cost a trip to memory.
//!
//! The result has two forms that only this back end understands:
//!
//! - A call to [`CHECK`] panics unless its first operand is true.
//! - An access through `select(guard, pointer, null)` happens only if `guard` is true.

use super::unroll::{edge_index, unroll};
use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst, canonicalise};
use crate::error::Error;
use crate::ir::intrinsics::is_collective;
use aptus_llvm::{Attribute, Builder, Module, Opcode, Slot, TargetMachine, TypeKind, Value};

/// `(passed: bool, site: u32)`
const CHECK: &str = "aptus.cuda.check";

/// `(guard: bool, pointer) -> pointer`. It stands for the `select` while passes still run, which would fold that.
const GUARD: &str = "aptus.cuda.guard";

/// The most instructions of an arm that all work-items run, and the same if there is a load to gain by it.
const MOST_ARM_STEPS: usize = 8;
const MOST_LOADING_ARM_STEPS: usize = 40;

/// The depth to which nested branches are flattened.
const ROUNDS: usize = 3;

/// The most loads that are moved together. Each holds a register until it is used.
pub(super) const BATCH: usize = 24;

pub(super) fn is_check(inst: &Inst) -> bool {
    matches!(&inst.callee, Callee::Other(name) if name == CHECK)
}

/// The guard and the pointer that `address` stands for, if it is guarded.
pub(super) fn guarded(address: Value) -> Option<(Value, Value)> {
    let is_guarded = address.is(Opcode::Select) && address.operand(2) == address.ty().zero();
    is_guarded.then(|| (address.operand(0), address.operand(1)))
}

/// Takes a kernel in canonical form, and leaves it so. No pass may run on it afterwards.
pub(super) fn remove_branches(module: &mut Module, machine: &TargetMachine) -> Result<(), Error> {
    let tidy = |module: &mut Module, passes: &str| {
        module.run_passes(&format!("function({passes})"), Some(machine))?;
        canonicalise(module)
    };
    if turn_checks_into_calls(module, &Cfg::of_kernel(module)) {
        tidy(module, "simplifycfg")?;
    }
    for _ in 0..ROUNDS {
        let cfg = Cfg::of_kernel(module);
        if (0..cfg.blocks.len())
            .filter(|&block| flatten(module, &cfg, block))
            .count()
            == 0
        {
            break;
        }
        tidy(module, "simplifycfg")?;
    }
    // Only now do loops have the single exit that unrolling needs.
    let cfg = Cfg::of_kernel(module);
    if cfg.has_loops() {
        unroll(module, &cfg);
        tidy(module, "simplifycfg,loop-unroll<O3;no-peeling>,simplifycfg")?;
    }
    for call in module.calls_to(GUARD) {
        // The builder would fold a select of constants, so the pointer comes later.
        let (guard, pointer) = (call.operand(0), call.operand(1));
        let select = Builder::before(module, call).select(guard, call, pointer.ty().zero());
        call.replace_uses(select);
        select.set_operand(1, pointer);
        call.erase();
    }
    Ok(())
}

fn turn_checks_into_calls<'c>(module: &Module<'c>, cfg: &Cfg<'c>) -> bool {
    let (context, mut found) = (module.context(), false);
    for block in &cfg.blocks {
        let Exit::Check {
            condition,
            expected,
            site,
            ..
        } = block.exit
        else {
            continue;
        };
        let branch = block.basic_block.last_instruction();
        let builder = Builder::before(module, branch);
        let passed = if expected {
            condition.value
        } else {
            builder.not(condition.value)
        };
        let call = builder.call_named(
            CHECK,
            context.void(),
            &[passed, context.int(32).constant(site)],
        );
        call.add_call_attribute(Slot::Function, Attribute::Flag("nomerge"));
        branch.set_condition(context.int(1).constant(expected));
        found = true;
    }
    found
}

/// If the branch that ends `block` has short arms that meet at once, moves both before it.
fn flatten<'c>(module: &Module<'c>, cfg: &Cfg<'c>, block: BlockId) -> bool {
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
        for id in arm
            .into_iter()
            .flat_map(|arm| cfg.blocks[arm].insts.clone())
        {
            guard(&builder, &cfg.insts[id], cfg.insts[id].value, taken);
            builder.adopt(cfg.insts[id].value);
        }
    }
    for phi in cfg.phis(join).map(|id| cfg.insts[id].value) {
        let [one, other] = arms.map(|arm| edge_index(phi, cfg, arm.unwrap_or(block)));
        phi.set_operand(
            one,
            builder.select(condition, phi.operand(one), phi.operand(other)),
        );
    }
    branch.set_condition(condition.ty().all_ones());
    // What is left are hints, which hold only in their arm.
    for basic_block in arms
        .into_iter()
        .flatten()
        .map(|arm| cfg.blocks[arm].basic_block)
    {
        basic_block
            .instructions()
            .into_iter()
            .rev()
            .skip(1)
            .for_each(Value::erase);
    }
    true
}

fn is_short(cfg: &Cfg, arm: BlockId) -> bool {
    let insts = &cfg.insts[cfg.blocks[arm].insts.clone()];
    let loads = insts.iter().any(|inst| inst.opcode == Opcode::Load);
    let most = if loads {
        MOST_LOADING_ARM_STEPS
    } else {
        MOST_ARM_STEPS
    };
    insts.len() <= most && insts.iter().all(can_be_guarded)
}

/// Whether the instruction is cheap, and harmless or guardable in a work-item that should skip it.
pub(super) fn can_be_guarded(inst: &Inst) -> bool {
    use Opcode::*;
    match (&inst.callee, inst.opcode) {
        (_, Phi | Alloca | Fence | CmpXchg | FDiv | SDiv | SRem) => false,
        (_, UDiv | URem) => inst.operands[1]
            .value
            .as_u64()
            .is_some_and(|divisor| divisor != 0),
        (&Callee::Aptus(intrinsic), _) => !is_collective(intrinsic),
        (Callee::Llvm(name), _) => name != "sqrt" && inst.value.ty().kind() != TypeKind::Void,
        (Callee::Other(name), _) => name == CHECK || name == GUARD,
        (Callee::None, _) => true,
    }
}

/// Makes `value`, which is `inst` or a copy of it, act only if `guard` is true. `builder` is before it.
pub(super) fn guard<'c>(
    builder: &Builder<'_, 'c>,
    inst: &Inst<'c>,
    value: Value<'c>,
    guard: Value<'c>,
) {
    if let Some(index) = inst.address_index() {
        let address = value.operand(index);
        value.set_operand(
            index,
            builder.call_named(GUARD, address.ty(), &[guard, address]),
        );
    } else if is_check(inst) {
        // A select, because the condition may be poison in a work-item that should skip it.
        value.set_operand(
            0,
            builder.select(guard, value.operand(0), guard.ty().all_ones()),
        );
    }
}
