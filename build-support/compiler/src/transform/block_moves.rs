//! Turns `memcpy`, `memmove` and `memset` into loads and stores, for a device that has no C library, or so
//! that they can be vectorised.
//!
//! Memory is moved in units of its alignment, up to 8 bytes, since that is most likely the size of its elements. A short
//! move of a constant length is unrolled, with all loads before the first store. Any other becomes a loop, which
//! runs backwards if a `memmove` needs that. A volatile move stays volatile.
//!
//! ```text
//! call void @llvm.memcpy(ptr align 4 %to, ptr align 4 %from, i64 8, i1 false)
//!   =>    two loads of i32 from %from, and two stores to %to
//! ```

use crate::error::Error;
use aptus_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, Value};

/// Longer moves become loops.
const MOST_UNROLLED: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    Copy,
    Overlapping,
    Fill,
}

impl Move {
    fn of(function: Function) -> Option<Self> {
        match function.intrinsic_name()?.as_str() {
            "llvm.memcpy" | "llvm.memcpy.inline" => Some(Self::Copy),
            "llvm.memmove" => Some(Self::Overlapping),
            "llvm.memset" | "llvm.memset.inline" => Some(Self::Fill),
            _ => None,
        }
    }
}

pub(crate) fn has_block_moves(module: &Module) -> bool {
    (module.functions().into_iter()).any(|it| Move::of(it).is_some() && it.value().is_used())
}

/// What becomes of a move that is too long to unroll.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LongMoves {
    Loops,
    /// It stays, for the C library to do. One that is volatile or may touch a variable still becomes a loop.
    Calls,
}

pub(crate) fn expand_block_moves<'c>(
    module: &mut Module<'c>,
    long_moves: LongMoves,
) -> Result<(), Error> {
    let has_variables = long_moves == LongMoves::Calls
        && module.instructions().iter().any(|it| it.is(Opcode::Alloca));
    let may_be_variable = |pointer: &Value| {
        let bases = std::iter::successors(Some(*pointer), |it| {
            it.is(Opcode::Gep).then(|| it.operand(0))
        });
        has_variables
            && pointer.ty().is_pointer()
            && bases.last().is_some_and(|it| it.opcode().is_some())
    };
    let mut made_loop = false;
    for function in module.functions() {
        let Some(kind) = Move::of(function) else {
            continue;
        };
        for call in function.calls() {
            let is_long = call
                .operand(2)
                .as_u64()
                .is_none_or(|bytes| bytes > 8 * MOST_UNROLLED);
            let is_plain =
                call.operand(3).is_zero() && !call.arguments().iter().any(may_be_variable);
            if !(long_moves == LongMoves::Calls && is_long && is_plain) {
                made_loop |= expand(module, call, kind);
                call.erase();
            }
        }
    }
    if made_loop {
        module.run_passes("always-inline", None)?;
    }
    Ok(())
}

/// Returns whether it called a loop.
fn expand<'c>(module: &Module<'c>, call: Value<'c>, kind: Move) -> bool {
    let b = Builder::before(module, call);
    let size = module.context().int(64);
    let (to, mut from) = (call.operand(0), call.operand(1));
    let bytes = b.resize(call.operand(2), size);
    let pointers = if kind == Move::Fill { 1 } else { 2 };
    let unit = (0..pointers)
        .map(|index| call.argument_alignment(index))
        .fold(1 << known_zeros(bytes).min(3), u64::min);
    let ty = module.context().int(8 * unit as u32);
    if kind == Move::Fill {
        from = b.mul(b.resize(from, ty), ty.constant(u64::MAX / 0xff));
    }
    let units = Units {
        kind,
        ty,
        is_volatile: !call.operand(3).is_zero(),
    };
    let count = b.lshr(bytes, size.constant(unit.ilog2()));
    let Some(count @ ..=MOST_UNROLLED) = count.as_u64() else {
        b.call(define_loop(module, units, from.ty()), &[to, from, count]);
        return true;
    };
    let indices = (0..count).map(|index| size.constant(index));
    let values = Vec::from_iter(indices.clone().map(|index| units.read(&b, from, index)));
    for (index, value) in indices.zip(values) {
        units.write(&b, to, index, value);
    }
    false
}

/// How many low bits of an integer are plainly zero.
fn known_zeros(value: Value) -> u32 {
    if let Some(constant) = value.as_u64() {
        return constant.trailing_zeros();
    }
    match value.opcode() {
        Some(Opcode::Shl) => value.operand(1).as_u64().unwrap_or(0) as u32,
        Some(Opcode::Mul | Opcode::And) => value.operand(1).as_u64().map_or(0, u64::trailing_zeros),
        _ => 0,
    }
}

/// How a move reads and writes each unit of its memory.
#[derive(Clone, Copy)]
struct Units<'c> {
    kind: Move,
    ty: Type<'c>,
    is_volatile: bool,
}

impl<'c> Units<'c> {
    fn read(self, b: &Builder<'_, 'c>, from: Value<'c>, index: Value<'c>) -> Value<'c> {
        if self.kind == Move::Fill {
            return from;
        }
        let load = b.load(self.ty, b.gep(self.ty, from, &[index]));
        load.set_volatile(self.is_volatile);
        load
    }

    fn write(self, b: &Builder<'_, 'c>, to: Value<'c>, index: Value<'c>, value: Value<'c>) {
        let store = b.store(value, b.gep(self.ty, to, &[index]));
        store.set_volatile(self.is_volatile);
    }
}

/// Defines `fn(to, from, count)`. The loop is a function because LLVM's C API cannot split a block, and the inliner can.
fn define_loop<'c>(module: &Module<'c>, units: Units<'c>, source: Type<'c>) -> Function<'c> {
    let name = format!(
        "aptus.move.{:?}.{:?}.{}",
        units.kind, units.ty, units.is_volatile
    );
    if let Some(defined) = module.function(&name) {
        return defined;
    }
    let context = module.context();
    let size = context.int(64);
    let signature = context.void().function(&[context.pointer(), source, size]);
    let function = module.add_function(&name, signature);
    function.inline_always();
    let params = function.params();
    let (to, from, count) = (params[0], params[1], params[2]);
    let [entry, body, done] = [(); 3].map(|()| function.append_block());
    let b = Builder::at_end(module, entry);
    b.branch(b.icmp(IntPredicate::Eq, count, size.zero()), done, body);

    b.move_to_end(body);
    let step = b.phi(size);
    let next = b.add(step, size.constant(1));
    let index = match units.kind {
        Move::Overlapping => {
            let backwards = b.icmp(IntPredicate::Ugt, to, from);
            b.select(backwards, b.sub(count, next), step)
        }
        _ => step,
    };
    units.write(&b, to, index, units.read(&b, from, index));
    step.add_incoming(size.zero(), entry);
    step.add_incoming(next, body);
    b.branch(b.icmp(IntPredicate::Eq, next, count), done, body);

    b.move_to_end(done);
    b.ret(None);
    function
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn a_short_copy_is_unrolled_in_units_of_its_alignment() {
        let ir = "define void @aptus.kernel(ptr %to, ptr %from) {
              call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 8 %from, i64 8, i1 false)
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| expand_block_moves(ir, LongMoves::Loops).unwrap()), @r"
        define void @aptus.kernel(ptr %to, ptr %from) {
          %1 = getelementptr i32, ptr %from, i64 0
          %2 = load i32, ptr %1, align 4
          %3 = getelementptr i32, ptr %from, i64 1
          %4 = load i32, ptr %3, align 4
          %5 = getelementptr i32, ptr %to, i64 0
          store i32 %2, ptr %5, align 4
          %6 = getelementptr i32, ptr %to, i64 1
          store i32 %4, ptr %6, align 4
          ret void
        }
        ");
    }

    #[test]
    fn only_a_long_plain_move_between_buffers_is_left_to_the_library() {
        let stays = |arguments: &str| {
            let ir = format!(
                "define void @aptus.kernel(ptr %to, ptr %from, i64 %len) {{
                  %array = alloca [500 x i8]
                  %variable = getelementptr i8, ptr %array, i64 1
                  call void @llvm.memcpy.p0.p0.i64({arguments})
                  ret void
                }}"
            );
            after(&ir, |ir| expand_block_moves(ir, LongMoves::Calls).unwrap()).contains("memcpy")
        };
        assert!(stays("ptr %to, ptr %from, i64 %len, i1 false"));
        assert!(stays("ptr %to, ptr %from, i64 400, i1 false"));
        assert!(!stays("ptr %to, ptr %from, i64 8, i1 false"));
        assert!(!stays("ptr %to, ptr %from, i64 400, i1 true"));
        assert!(!stays("ptr %to, ptr %variable, i64 400, i1 false"));
    }

    #[test]
    fn an_overlapping_move_of_any_length_is_a_loop_in_either_direction() {
        let ir = "define void @aptus.kernel(ptr %to, ptr %from, i64 %len) {
              call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %len, i1 false)
              ret void
            }";
        insta::assert_snapshot!(after(ir, |ir| expand_block_moves(ir, LongMoves::Loops).unwrap()), @r"
        define void @aptus.kernel(ptr %to, ptr %from, i64 %len) {
          %1 = lshr i64 %len, 0
          %2 = icmp eq i64 %1, 0
          br i1 %2, label %aptus.move.Overlapping.i8.false.exit, label %3
        3:
          %4 = phi i64 [ 0, %0 ], [ %5, %3 ]
          %5 = add i64 %4, 1
          %6 = icmp ugt ptr %to, %from
          %7 = sub i64 %1, %5
          %8 = select i1 %6, i64 %7, i64 %4
          %9 = getelementptr i8, ptr %from, i64 %8
          %10 = load i8, ptr %9, align 1
          %11 = getelementptr i8, ptr %to, i64 %8
          store i8 %10, ptr %11, align 1
          %12 = icmp eq i64 %5, %1
          br i1 %12, label %aptus.move.Overlapping.i8.false.exit, label %3
        aptus.move.Overlapping.i8.false.exit:
          ret void
        }
        ");
    }
}
