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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::after;

    fn escape(module: &mut Module) {
        escape_allocas(module, kernel_function(module));
    }

    #[test]
    fn a_driver_for_a_cpu_stores_the_address_of_each_array() {
        let ir = "define void @aptus.kernel() {
              %array = alloca [4 x i32]
              br label %body
            body:
              ret void
            }";
        insta::assert_snapshot!(after(ir, escape), @r"
        define void @aptus.kernel() {
          %1 = alloca [2 x i32], align 8
          %array = alloca [4 x i32], align 4
          %2 = call spir_func i1 @_Z20__spirv_SpecConstantjb(i32 2, i1 false)
          br i1 %2, label %3, label %body
        body:
          ret void
        3:
          %4 = addrspacecast ptr %array to ptr addrspace(4)
          %5 = ptrtoint ptr addrspace(4) %4 to i64
          store volatile i64 %5, ptr %1, align 8
          br label %body
        }
        ");
    }

    #[test]
    fn a_kernel_without_arrays_is_left_alone() {
        let ir = "define void @aptus.kernel() {
              br label %body
            body:
              ret void
            }";
        assert_eq!(after(ir, escape), after(ir, |_| ()));
    }
}
