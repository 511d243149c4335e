//! Adds to an `f32` in global memory without flushing subnormal values.
//!
//! There the GPU's atomic addition takes a subnormal operand for zero, and flushes a subnormal sum.
//! It does neither in shared memory, nor for `f64`. The addend alone tells whether that can matter,
//! so usual values keep the one instruction, and a constant addend needs no test at all.
//!
//! ```text
//!                           if |x| >= 2^-101 { atomicrmw fadd p, x }
//! atomic_add(p, x)    =>    else if x == 0   { cmpxchg p, -0.0, x }
//!                           else             { a compare-and-swap loop }
//! ```

use aptus_llvm::{AtomicOp, Builder, FloatPredicate, IntPredicate, Opcode, Ordering, Value};

/// 2^-101. Floats next to an addend of this size are at least 2^-125 away, so any subnormal is
/// rounded off in its sum. A sum that cancels is a multiple of 2^-125, and so zero or normal.
const LEAST_SAFE_ADDEND: f64 = 1.0 / (1u128 << 101) as f64;

/// The branch weights of a test that almost always passes.
const LIKELY: [u64; 2] = [2000, 1];

/// Returns the old value, and leaves the builder in a new block.
pub(super) fn add_without_flushing<'c>(
    builder: &Builder<'_, 'c>,
    pointer: Value<'c>,
    addend: Value<'c>,
) -> Value<'c> {
    let (context, float) = (builder.context(), addend.ty());
    let [usual, small, zero, tiny, done] = [(); 5].map(|()| builder.new_block());
    let size = builder.intrinsic("llvm.fabs", &[float], &[addend]);
    let is_usual = builder.fcmp(FloatPredicate::Uge, size, float.real(LEAST_SAFE_ADDEND));
    (builder.branch(is_usual, usual, small)).set_branch_weights(context, &LIKELY);

    builder.move_to_end(done);
    let old = builder.phi(float);
    let finish_with = |value| {
        old.add_incoming(builder.reinterpret(value, float), builder.block());
        builder.jump(done);
    };

    builder.move_to_end(usual);
    finish_with(builder.atomic(AtomicOp::FAdd, pointer, addend, Ordering::Relaxed));

    builder.move_to_end(small);
    let is_zero = builder.fcmp(FloatPredicate::Oeq, addend, float.zero());
    builder.branch(is_zero, zero, tiny);

    // Zeros are common. They change only -0.0, which takes their sign, so one swap serves and no thread waits for it.
    builder.move_to_end(zero);
    let bits = |value| builder.reinterpret(value, context.int(32));
    let [seen, _] = builder.compare_and_swap(pointer, bits(float.real(-0.0)), bits(addend));
    finish_with(seen);

    builder.move_to_end(tiny);
    finish_with(add_in_loop(builder, pointer, addend));

    builder.move_to_end(done);
    old
}

/// The usual compare-and-swap loop. It returns the bits of the old value.
fn add_in_loop<'c>(builder: &Builder<'_, 'c>, pointer: Value<'c>, addend: Value<'c>) -> Value<'c> {
    let (word, before) = (builder.context().int(32), builder.block());
    let [attempt, swap, after] = [(); 3].map(|()| builder.new_block());
    let first = builder.load(word, pointer);
    first.set_ordering(Ordering::Relaxed);
    builder.jump(attempt);

    builder.move_to_end(attempt);
    let old = builder.phi(word);
    old.add_incoming(first, before);
    let sum = builder.binary(Opcode::FAdd, builder.reinterpret(old, addend.ty()), addend);
    let sum = builder.reinterpret(sum, word);
    // So small an addend mostly leaves the sum as it is, and then need not contend.
    builder.branch(builder.icmp(IntPredicate::Eq, sum, old), after, swap);

    builder.move_to_end(swap);
    let [seen, stored] = builder.compare_and_swap(pointer, old, sum);
    old.add_incoming(seen, swap);
    builder.branch(stored, after, attempt);

    builder.move_to_end(after);
    old
}

#[cfg(test)]
mod tests {
    use super::super::testing::{group_kernel, ptx};
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::{after, with_module};
    use aptus_core::abi::ParamKind;

    #[test]
    fn zero_and_tiny_addends_take_a_compare_and_swap() {
        let ir = "define float @aptus.kernel(ptr %p, float %x) { unreachable }";
        let lowered = after(ir, |module| {
            let kernel = kernel_function(module);
            kernel.instructions()[0].erase();
            let builder = Builder::at_end(module, kernel.entry_block());
            let old = add_without_flushing(&builder, kernel.params()[0], kernel.params()[1]);
            builder.ret(Some(old));
        });
        // Releases of LLVM spell this constant differently.
        let least = with_module("", |module| {
            format!("{:?}", module.context().f32().real(LEAST_SAFE_ADDEND))
        });
        let lowered = lowered.replace(least.trim_start_matches("float "), "2^-101");
        insta::assert_snapshot!(lowered.replace("0.000000e+00", "0.0"), @r"
        define float @aptus.kernel(ptr %p, float %x) {
          %1 = call float @llvm.fabs.f32(float %x)
          %2 = fcmp uge float %1, 2^-101
          br i1 %2, label %3, label %5, !prof !0
        3:
          %4 = atomicrmw fadd ptr %p, float %x monotonic, align 4
          br label %15
        5:
          %6 = fcmp oeq float %x, 0.0
          br i1 %6, label %7, label %13
        7:
          %8 = bitcast float %x to i32
          %9 = cmpxchg ptr %p, i32 -2147483648, i32 %8 monotonic monotonic, align 4
          %10 = extractvalue { i32, i1 } %9, 0
          %11 = extractvalue { i32, i1 } %9, 1
          %12 = bitcast i32 %10 to float
          br label %15
        13:
          %14 = load atomic i32, ptr %p monotonic, align 4
          br label %17
        15:
          %16 = phi float [ %4, %3 ], [ %12, %7 ], [ %28, %27 ]
          ret float %16
        17:
          %18 = phi i32 [ %14, %13 ], [ %25, %23 ]
          %19 = bitcast i32 %18 to float
          %20 = fadd float %19, %x
          %21 = bitcast float %20 to i32
          %22 = icmp eq i32 %21, %18
          br i1 %22, label %27, label %23
        23:
          %24 = cmpxchg ptr %p, i32 %18, i32 %21 monotonic monotonic, align 4
          %25 = extractvalue { i32, i1 } %24, 0
          %26 = extractvalue { i32, i1 } %24, 1
          br i1 %26, label %27, label %17
        27:
          %28 = bitcast i32 %18 to float
          br label %15
        }
        ");
    }

    #[test]
    fn only_an_unknown_addend_in_global_memory_is_tested() {
        let swaps = |kind, addend: &str| {
            let ir = format!(
                "define void @aptus.kernel(ptr %p, i64 %len) {{
                  %x = load float, ptr %p
                  call float @aptus.atomic_add.f32(ptr %p, float {addend})
                  ret void
                }}"
            );
            let ptx = ptx(&ir, &group_kernel(&[kind], None), 80).unwrap();
            assert!(ptx.contains(".add.f32"), "{ptx}");
            ptx.matches(".cas.b32").count()
        };
        assert_eq!(swaps(ParamKind::Atomics, "%x"), 2);
        assert_eq!(swaps(ParamKind::Atomics, "1.0"), 0);
        assert_eq!(swaps(ParamKind::Local, "%x"), 0);
    }
}
