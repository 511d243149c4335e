//! Takes the bytes of large constants out of the module, and leaves declarations.
//!
//! Otherwise each kernel that reads a [table](crate::ir::table) would copy, hash and parse it at every stage, and each
//! piece of its code would hold a copy. No load from a table folds afterwards, so the pass comes after inlining, which
//! folds those at constant places. A constant that holds addresses stays as it is.
//!
//! ```text
//! @SINES = private constant [8192 x i8] c"..."    =>    @aptus_table_5f3a... = external constant [8192 x i8]
//! ```

use crate::ir::table::Table;
use aptus_llvm::{Module, TypeKind, Value};
use aptus_system::Digest;
use std::collections::HashMap;

/// A constant of up to this many bytes stays, since the optimiser and the back ends can make use of its content.
const LARGEST_ATTACHED: u64 = 4096;

pub(crate) fn detach_tables(module: &Module) -> Vec<Table> {
    let (mut tables, mut copies) = (Vec::new(), HashMap::new());
    for global in module.globals() {
        let Some(content) = global.initializer().filter(|_| global.is_read_only()) else {
            continue;
        };
        let size = module.size_of(content.ty());
        // Zeros take no room in bitcode or in PTX.
        if size <= LARGEST_ATTACHED || content.is_zero() || global.is_thread_local() {
            continue;
        }
        let mut bytes = vec![0; size as usize];
        if lay_out(module, content, &mut bytes).is_none() {
            continue;
        }
        let align = global.value().alignment().max(1);
        let digest = (Digest::of_bytes(&bytes), align);
        // Two statics have different addresses, even if they are equal.
        let copy: &mut u32 = copies.entry(digest).or_default();
        *copy += 1;
        let name = Table::name_for(Digest::of(&(digest, *copy)));
        global.remove_initializer();
        global.value().set_name(&name);
        tables.push(Table { name, align, bytes });
    }
    tables
}

/// Writes a constant over the zeros at the start of `bytes`, if it is made of bytes as rustc's constants are.
fn lay_out<'c>(module: &Module<'c>, constant: Value<'c>, bytes: &mut [u8]) -> Option<()> {
    let ty = constant.ty();
    if ty.kind() == TypeKind::Struct {
        for field in 0..ty.fields().len() as u32 {
            let start = module.field_offset(ty, field) as usize;
            lay_out(module, constant.element(field)?, &mut bytes[start..])?;
        }
    } else if !constant.is_undefined() && !constant.is_zero() {
        let own = constant.as_bytes()?;
        bytes[..own.len()].copy_from_slice(&own);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::with_module;

    #[test]
    fn only_large_constants_without_addresses_are_detached_and_each_keeps_its_own_address() {
        let large = r#"<{ [2 x i8], [4096 x i8], [1 x i8] }> <{ [2 x i8] c"ab", [4096 x i8] undef, [1 x i8] c"c" }>"#;
        let ir = format!(
            r#"@small = private constant [2 x i8] c"ab"
            @large = private constant {large}, align 4
            @twin = private constant {large}, align 4
            @linked = private constant <{{ ptr, [4096 x i8] }}> <{{ ptr @large, [4096 x i8] undef }}>"#
        );
        with_module(&ir, |module| {
            let tables = detach_tables(module);
            let (mut declared, [large, twin]) = (module.globals(), &tables[..]) else {
                panic!("there are {} tables", tables.len());
            };
            declared.retain(|global| global.initializer().is_none());
            let declared = Vec::from_iter(declared.iter().map(|global| global.value().name()));
            assert_eq!(declared, [&*large.name, &*twin.name]);
            assert_eq!(large.bytes, [&b"ab"[..], &[0; 4096], b"c"].concat());
            assert_eq!(large.align, 4);
        });
    }
}
