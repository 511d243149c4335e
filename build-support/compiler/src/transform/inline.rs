//! Inlines calls, in rounds.
//!
//! A device has no call stack, so everything is inlined that can be. LLVM's inliner does the work, and this file only
//! chooses the functions: all that are internal, not recursive, and within a size limit. The size of the result is
//! computed first, so that a kernel which would grow exponentially gets an error and does not exhaust memory.
//!
//! Recursion is left alone, apart from [`peel_recursion`], which inlines one level of it.
//!
//! ```text
//! kernel calls f, and f calls f    =>    kernel holds the body of f, which calls f
//! ```

use crate::ir::kernel_function;
use aptus_llvm::{Function, Linkage, LlvmError, Module, Slot, Value};
use std::collections::HashMap;

/// The most instructions that a kernel may have once everything is inlined.
pub(crate) const SIZE_LIMIT: u64 = 1_000_000;

/// Recursion is not unrolled beyond this many instructions.
const PEELED_SIZE_LIMIT: usize = 10_000;

/// Calls through pointers can reveal further calls for ever. What is left is reported as recursion.
pub(crate) const ROUND_LIMIT: usize = 32;

pub(crate) const SIMPLIFY: &str = "sroa,instsimplify,simplifycfg<no-speculate-blocks>";

/// Inlining from the leaves up copies each level into all above it, which is quadratic in the depth.
/// So a round stops at every level that is a multiple of this, and the next joins the pieces.
const STRIDE: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Summary {
    /// The instructions, with all callees inlined.
    size: u64,
    /// 1 for a leaf, and 0 while the function is being visited.
    height: u32,
    /// Whether it closes a cycle of calls.
    is_recursive: bool,
    is_called: bool,
}

pub(crate) struct CallGraph<'c>(HashMap<Function<'c>, Summary>);

impl<'c> CallGraph<'c> {
    pub(crate) fn new(module: &Module<'c>) -> Self {
        let mut graph = Self(HashMap::new());
        let functions = module.definitions();
        if functions.len() > 1 {
            functions.into_iter().for_each(|it| graph.visit(it));
        }
        graph
    }

    fn visit(&mut self, function: Function<'c>) {
        if self.0.contains_key(&function) {
            return;
        }
        self.0.insert(function, Summary::default());
        let instructions = function.instructions();
        let (mut size, mut height) = (instructions.len() as u64, 1);
        for callee in instructions.into_iter().filter_map(|call| call.callee()) {
            if callee.is_declaration() {
                continue;
            }
            self.visit(callee);
            let callee = self.0.entry(callee).or_default();
            callee.is_called = true;
            callee.is_recursive |= callee.height == 0;
            if !callee.is_recursive {
                size = size.saturating_add(callee.size);
                height = height.max(callee.height + 1);
            }
        }
        let summary = self.0.entry(function).or_default();
        (summary.size, summary.height) = (size, height);
    }

    /// The size of `function` with all callees inlined, or 0 if it is alone in its module.
    pub(crate) fn size_of(&self, function: Option<Function<'c>>) -> u64 {
        (function.and_then(|function| self.0.get(&function))).map_or(0, |summary| summary.size)
    }

    /// The functions that close a cycle of calls.
    fn recursive(&self) -> impl Iterator<Item = Function<'c>> {
        (self.0.iter()).filter_map(|(&function, summary)| summary.is_recursive.then_some(function))
    }

    /// Marks the functions to inline, and returns whether there are any.
    pub(crate) fn choose(&self, size_limit: u64) -> bool {
        let mut any = false;
        for (function, summary) in &self.0 {
            if function.linkage() == Linkage::Internal
                && !summary.is_recursive
                && summary.size <= size_limit
                && summary.height % STRIDE != 0
            {
                function.add_flag("alwaysinline");
                any |= summary.is_called;
            } else {
                function.remove_attribute(Slot::Function, "alwaysinline");
            }
        }
        any
    }
}

pub(crate) fn inline_chosen(module: &mut Module) -> Result<(), LlvmError> {
    let passes = format!("cgscc(inline<only-mandatory>,function({SIMPLIFY})),globaldce");
    module.run_passes(&passes, None)
}

/// Inlines the calls that optimisation has made direct, or no longer recursive. Returns whether there were any.
pub(crate) fn inline_again(module: &mut Module) -> Result<bool, LlvmError> {
    let mut rounds = 0;
    while rounds < ROUND_LIMIT && CallGraph::new(module).choose(SIZE_LIMIT) {
        inline_chosen(module)?;
        rounds += 1;
    }
    Ok(rounds > 0)
}

/// Inlines one level of recursion into the kernel, where constant arguments may then end it.
/// Returns whether there was any, and room for it.
pub(crate) fn peel_recursion<'c>(module: &mut Module<'c>) -> Result<bool, LlvmError> {
    let root = kernel_function(module);
    let recursive = Vec::from_iter(CallGraph::new(module).recursive().filter(|&it| it != root));
    let is_in_root = |call: &Value<'c>| call.block().function() == root;
    let copied_size = |function: &Function<'c>| {
        function.calls().into_iter().filter(is_in_root).count() * function.instructions().len()
    };
    let growth: usize = recursive.iter().map(copied_size).sum();
    if growth == 0 || root.instructions().len() + growth > PEELED_SIZE_LIMIT {
        return Ok(false);
    }
    // LLVM inlines no function that it can see calling itself, so a placeholder takes the inner calls.
    let mut pairs = Vec::new();
    for function in recursive {
        let placeholder = module.add_function("", function.signature());
        placeholder.add_flag("convergent");
        for call in function.calls().into_iter().filter(|it| !is_in_root(it)) {
            call.set_operand(call.operands().len() - 1, placeholder.value());
        }
        function.set_linkage(Linkage::External);
        function.add_flag("alwaysinline");
        pairs.push((function, placeholder));
    }
    // This pass keeps external functions and declarations, so their handles stay good.
    module.run_passes("always-inline", None)?;
    for (function, placeholder) in pairs {
        placeholder.value().replace_uses(function.value());
        placeholder.erase();
        function.set_linkage(Linkage::Internal);
        function.remove_attribute(Slot::Function, "alwaysinline");
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    const RECURSIVE: &str = "define internal void @step(ptr %p) {
          store volatile i8 1, ptr %p
          ret void
        }
        define internal void @forever(ptr %p) {
          call void @step(ptr %p)
          call void @forever(ptr %p)
          ret void
        }
        define void @aptus.kernel(ptr %p) {
          call void @forever(ptr %p)
          ret void
        }";

    #[test]
    fn all_but_recursion_is_inlined() {
        insta::assert_snapshot!(after(RECURSIVE, |ir| assert!(inline_again(ir).unwrap())), @r"
        define internal void @forever(ptr %p) {
          store volatile i8 1, ptr %p, align 1
          call void @forever(ptr %p)
          ret void
        }
        define void @aptus.kernel(ptr %p) {
          call void @forever(ptr %p)
          ret void
        }
        ");
    }

    #[test]
    fn peeling_inlines_one_level_of_recursion() {
        insta::assert_snapshot!(after(RECURSIVE, |ir| assert!(peel_recursion(ir).unwrap())), @r"
        define internal void @step(ptr %p) {
          store volatile i8 1, ptr %p, align 1
          ret void
        }
        define internal void @forever(ptr %p) {
          call void @step(ptr %p)
          call void @forever(ptr %p)
          ret void
        }
        define void @aptus.kernel(ptr %p) {
          call void @step(ptr %p)
          call void @forever(ptr %p)
          ret void
        }
        ");
    }
}
