//! `#[uses_aspects]` on types, which leave no trace in bitcode but their debug information.
//!
//! A function uses a marked type if a parameter, its result or a variable holds one or refers to
//! one. Such a function gets the marker that the attribute would have put on it.

use super::header::Description;
use crate::diagnostic::Tracer;
use crate::error::Error;
use crate::front::link::{self, Archives};
use aptus_core::aspect::Aspects;
use aptus_core::marker::Marker;
use aptus_core::symbols::MARK;
use aptus_llvm::{Builder, Context, DebugKind, DebugNode, Llvm, Module};
use std::collections::HashMap;
use std::iter::successors;

#[derive(Default)]
pub(crate) struct MarkedTypes(Vec<MarkedType>);

struct MarkedType {
    /// The crate and the modules. Debug information adds the functions that the type is declared in.
    modules: Vec<String>,
    name: String,
    aspects: Aspects,
}

impl MarkedTypes {
    pub(crate) fn read(llvm: Llvm, archives: &Archives, markers: &[String]) -> Result<Self, Error> {
        let mut types = Vec::new();
        if markers.is_empty() {
            return Ok(Self(types));
        }
        let context = Context::new(llvm);
        let mut module = link::from_archives(&context, archives, markers)?;
        crate::front::flatten::fold(&mut module)?;
        let tracer = Tracer::new(&module);
        for function in markers.iter().filter_map(|marker| module.function(marker)) {
            let description = Description::read(&module, function, &tracer)?;
            let aspects = description
                .marks
                .iter()
                .filter_map(|mark| match mark.marker {
                    Marker::UsesAspects(aspects) => Some(aspects),
                    _ => None,
                });
            // The marker's own function lies beside the type, so its scope is exact.
            let scope = function.debug_node(&context).and_then(DebugNode::parent);
            let mut modules = path_of(scope);
            modules.pop_if(|module| module == "_");
            let name = description
                .path
                .rsplit("::")
                .next()
                .unwrap_or_default()
                .to_owned();
            types.push(MarkedType {
                modules,
                name,
                aspects: aspects.fold(Aspects::NONE, Aspects::union),
            });
        }
        Ok(Self(types))
    }

    pub(crate) fn mark_users(&self, module: &Module) {
        if self.0.is_empty() {
            return;
        }
        let context = module.context();
        let mut graph = TypeGraph {
            types: self,
            nodes: HashMap::new(),
        };
        for function in module.functions() {
            let Some(node) = function
                .debug_node(context)
                .filter(|_| !function.is_declaration())
            else {
                continue;
            };
            let parts = node.parts();
            let listed = parts
                .iter()
                .filter(|part| part.kind() == DebugKind::List)
                .flat_map(|list| list.parts());
            let variables = listed
                .filter(|part| part.kind() == DebugKind::Variable)
                .map(|variable| (variable, variable));
            let signature = parts
                .iter()
                .filter(|part| part.kind() == DebugKind::Signature)
                .map(|&signature| (node, signature));
            let mut marked = Aspects::NONE;
            for (place, holder) in variables.chain(signature) {
                let aspects = (holder.parts().into_iter())
                    .fold(Aspects::NONE, |all, part| all.union(graph.aspects_of(part)));
                if let Some(first) = function.entry_block().first_instruction()
                    && let Some(location) = place.declaration()
                    && !marked.contains_all(aspects)
                {
                    let words = Marker::UsesAspects(aspects)
                        .to_words()
                        .map(|word| context.int(64).constant(word));
                    // The inliner only hoists the allocas that lead their block.
                    let body = successors(Some(first), |step| step.next_instruction())
                        .find(|step| !step.is(aptus_llvm::Opcode::Alloca));
                    let builder = Builder::before(module, body.unwrap_or(first));
                    builder
                        .call_named(MARK, context.void(), &words)
                        .set_debug_location(location);
                    marked = marked.union(aspects);
                }
            }
        }
    }

    fn aspects_named(&self, node: DebugNode, name: &str) -> Aspects {
        let name = name.split('<').next().unwrap_or(name);
        (self.0.iter())
            .filter(|marked| marked.name == name && marked.modules == path_of(node.parent()))
            .fold(Aspects::NONE, |all, marked| all.union(marked.aspects))
    }
}

fn path_of(scope: Option<DebugNode>) -> Vec<String> {
    let mut path: Vec<_> = successors(scope, |scope| scope.parent())
        .filter_map(DebugNode::name)
        .collect();
    path.reverse();
    path
}

/// The types seen so far. References can form cycles, so aspects spread from each type to its holders.
struct TypeGraph<'t, 'c> {
    types: &'t MarkedTypes,
    nodes: HashMap<DebugNode<'c>, (Aspects, Vec<DebugNode<'c>>)>,
}

impl<'c> TypeGraph<'_, 'c> {
    fn aspects_of(&mut self, node: DebugNode<'c>) -> Aspects {
        if !matches!(
            node.kind(),
            DebugKind::List | DebugKind::DerivedType | DebugKind::CompositeType
        ) {
            return Aspects::NONE;
        }
        if let Some(known) = self.nodes.get(&node) {
            return known.0;
        }
        self.nodes.insert(node, Default::default());
        let name = (node.kind() != DebugKind::List)
            .then(|| node.name())
            .flatten()
            .unwrap_or_default();
        if name.starts_with("*const ") || name.starts_with("*mut ") {
            return Aspects::NONE;
        }
        if node.kind() == DebugKind::CompositeType {
            self.spread(node, self.types.aspects_named(node, &name));
        }
        for part in node.parts() {
            let aspects = self.aspects_of(part);
            if let Some((_, holders)) = self.nodes.get_mut(&part) {
                holders.push(node);
            }
            self.spread(node, aspects);
        }
        self.nodes[&node].0
    }

    fn spread(&mut self, node: DebugNode<'c>, aspects: Aspects) {
        let (known, holders) = self.nodes.entry(node).or_default();
        if !known.contains_all(aspects) {
            *known = known.union(aspects);
            for holder in holders.clone() {
                self.spread(holder, aspects);
            }
        }
    }
}
