//! What keeps the time for a very large function in proportion to its size.
//!
//! Much of LLVM takes time that grows with the square of a function's size, and a kernel is one function with all its
//! calls inlined. So one that is [large](is_large) is compiled with less effort:
//!
//! - Lists of LLVM's passes run without the costly ones, for as long as it stays large, and after most of its variables
//!   are [promoted](promote).
//! - The CPU back end outlines it into small functions, which then get every pass.
//! - The CUDA back end generates PTX without optimising it, which leaves that to NVIDIA's assembler.

mod promote;

use aptus_llvm::{Function, LlvmError, Module, TargetMachine};

/// Up to these sizes, the worst shapes that are known take a few seconds.
pub(crate) const MOST_INSTRUCTIONS: usize = 20_000;
const MOST_BLOCKS: usize = 4_000;
const MOST_JOINS: usize = 2_000;

/// Each only improves code, and has been seen to take quadratic time. A loop pass makes LLVM forget and recompute what
/// it knows of all that follows the loop.
const COSTLY: &[&str] = &[
    "constraint-elimination",
    "correlated-propagation",
    "dse",
    "gvn",
    "jump-threading",
    "loop",
    "loop-mssa",
    "loop-unroll",
    "loop-vectorize",
    "memcpyopt",
    "reassociate",
    "slp-vectorizer",
];

pub(crate) fn is_large(function: Function) -> bool {
    let size = function.size();
    size.instructions > MOST_INSTRUCTIONS || size.blocks > MOST_BLOCKS || size.joins > MOST_JOINS
}

pub(crate) fn has_large_function(module: &Module) -> bool {
    module.functions().into_iter().any(is_large)
}

/// Runs `passes`, or what can be afforded of them.
pub(crate) fn run_passes(
    module: &mut Module,
    passes: &str,
    machine: Option<&TargetMachine>,
) -> Result<(), LlvmError> {
    let mut large = module.definitions();
    large.retain(|&function| is_large(function));
    if large.is_empty() {
        return module.run_passes(passes, machine);
    }
    if passes.contains("mem2reg") || passes.contains("sroa") {
        large
            .into_iter()
            .for_each(|function| promote::promote_variables(module, function));
    }
    module.run_passes(&without_costly_passes(passes), machine)
}

/// A list in the syntax of `opt -passes`, in which each costly pass is replaced by one that does nothing.
fn without_costly_passes(mut passes: &str) -> String {
    let mut kept = String::new();
    while !passes.is_empty() {
        let name = passes.split([',', '(', ')', '<']).next().unwrap_or(passes);
        if COSTLY.contains(&name) {
            let mut depth = 0;
            let ends_pass = |c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth < 0 || depth == 0 && c == ','
            };
            kept.push_str("no-op-function");
            passes = &passes[passes.find(ends_pass).unwrap_or(passes.len())..];
        } else {
            let end = passes
                .find([',', '(', ')'])
                .map_or(passes.len(), |at| at + 1);
            kept.push_str(&passes[..end].replace("<memssa>", ""));
            passes = &passes[end..];
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{pipeline, with_module};

    #[test]
    fn costly_passes_go_with_their_options_and_inner_lists() {
        let passes = "function(sroa,early-cse<memssa>,loop-mssa(licm<no-allowspeculation>,loop-rotate),loop-simplify,\
            loop-unroll<O3;no-partial>,gvn),globaldce";
        assert_eq!(
            without_costly_passes(passes),
            "function(sroa,early-cse,no-op-function,loop-simplify,no-op-function,no-op-function),globaldce"
        );
    }

    #[test]
    fn only_a_large_function_is_spared_a_costly_pass() {
        let stores_left = |stores: usize| {
            let body = "store i8 0, ptr %p\n".repeat(stores);
            let ir = format!("define void @aptus.kernel(ptr %p) {{\n{body}ret void }}");
            with_module(&ir, |module| {
                pipeline()
                    .llvm("test", module, "function(dse)", None)
                    .unwrap();
                module.instructions().len() - 1
            })
        };
        assert_eq!(stores_left(20), 1);
        assert_eq!(stores_left(MOST_INSTRUCTIONS), MOST_INSTRUCTIONS);
    }
}
