//! Hides the contents of mutable statics, apart from those that cache what the processor can do.
//!
//! The host may change a mutable static at any time, so the optimiser must not read its initial value. It becomes a
//! declaration, which is an error if the optimised kernel still uses it.
//!
//! Many crates cache the answers of `is_x86_feature_detected!` and its like in a static. On a device each such
//! question has the constant answer "no", so those caches become constants and the crates take their portable paths.
//!
//! ```text
//! @COUNTER = internal global i32 0    =>    @COUNTER = external global i32
//! @TABLE = constant i32 7                   @TABLE = constant i32 7
//! ```

use crate::diagnostic::rust_path;
use aptus_llvm::{Function, Global, Module, Opcode, Value};
use std::collections::HashSet;

/// How many calls may lie between the store to a cache and the question that it answers.
const DEPTH: u32 = 3;

pub(super) fn hide_mutable_statics(module: &Module) {
    module.resolve_aliases();
    for global in module.globals() {
        if !global.is_read_only() && !make_cache_constant(module, global) {
            global.remove_initializer();
        }
    }
}

/// Whether `symbol` is one of the functions behind `is_x86_feature_detected!` and its like.
pub(super) fn is_feature_query(symbol: &str) -> bool {
    symbol.contains("__is_feature_detected")
}

/// Makes `global` a constant if it caches what the processor can do, and returns whether it was.
fn make_cache_constant<'c>(module: &Module<'c>, global: Global<'c>) -> bool {
    if is_of_cpufeatures(module, global) {
        // That crate asks with assembly, so it has to find the answer "no" already there.
        global.set_initializer(global.value_type().zero());
    } else if let Some(stores) = stores_of_answers(global) {
        // The cache stays empty, and each call asks again.
        stores.into_iter().for_each(Value::erase);
    } else {
        return false;
    }
    global.set_read_only();
    true
}

fn is_of_cpufeatures(module: &Module, global: Global) -> bool {
    const NOT_YET_ASKED: &[u8] = &[u8::MAX];
    if global.initializer().and_then(Value::as_bytes).as_deref() != Some(NOT_YET_ASKED) {
        return false;
    }
    let path = rust_path(&global.value().name());
    path.strip_suffix("STORAGE").is_some_and(|parent| {
        let detector = format!("{parent}init_get");
        let mut symbols = module.functions().into_iter().map(Function::name);
        symbols.any(|symbol| symbol.contains("init_get") && rust_path(&symbol) == detector)
    })
}

/// The stores to an atomic that is private to one function, which reads it once, on entry, and
/// only ever puts an answer in it. Without them, each call of that function acts as its first.
fn stores_of_answers<'c>(global: Global<'c>) -> Option<Vec<Value<'c>>> {
    global.initializer()?;
    let (loads, stores): (Vec<_>, Vec<_>) =
        (global.value().users().into_iter()).partition(|&user| is_atomic(user, "load"));
    let [load] = loads[..] else { return None };
    let (owner, path) = (load.block().function(), rust_path(&global.value().name()));
    let mut on_entry = owner.entry_block().instructions().into_iter();
    let is_cache = path.rsplit_once("::")?.0 == rust_path(&owner.name())
        && on_entry.find(|instruction| instruction.is(Opcode::Call)) == Some(load)
        && !stores.is_empty()
        && stores.iter().all(|&store| stores_an_answer(store, owner));
    is_cache.then_some(stores)
}

fn is_atomic(call: Value, method: &str) -> bool {
    let Some(callee) = call.callee().filter(|_| call.is(Opcode::Call)) else {
        return false;
    };
    rust_path(&callee.name())
        .rsplit_once("::")
        .is_some_and(|(ty, name)| ty.starts_with("<core::sync::atomic::Atomic") && name == method)
}

fn stores_an_answer<'c>(store: Value<'c>, owner: Function<'c>) -> bool {
    if !is_atomic(store, "store") {
        return false;
    }
    let (value, function) = (store.operand(1), store.block().function());
    !value.is_constant()
        && !depends_on_data(value)
        && calls(function, DEPTH, &|callee| is_feature_query(&callee.name()))
        // It would never end if it asked its own cache again.
        && !calls(function, DEPTH, &|callee| callee == owner)
}

fn calls<'c>(function: Function<'c>, depth: u32, wanted: &impl Fn(Function<'c>) -> bool) -> bool {
    let instructions = function.instructions().into_iter();
    let mut callees = instructions.filter_map(Value::callee);
    callees.any(|callee| wanted(callee) || depth > 0 && calls(callee, depth - 1, wanted))
}

/// Whether `value` is computed from a parameter, or from a static that can change.
fn depends_on_data(value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        let is_mutable = value.as_global().is_some_and(|it| !it.is_read_only());
        if value.is_argument() || is_mutable {
            return true;
        }
        if value.opcode().is_some() && seen.insert(value) {
            pending.extend(value.operands());
            // A variable holds whatever is written through its address.
            if value.is(Opcode::Alloca) || value.is(Opcode::Gep) {
                pending.extend(value.users());
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    #[test]
    fn mutable_statics_lose_their_values_unless_they_cache_features() {
        // The last two are `sha::STORAGE` and `sha::init_get`, as the `cpufeatures` crate makes them.
        let ir = r#"@COUNTER = internal global i32 0
            @TABLE = constant i32 7
            @_ZN3sha7STORAGEE = internal global [1 x i8] c"\FF"
            define void @_ZN3sha8init_getE() { ret void }"#;
        insta::assert_snapshot!(after(ir, |ir| hide_mutable_statics(ir)), @r"
        @COUNTER = external dso_local global i32
        @TABLE = constant i32 7
        @_ZN3sha7STORAGEE = internal constant [1 x i8] zeroinitializer
        define void @_ZN3sha8init_getE() {
          ret void
        }
        ");
    }
}
