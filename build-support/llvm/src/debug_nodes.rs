//! The scopes, types and variables of debug information.
//!
//! The C API has few accessors for these, so they are read as lists of operands. Only the first
//! few positions are the same in every LLVM version, and the [`probe`] checks those.

use super::api::{Ref, copy_text};
use super::{Context, DebugLocation, Function, Value, call, probe};
use std::ptr::null_mut;

#[derive(Clone, Copy)]
pub struct DebugNode<'c> {
    raw: Ref,
    context: &'c Context,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugKind {
    Text,
    List,
    /// A field, pointer or reference.
    DerivedType,
    /// A struct, enum or array.
    CompositeType,
    Signature,
    Function,
    Block,
    Namespace,
    Variable,
    Other,
}

impl<'c> DebugNode<'c> {
    fn nullable(raw: Ref, context: &'c Context) -> Option<Self> {
        (!raw.is_null()).then_some(Self { raw, context })
    }

    /// What `instruction` has attached as `!name`.
    pub(super) fn attached(
        instruction: Value<'c>,
        name: &str,
        context: &'c Context,
    ) -> Option<Self> {
        let node = instruction.metadata(name)?;
        Self::nullable(call!(LLVMValueAsMetadata(node.0)), context)
    }

    /// The member of `LLVMMetadataKind`, whose numbers LLVM does not promise.
    pub(super) fn raw_kind(self) -> u32 {
        call!(LLVMGetMetadataKind(self.raw))
    }

    pub fn kind(self) -> DebugKind {
        let (raw, kinds) = (self.raw_kind(), &probe::numbering().debug_kinds);
        let known = kinds.iter().find(|known| known.0 == raw);
        known.map_or(DebugKind::Other, |known| known.1)
    }

    fn value(self) -> Ref {
        call!(LLVMMetadataAsValue(self.context.raw, self.raw))
    }

    fn operands(self) -> Vec<Option<Self>> {
        if matches!(self.kind(), DebugKind::Text | DebugKind::Other) {
            return Vec::new();
        }
        self.raw_operands()
    }

    /// The operands of what is known to be a node, and not a text.
    pub(super) fn raw_operands(self) -> Vec<Option<Self>> {
        let node = self.value();
        let mut values = vec![null_mut(); call!(LLVMGetMDNodeNumOperands(node)) as usize];
        call!(LLVMGetMDNodeOperands(node, values.as_mut_ptr()));
        let wrap = |value: Ref| match value.is_null() {
            true => None,
            false => Self::nullable(call!(LLVMValueAsMetadata(value)), self.context),
        };
        values.into_iter().map(wrap).collect()
    }

    fn text_at(self, index: usize) -> Option<String> {
        let text = (*self.operands().get(index)?).filter(|node| node.kind() == DebugKind::Text)?;
        Some(copy_text(|len| call!(LLVMGetMDString(text.value(), len))))
    }

    /// The scope that holds this one.
    pub fn parent(self) -> Option<Self> {
        match self.kind() {
            DebugKind::List => None,
            DebugKind::Variable => *self.operands().first()?,
            _ => *self.operands().get(1)?,
        }
    }

    /// The name of a function, namespace or type.
    pub fn name(self) -> Option<String> {
        self.text_at(2)
    }

    /// The symbol of a function.
    pub fn symbol(self) -> Option<String> {
        self.text_at(3)
    }

    /// What the node refers to, other than its place and name.
    pub fn parts(self) -> Vec<Self> {
        let skipped = if self.kind() == DebugKind::List { 0 } else { 3 };
        self.operands()
            .into_iter()
            .skip(skipped)
            .flatten()
            .collect()
    }

    /// The folder and the file name of a function or block.
    pub fn file(self) -> Option<(String, String)> {
        assert!(matches!(
            self.kind(),
            DebugKind::Function | DebugKind::Block
        ));
        let file = Self::nullable(call!(LLVMDIScopeGetFile(self.raw)), self.context)?.raw;
        Some((
            copy_text(|len| call!(LLVMDIFileGetDirectory(file, len))),
            copy_text(|len| call!(LLVMDIFileGetFilename(file, len))),
        ))
    }

    /// Where a function or variable is declared. Its column is 0.
    pub fn declaration(self) -> Option<DebugLocation<'c>> {
        let (line, scope) = match self.kind() {
            DebugKind::Function => (call!(LLVMDISubprogramGetLine(self.raw)), self),
            DebugKind::Variable => (call!(LLVMDIVariableGetLine(self.raw)), self.parent()?),
            _ => return None,
        };
        let context = self.context.raw;
        DebugLocation::nullable(call!(LLVMDIBuilderCreateDebugLocation(
            context,
            line,
            0,
            scope.raw,
            null_mut()
        )))
    }
}

impl PartialEq for DebugNode<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for DebugNode<'_> {}

impl std::hash::Hash for DebugNode<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.raw.hash(state);
    }
}

impl<'c> DebugLocation<'c> {
    /// The innermost block or function.
    pub fn scope(self, context: &'c Context) -> DebugNode<'c> {
        DebugNode {
            raw: call!(LLVMDILocationGetScope(self.0)),
            context,
        }
    }
}

impl<'c> Function<'c> {
    pub fn debug_node(self, context: &'c Context) -> Option<DebugNode<'c>> {
        DebugNode::nullable(call!(LLVMGetSubprogram(self.0)), context)
    }
}
