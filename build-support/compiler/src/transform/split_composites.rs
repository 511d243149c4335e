//! Splits the user's vectors, arrays and structs into scalars.
//!
//! A back end that vectorises across work-items, or translates one instruction at a time, then has only scalars to
//! deal with. LLVM's `scalarizer` does most of the work for vectors, and this file does what that leaves: aggregates,
//! volatile accesses, reductions, and casts between a vector and a scalar.
//!
//! A volatile access to a composite becomes a volatile access to each of its scalars. Rust does not promise that it is
//! one instruction. A `cmpxchg` still returns a pair, of which only the old value is used.
//!
//! ```text
//! %pair = load {i32, i32}, ptr %p            =>    %address = getelementptr i8, ptr %p, i64 4
//! %second = extractvalue %pair, 1                  %second = load i32, ptr %address
//! ```

use crate::error::Error;
use crate::transform::overflow::expand_overflow_checks;
use aptus_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value};
use std::collections::HashMap;

pub(crate) fn split_composites<'c>(
    module: &mut Module<'c>,
    function: Function<'c>,
) -> Result<(), Error> {
    expand_overflow_checks(module);
    let has = |wanted: fn(TypeKind) -> bool| {
        let is_composite = |value: Value| wanted(value.ty().kind());
        (function.instructions().into_iter())
            .any(|it| is_composite(it) || it.is(Opcode::Store) && is_composite(it.operand(0)))
    };
    if has(is_aggregate) {
        let known = HashMap::new();
        let mut fields = AggregateSplitter { module, known };
        while fields.split_all(function) {}
        // Each field that is used has a load of its own now, and a volatile load would never count as dead.
        for load in function.instructions() {
            if load.is(Opcode::Load) && is_aggregate(load.ty().kind()) {
                load.set_volatile(false);
            }
        }
        module.run_passes("function(adce)", None)?;
    }
    // The scalariser turns a cast that changes the number of lanes into casts to or from scalars.
    for _ in 0..2 {
        if !has(|kind| matches!(kind, TypeKind::Vector(..))) {
            break;
        }
        for instruction in function.instructions() {
            match instruction.opcode() {
                Some(Opcode::Load | Opcode::Store) => split_volatile_vector(module, instruction),
                Some(Opcode::BitCast) => split_bit_cast(module, instruction),
                _ => split_reduction(module, instruction),
            }
        }

        let passes = "function(scalarizer<load-store;variable-insert-extract>,instsimplify,adce)";
        module.run_passes(passes, None)?;
    }
    Ok(())
}

fn is_aggregate(kind: TypeKind) -> bool {
    matches!(kind, TypeKind::Struct | TypeKind::Array(..))
}

/// Gives `part`, which accesses the bytes from `offset` of what `whole` does, its alignment and volatility.
fn as_part_of<'c>(whole: Value<'c>, offset: u64, part: Value<'c>) -> Value<'c> {
    part.set_alignment(1 << (u64::from(whole.alignment()) | offset).trailing_zeros());
    part.set_volatile(whole.is_volatile());
    part
}

/// LLVM's scalariser leaves volatile loads and stores.
fn split_volatile_vector<'c>(module: &Module<'c>, access: Value<'c>) {
    let (vector, address) = match access.is(Opcode::Store) {
        true => (access.operand(0), access.operand(1)),
        false => (access, access.operand(0)),
    };
    let (TypeKind::Vector(element, count), true) = (vector.ty().kind(), access.is_volatile())
    else {
        return;
    };
    let b = Builder::before(module, access);
    let lanes = (0..count).map(|lane| (lane, u64::from(lane) * module.size_of(element)));
    if access.is(Opcode::Store) {
        for (lane, offset) in lanes {
            let store = b.store(b.extract_lane(vector, lane), b.offset(address, offset));
            as_part_of(access, offset, store);
        }
        return access.erase();
    }
    access.replace(lanes.fold(vector.ty().poison(), |vector, (lane, offset)| {
        let load = b.load(element, b.offset(address, offset));
        b.insert_lane(vector, as_part_of(access, offset, load), lane)
    }));
}

/// The pass for this, `expand-reductions`, cannot be run by name in LLVM 20.
fn split_reduction<'c>(module: &Module<'c>, call: Value<'c>) {
    let name = call.called_intrinsic().unwrap_or_default();
    let Some(operation) = name.strip_prefix("llvm.vector.reduce.") else {
        return;
    };
    let b = Builder::before(module, call);
    // A sum or product of floats has a starting value before its vector.
    let arguments = call.arguments().into_iter();
    let terms = arguments.flat_map(|argument| match argument.ty().kind() {
        TypeKind::Vector(_, lanes) => (0..lanes)
            .map(|lane| b.extract_lane(argument, lane))
            .collect(),
        _ => vec![argument],
    });
    let combine = |left, right| {
        let intrinsic =
            |name: &str| b.intrinsic(&format!("llvm.{name}"), &[call.ty()], &[left, right]);
        match operation {
            "add" => b.add(left, right),
            "mul" => b.mul(left, right),
            "and" => b.and(left, right),
            "or" => b.or(left, right),
            "xor" => b.xor(left, right),
            "fadd" => b.binary(Opcode::FAdd, left, right),
            "fmul" => b.binary(Opcode::FMul, left, right),
            "fmax" => intrinsic("maxnum"),
            "fmin" => intrinsic("minnum"),
            other => intrinsic(other.trim_start_matches('f')),
        }
    };
    call.replace(terms.reduce(combine).expect("a vector has a lane"));
}

/// Follows each `extractvalue` back to the instruction that made the field.
struct AggregateSplitter<'m, 'c> {
    module: &'m Module<'c>,
    known: HashMap<(Value<'c>, u32), Value<'c>>,
}

impl<'c> AggregateSplitter<'_, 'c> {
    /// Returns whether anything changed. The composites are left for dead-code elimination.
    fn split_all(&mut self, function: Function<'c>) -> bool {
        let mut changed = false;
        for instruction in function.instructions() {
            match instruction.opcode() {
                Some(Opcode::ExtractValue) if instruction.is_used() => {
                    let mut path = instruction.indices().into_iter();
                    let field = path.try_fold(instruction.operand(0), |whole, index| {
                        self.field(whole, index)
                    });
                    if let Some(field) = field.filter(|&field| field != instruction) {
                        instruction.replace_uses(field);
                        changed = true;
                    }
                }
                Some(Opcode::Store) => changed |= self.split_store(instruction),
                _ => {}
            }
        }
        changed
    }

    fn split_store(&mut self, store: Value<'c>) -> bool {
        let (whole, b) = (store.operand(0), Builder::before(self.module, store));
        let count = match whole.ty().kind() {
            TypeKind::Array(_, count) => count as u32,
            TypeKind::Struct => whole.ty().fields().len() as u32,
            _ => return false,
        };
        for index in 0..count {
            let (_, offset) = self.layout(whole.ty(), index);
            let address = b.offset(store.operand(1), offset);
            let part = b.store(b.extract_value(whole, index), address);
            as_part_of(store, offset, part);
        }
        store.erase();
        true
    }

    fn layout(&self, whole: Type<'c>, index: u32) -> (Type<'c>, u64) {
        match whole.kind() {
            TypeKind::Array(element, _) => {
                (element, self.module.size_of(element) * u64::from(index))
            }
            _ => (
                whole.fields()[index as usize],
                self.module.field_offset(whole, index),
            ),
        }
    }

    fn field(&mut self, whole: Value<'c>, index: u32) -> Option<Value<'c>> {
        if let Some(&known) = self.known.get(&(whole, index)) {
            return Some(known);
        }
        let Some(opcode) = whole.opcode() else {
            return whole.element(index);
        };
        let (ty, offset) = self.layout(whole.ty(), index);
        let b = Builder::before(self.module, whole);
        let part = |position| b.extract_value(whole.operand(position), index);
        let field = match opcode {
            Opcode::InsertValue => match whole.indices()[..] {
                [only] if only == index => return Some(whole.operand(1)),
                [first, ..] if first != index => part(0),
                _ => return None,
            },
            Opcode::Select => b.select(whole.operand(0), part(1), part(2)),
            Opcode::Freeze => b.freeze(part(0)),
            Opcode::Load => {
                let field = b.load(ty, b.offset(whole.operand(0), offset));
                as_part_of(whole, offset, field)
            }
            Opcode::Phi => {
                let phi = b.phi(ty);
                let mut extracted = HashMap::new();
                for (value, from) in whole.incoming() {
                    b.move_before(from.last_instruction());
                    let extract = || b.extract_value(value, index);
                    phi.add_incoming(*extracted.entry(from).or_insert_with(extract), from);
                }
                phi
            }
            // Whether a strong exchange succeeded follows from the old value, so that is the only result left.
            Opcode::CmpXchg => {
                whole.make_strong();
                b.move_before(whole.next_instruction()?);
                let old = b.extract_value(whole, 0);
                self.known.insert((whole, 0), old);
                self.known
                    .insert((whole, 1), b.icmp(IntPredicate::Eq, old, whole.operand(1)));
                return self.field(whole, index);
            }
            _ => return None,
        };
        // A field that is itself an `extractvalue` may be replaced, and is then no answer to keep.
        if !field.is(Opcode::ExtractValue) {
            self.known.insert((whole, index), field);
        }
        Some(field)
    }
}

/// LLVM's scalariser leaves casts between a vector and a scalar.
fn split_bit_cast<'c>(module: &Module<'c>, cast: Value<'c>) {
    let b = Builder::before(module, cast);
    let (context, source) = (module.context(), cast.operand(0));
    let (element, count, to_scalar) = match (source.ty().kind(), cast.ty().kind()) {
        (TypeKind::Vector(..), TypeKind::Vector(..)) => return,
        (TypeKind::Vector(element, count), _) => (element, count, true),
        (_, TypeKind::Vector(element, count)) => (element, count, false),
        _ => return,
    };
    let Some(bits) = element.bits() else {
        return;
    };
    let (piece, whole) = (context.int(bits), context.int(bits * count));
    let places = (0..count).map(|index| (index, whole.constant(index * bits)));
    let result = if to_scalar {
        let joined = places.fold(whole.zero(), |joined, (index, shift)| {
            let part = b.reinterpret(b.freeze(b.extract_lane(source, index)), piece);
            b.or(joined, b.binary(Opcode::Shl, b.resize(part, whole), shift))
        });
        b.reinterpret(joined, cast.ty())
    } else {
        let joined = b.reinterpret(source, whole);
        places.fold(cast.ty().poison(), |vector, (index, shift)| {
            let part = b.resize(b.lshr(joined, shift), piece);
            b.insert_lane(vector, b.reinterpret(part, element), index)
        })
    };
    cast.replace(result);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    use crate::ir::kernel_function;

    fn split(ir: &str) -> String {
        after(ir, |ir| split_composites(ir, kernel_function(ir)).unwrap())
    }

    #[test]
    fn only_the_field_that_is_used_is_loaded() {
        let ir = "define i32 @aptus.kernel(ptr %p) {
              %pair = load volatile {i32, i32}, ptr %p, align 8
              %second = extractvalue {i32, i32} %pair, 1
              ret i32 %second
            }";
        insta::assert_snapshot!(split(ir), @r"
        define i32 @aptus.kernel(ptr %p) {
          %1 = getelementptr i8, ptr %p, i64 4
          %2 = load volatile i32, ptr %1, align 4
          ret i32 %2
        }
        ");
    }

    #[test]
    fn a_cast_and_a_reduction_of_a_vector_become_scalar_arithmetic() {
        let ir = "define i32 @aptus.kernel(i64 %bits) {
              %halves = bitcast i64 %bits to <2 x i32>
              %sum = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %halves)
              ret i32 %sum
            }";
        insta::assert_snapshot!(split(ir), @r"
        define i32 @aptus.kernel(i64 %bits) {
          %1 = trunc i64 %bits to i32
          %2 = lshr i64 %bits, 32
          %3 = trunc i64 %2 to i32
          %4 = add i32 %1, %3
          ret i32 %4
        }
        ");
    }
}
