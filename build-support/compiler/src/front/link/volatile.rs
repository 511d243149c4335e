//! Turns `read_volatile` of a large value into a volatile `memcpy`, as rustc does for `write_volatile`.
//!
//! rustc loads the value whole and stores it at once. The first pass would split that store into
//! one for each element, and a long array would then take minutes to compile.
//!
//! A small value is left alone, and so is one that is used in any other way.
//!
//! ```text
//! %v = load volatile [64 x i32], ptr %from    =>    call void @llvm.memcpy(ptr %to, ptr %from, i64 256, i1 true)
//! store [64 x i32] %v, ptr %to
//! ```

use aptus_llvm::{Builder, Module, Opcode};

/// A value of up to this many bytes is better off in registers.
const LARGEST_IN_REGISTERS: u64 = 128;

pub(super) fn copy_volatile_reads(module: &Module) {
    let mut loads = module.instructions();
    loads.retain(|it| it.is(Opcode::Load) && it.is_volatile());
    for load in loads {
        let bytes = module.size_of(load.ty());
        if let [store] = load.users()[..]
            && store.is(Opcode::Store)
            && load.next_instruction() == Some(store)
            && bytes > LARGEST_IN_REGISTERS
        {
            let (b, context) = (Builder::before(module, load), module.context());
            let align = load.alignment().min(store.alignment());
            let bytes = context.int(64).constant(bytes);
            b.memcpy(store.operand(1), load.operand(0), align, bytes);
            let copy = load.previous_instruction().expect("it has just been made");
            copy.set_operand(3, context.int(1).constant(true));
            store.erase();
            load.erase();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn only_a_large_read_becomes_a_copy() {
        let ir = "define void @f(ptr %to, ptr %from) {
              %large = load volatile [64 x i32], ptr %from
              store [64 x i32] %large, ptr %to
              %small = load volatile [4 x i32], ptr %from
              store [4 x i32] %small, ptr %to
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| copy_volatile_reads(ir)), @r"
        define void @f(ptr %to, ptr %from) {
          call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 4 %from, i64 256, i1 true)
          %small = load volatile [4 x i32], ptr %from, align 4
          store [4 x i32] %small, ptr %to, align 4
          ret void
        }
        ");
    }
}
