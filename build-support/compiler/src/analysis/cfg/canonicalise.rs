//! Puts every function in the form that [`Cfg`](super::Cfg) reads.
//!
//! Afterwards there is no `switch`, and every loop has one header, one latch and a preheader. Each value that leaves a
//! loop does so through a phi in an exit block (LCSSA), which is where the uniformity analysis sees that work-items
//! may have left at different iterations.
//!
//! ```text
//! switch i32 %x, label %other [i32 1, label %one]    =>    %is_one = icmp eq i32 %x, 1
//!                                                          br i1 %is_one, label %one, label %other
//! ```

use super::order;
use aptus_llvm::{BasicBlock, Function, LlvmError, Module};
use std::collections::HashMap;

pub(crate) fn canonicalise(module: &mut Module) -> Result<(), LlvmError> {
    // Where irreducible loops are nested, `fix-irreducible` leaves phis incomplete, so it is given code without phis.
    let reduce = match module.definitions().into_iter().all(is_reducible) {
        true => "",
        false => "reg2mem,fix-irreducible,mem2reg,instsimplify,",
    };
    let passes = format!("function(lower-switch,{reduce}loop-simplify,lcssa)");
    module.run_passes(&passes, None)
}

fn is_reducible<'c>(function: Function<'c>) -> bool {
    let blocks = function.blocks();
    let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
    let successors =
        |block: BasicBlock<'c>| block.successors().iter().map(|it| numbers[it]).collect();
    order::is_reducible(&Vec::from_iter(blocks.into_iter().map(successors)))
}
