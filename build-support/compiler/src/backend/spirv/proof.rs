//! Marks the checks that cannot fail where the runtime has shown a kernel's [proof](ranges) to hold.
//!
//! A driver that vectorises masks all that follows a check, and around a barrier one needs a test of the whole group.
//! So the runtime has the driver compile a form without these.

use crate::analysis::cfg::{Cfg, Exit};
use crate::analysis::ranges;
use crate::ir::PortableKernel;
use crate::ir::blocks::redirect;
use aptus_core::proof::Proof;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{BasicBlock, Builder, Module, Opcode, Value};

/// Set in the site of a panic that cannot happen where the proof holds.
const PROVABLE: u64 = 1 << 30;

pub(super) fn prove<'c>(module: &Module<'c>, cfg: &Cfg<'c>, kernel: &PortableKernel) -> Proof {
    let ranges::ProvableChecks {
        proof,
        blocks: checks,
    } = ranges::provable_checks(module, cfg, kernel);
    for block in checks.into_iter().map(|check| &cfg.blocks[check]) {
        if let Exit::Check { expected, site, .. } = block.exit {
            mark(module, block.basic_block, usize::from(expected), site);
        }
    }
    proof
}

/// Sends the way out of `block` of this index to a panic of its own.
fn mark<'c>(module: &Module<'c>, basic_block: BasicBlock<'c>, way: usize, site: u32) {
    let (context, old) = (module.context(), basic_block.successors()[way]);
    // A phi on the old way would still name `block`. A check that is not marked just stays.
    if old.first_instruction().is_some_and(|it| it.is(Opcode::Phi)) {
        return;
    }
    let builder = Builder::at_end(module, basic_block.function().append_block());
    let site = context.int(32).constant(u64::from(site) | PROVABLE);
    builder.call_named(&Intrinsic::Panic.symbol(), context.void(), &[site]);
    builder.unreachable();
    redirect(basic_block, old, builder.block());
}

/// The site of a call to `aptus.panic`, and whether the proof rules it out.
pub(super) fn site_of(panic: Value) -> (u64, bool) {
    let site = (panic.operand(0).as_u64()).expect("panic sites are constants");
    (site & !PROVABLE, site & PROVABLE != 0)
}
