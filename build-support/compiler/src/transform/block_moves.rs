//! Turns `memcpy`, `memmove` and `memset` into loads and stores, which need no C library.

use crate::error::Error;
use aptus_llvm::{
    Attribute, Builder, Function, IntPredicate, Linkage, Module, Opcode, Slot, Type, Value,
};

/// Longer moves become loops.
const MOST_UNROLLED: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    Copy,
    Overlapping,
    Fill,
}

/// Moves memory in units of its alignment, which are most likely the size of its elements.
pub(crate) fn expand_block_moves<'c>(module: &mut Module<'c>) -> Result<(), Error> {
    let mut made_loop = false;
    for function in module.functions() {
        let kind = match function.intrinsic_name().as_deref() {
            Some("llvm.memcpy" | "llvm.memcpy.inline") => Move::Copy,
            Some("llvm.memmove") => Move::Overlapping,
            Some("llvm.memset" | "llvm.memset.inline") => Move::Fill,
            _ => continue,
        };
        for call in function.calls() {
            made_loop |= expand(module, call, kind);
            call.erase();
        }
    }
    if made_loop {
        module.run_passes("always-inline", None)?;
    }
    Ok(())
}

/// Returns whether it called a loop.
fn expand<'c>(module: &Module<'c>, call: Value<'c>, kind: Move) -> bool {
    let builder = Builder::before(module, call);
    let size = module.context().int(64);
    let (to, mut from) = (call.operand(0), call.operand(1));
    let bytes = builder.resize(call.operand(2), size);
    let pointers = if kind == Move::Fill { 1 } else { 2 };
    let unit = (0..pointers)
        .map(|index| call.argument_alignment(index))
        .fold(1 << known_zeros(bytes).min(3), u64::min);
    let ty = module.context().int(8 * unit as u32);
    if kind == Move::Fill {
        from = builder.mul(builder.resize(from, ty), ty.constant(u64::MAX / 0xff));
    }
    let units = Units {
        kind,
        ty,
        is_volatile: !call.operand(3).is_zero(),
    };
    let count = builder.binary(Opcode::LShr, bytes, size.constant(unit.ilog2()));
    let Some(count @ ..=MOST_UNROLLED) = count.as_u64() else {
        builder.call(define_loop(module, units, from.ty()), &[to, from, count]);
        return true;
    };
    let indices = (0..count).map(|index| size.constant(index));
    let values: Vec<_> = indices
        .clone()
        .map(|index| units.read(&builder, from, index))
        .collect();
    for (index, value) in indices.zip(values) {
        units.write(&builder, to, index, value);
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
    fn read(self, builder: &Builder<'_, 'c>, from: Value<'c>, index: Value<'c>) -> Value<'c> {
        if self.kind == Move::Fill {
            return from;
        }
        let load = builder.load(self.ty, builder.gep(self.ty, from, &[index]));
        load.set_volatile(self.is_volatile);
        load
    }

    fn write(self, builder: &Builder<'_, 'c>, to: Value<'c>, index: Value<'c>, value: Value<'c>) {
        let store = builder.store(value, builder.gep(self.ty, to, &[index]));
        store.set_volatile(self.is_volatile);
    }
}

/// `fn(to, from, count)`. The C API cannot split a block, and the inliner can.
fn define_loop<'c>(module: &Module<'c>, units: Units<'c>, source: Type<'c>) -> Function<'c> {
    let Units {
        kind,
        ty,
        is_volatile,
    } = units;
    let name = format!("aptus.move.{kind:?}.{ty:?}.{is_volatile}");
    if let Some(defined) = module.function(&name) {
        return defined;
    }
    let context = module.context();
    let size = context.int(64);
    let function = module.add_function(
        &name,
        context.void().function(&[context.pointer(), source, size]),
    );
    function.set_linkage(Linkage::Internal);
    function.add_attribute(Slot::Function, Attribute::Flag("alwaysinline"));
    let params = function.params();
    let (to, from, count) = (params[0], params[1], params[2]);
    let [entry, body, done] = [(); 3].map(|()| function.append_block());
    let builder = Builder::at_end(module, entry);
    builder.branch(
        builder.icmp(IntPredicate::Eq, count, size.zero()),
        done,
        body,
    );

    builder.move_to_end(body);
    let step = builder.phi(size);
    let next = builder.add(step, size.constant(1));
    let index = match kind {
        Move::Overlapping => {
            let backwards = builder.icmp(IntPredicate::Ugt, to, from);
            builder.select(backwards, builder.sub(count, next), step)
        }
        _ => step,
    };
    units.write(&builder, to, index, units.read(&builder, from, index));
    step.add_incoming(size.zero(), entry);
    step.add_incoming(next, body);
    builder.branch(builder.icmp(IntPredicate::Eq, next, count), done, body);

    builder.move_to_end(done);
    builder.ret(None);
    function
}
