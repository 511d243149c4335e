//! What a `getelementptr` adds to its pointer, in bytes.

use aptus_llvm::{Module, Opcode, TypeKind, Value};

/// A count and a size in bytes for each index, whose products add up to the offset. A field counts single bytes.
pub(crate) fn gep_steps<'c>(module: &Module<'c>, gep: Value<'c>) -> Vec<(Value<'c>, u64)> {
    // The first index steps over whole values, as if they were the elements of an array.
    let mut ty = gep.gep_type().array(0);
    let step = |index: Value<'c>| match ty.kind() {
        TypeKind::Array(element, _) | TypeKind::Vector(element, _) => {
            ty = element;
            (index, module.size_of(element))
        }
        _ => {
            let field = index.as_u64().expect("a constant picks a field");
            let offset = module.field_offset(ty, field as u32);
            ty = ty.fields()[field as usize];
            (module.context().int(64).constant(offset), 1)
        }
    };
    gep.operands().into_iter().skip(1).map(step).collect()
}

/// The pointer that `pointer` is a constant number of bytes from, and that number, which wraps as addresses do.
pub(crate) fn strip_constant_offsets<'c>(
    module: &Module<'c>,
    pointer: Value<'c>,
) -> (Value<'c>, u64) {
    if pointer.operation() != Some(Opcode::Gep) {
        return (pointer, 0);
    }
    let (base, mut offset) = strip_constant_offsets(module, pointer.operand(0));
    for (count, size) in gep_steps(module, pointer) {
        let Some(count) = count.as_i64() else {
            return (pointer, 0);
        };
        offset = offset.wrapping_add(size.wrapping_mul(count as u64));
    }
    (base, offset)
}

/// Whether `pointer` is `base` plus some offsets, and so may access the same memory.
pub(crate) fn is_derived<'c>(pointer: Value<'c>, base: Value<'c>) -> bool {
    let before = |it: &Value<'c>| it.is(Opcode::Gep).then(|| it.operand(0));
    std::iter::successors(Some(pointer), before).any(|it| it == base)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::testing::with_module;

    #[test]
    fn constant_offsets_are_stripped_as_far_as_a_variable_index() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %i) {
              %row = getelementptr i64, ptr %p, i64 %i
              %field = getelementptr { i8, [4 x i32] }, ptr %row, i64 1, i32 1, i64 2
              %before = getelementptr i16, ptr %field, i64 -1
              ret void
            }";
        with_module(ir, |module| {
            let geps = kernel_function(module).instructions();
            assert_eq!(
                strip_constant_offsets(module, geps[2]),
                (geps[0], 20 + 4 + 8 - 2)
            );
            assert_eq!(gep_steps(module, geps[0]), [(geps[0].operand(1), 8)]);
        });
    }
}
