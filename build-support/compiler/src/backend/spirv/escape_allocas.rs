//! The pass `escape-allocas`: lets the address of each private array escape, if the driver is for a CPU.
//!
//! Intel's CPU driver would interleave the arrays of its work-items, which it gets wrong where one is cleared, or a
//! pointer into one is selected. PoCL would give all work-items the same array if it were used only between one barrier
//! and the next, even in a loop. Neither does so once the address has been stored.
//!
//! It needs the output of `lower-to-spir`, whose entry block holds all allocas and ends in a jump. Drivers for GPUs leave
//! [`Switch::CpuDriver`] off, and drop the stores.
//!
//! ```text
//! %array = alloca [4 x i32]    =>    %array = alloca [4 x i32]
//! br label %body                     if CpuDriver { store volatile (address of %array), ptr %sink }
//!                                    br label %body
//! ```

use super::builtins::switch;
use super::lower_to_spir::{AddressSpace, private_array};
use aptus_core::opencl::Switch;
use aptus_llvm::{Builder, Function, Module, Opcode, Terminator};

pub(super) fn escape_allocas<'c>(module: &Module<'c>, function: Function<'c>) {
    let (context, entry) = (module.context(), function.entry_block());
    let Terminator::Jump(body) = entry.terminator() else {
        unreachable!("`lower-to-spir` ends the entry block with a jump");
    };
    let mut arrays = entry.instructions();
    arrays.retain(|it| it.is(Opcode::Alloca));
    if arrays.is_empty() {
        return;
    }
    entry.last_instruction().erase();
    let b = Builder::at_end(module, entry);
    let (escape, sink) = (b.new_block(), private_array(module, entry, 8, 8));
    b.branch(switch(&b, Switch::CpuDriver), escape, body);
    b.move_to_end(escape);
    for array in arrays {
        let address = b.reinterpret(AddressSpace::Generic.cast(&b, array), context.int(64));
        b.store(address, sink).set_volatile(true);
    }
    b.jump(body);
}
