//! Checks the values that an expansion computes, without running any code.

use super::bits::width;
use crate::testing::with_module;
use aptus_llvm::{Builder, Module, Opcode};

/// Runs `pass` on a kernel that stores the result of each instruction, and gives the bits of each store that is left.
///
/// The instructions have constant operands and give a `ty`. LLVM's builder folds their expansions as they are made.
pub(super) fn evaluate(
    pass: impl FnOnce(&mut Module),
    ty: &str,
    instructions: &[String],
) -> Vec<u64> {
    let mut body = String::new();
    for (index, instruction) in instructions.iter().enumerate() {
        body += &format!("%r{index} = {instruction}\n store {ty} %r{index}, ptr %out\n");
    }
    let ir = format!("define void @aptus.kernel(ptr %out) {{ {body} ret void }}");
    with_module(&ir, |module| {
        pass(module);
        let mut stores = module.instructions();
        stores.retain(|it| it.is(Opcode::Store));
        let bits = stores.into_iter().map(|store| {
            let int = module.context().int(width(store.operand(0).ty()));
            let bits = Builder::before(module, store).reinterpret(store.operand(0), int);
            bits.as_u64().expect("the result is folded")
        });
        bits.collect()
    })
}

/// Each float of a class or at a boundary that an expansion might get wrong.
pub(super) const FLOATS: [f64; 12] = [
    f64::NEG_INFINITY,
    -300.0,
    -1.5,
    -5e-324,
    -0.0,
    0.0,
    5e-324,
    1.5,
    127.9,
    256.0,
    f64::INFINITY,
    f64::NAN,
];

/// `x` as a literal that every release of LLVM reads.
pub(super) fn literal(x: f64) -> String {
    format!("0x{:016X}", x.to_bits())
}

/// Every ordered pair of `values`.
pub(super) fn pairs<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    let with = |&x| values.iter().map(move |&y| (x, y));
    values.iter().flat_map(with).collect()
}
