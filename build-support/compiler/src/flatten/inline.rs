//! Chooses the functions to inline in one round.

use aptus_llvm::{Attribute, Function, Linkage, Module, Slot};
use std::collections::HashMap;

/// Inlining from the leaves up copies each level into all above it, which is quadratic in the depth.
/// So a round stops at every level that is a multiple of this, and the next joins the pieces.
const STRIDE: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Node {
    /// The instructions, with all callees inlined.
    size: u64,
    /// 1 for a leaf, and 0 while the function is being visited.
    height: u32,
    /// Whether it closes a cycle of calls.
    is_recursive: bool,
    is_called: bool,
}

pub(super) struct Plan<'c>(HashMap<Function<'c>, Node>);

impl<'c> Plan<'c> {
    pub(super) fn new(module: &Module<'c>) -> Self {
        let mut plan = Self(HashMap::new());
        let mut functions = module.functions();
        functions.retain(|function| !function.is_declaration());
        if functions.len() > 1 {
            functions
                .into_iter()
                .for_each(|function| plan.visit(function));
        }
        plan
    }

    fn visit(&mut self, function: Function<'c>) {
        if self.0.contains_key(&function) {
            return;
        }
        self.0.insert(function, Node::default());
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
        let node = self.0.entry(function).or_default();
        (node.size, node.height) = (size, height);
    }

    /// The size of `function` with all callees inlined, or 0 if it is alone in its module.
    pub(super) fn size_of(&self, function: Option<Function<'c>>) -> u64 {
        (function.and_then(|function| self.0.get(&function))).map_or(0, |node| node.size)
    }

    /// The functions that close a cycle of calls.
    pub(super) fn recursive(&self) -> impl Iterator<Item = Function<'c>> {
        (self.0.iter()).filter_map(|(&function, node)| node.is_recursive.then_some(function))
    }

    /// Marks the functions to inline, and returns whether there are any.
    pub(super) fn choose(&self, size_limit: u64) -> bool {
        let mut any = false;
        for (function, node) in &self.0 {
            if function.linkage() == Linkage::Internal
                && !node.is_recursive
                && node.size <= size_limit
                && node.height % STRIDE != 0
            {
                function.add_attribute(Slot::Function, Attribute::Flag("alwaysinline"));
                any |= node.is_called;
            } else {
                function.remove_attribute(Slot::Function, "alwaysinline");
            }
        }
        any
    }
}
