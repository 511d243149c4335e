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
