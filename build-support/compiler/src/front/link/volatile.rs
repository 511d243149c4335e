//! Turns `read_volatile` of a large value into a volatile `memcpy`, as rustc does for `write_volatile`.
//!
//! rustc loads the value whole and stores it at once. The first pass would split that store into
//! one for each element, and a long array would then take minutes to compile.

use aptus_llvm::{Builder, Function, Module, Opcode};

/// A value of up to this many bytes is better off in registers.
const LARGEST_IN_REGISTERS: u64 = 128;

pub(super) fn copy_large_reads<'c>(module: &Module<'c>, function: Function<'c>) {
    let mut loads = function.instructions();
    loads.retain(|it| it.is(Opcode::Load) && it.is_volatile());
    for load in loads {
        let bytes = module.size_of(load.ty());
        if let [store] = load.users()[..]
            && store.is(Opcode::Store)
            && load.next_instruction() == Some(store)
            && bytes > LARGEST_IN_REGISTERS
        {
            let (b, context) = (Builder::before(module, load), module.context());
            let (align, bytes) = (
                load.alignment().min(store.alignment()),
                context.int(64).constant(bytes),
            );
            b.memcpy(store.operand(1), load.operand(0), align, bytes);
            let copy = load.previous_instruction().expect("it has just been made");
            copy.set_operand(3, context.int(1).constant(true));
            store.erase();
            load.erase();
        }
    }
}
