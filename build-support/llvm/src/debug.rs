//! Metadata, and the source locations among it.

use super::api::refs;
use super::{Context, Value, call, handle};

handle!(Metadata);
handle!(
    /// A line and column in a function, and the call that the function was inlined at.
    DebugLocation
);

impl Context {
    pub fn metadata_text(&self, text: &str) -> Metadata<'_> {
        Metadata::wrap(call!(LLVMMDStringInContext2(
            self.raw,
            text.as_ptr().cast(),
            text.len()
        )))
    }

    /// What `!llvm.loop` takes: a node that starts with itself, and then has `properties`.
    pub fn loop_id<'c>(&'c self, properties: &[Metadata<'c>]) -> Metadata<'c> {
        let itself = Metadata::wrap(call!(LLVMTemporaryMDNode(self.raw, std::ptr::null(), 0)));
        let id = self.metadata_node(&[&[itself], properties].concat());
        call!(LLVMMetadataReplaceAllUsesWith(itself.0, id.0));
        id
    }

    pub fn metadata_node<'c>(&'c self, operands: &[Metadata<'c>]) -> Metadata<'c> {
        Metadata::wrap(call!(LLVMMDNodeInContext2(
            self.raw,
            refs(operands).0,
            operands.len()
        )))
    }
}

impl<'c> super::Module<'c> {
    /// Appends `node` to the module's list `!name`.
    pub fn add_named_metadata(&self, name: &str, node: Metadata<'c>) {
        let node = call!(LLVMMetadataAsValue(self.context().raw, node.0));
        let name = super::api::c_string(name);
        call!(LLVMAddNamedMetadataOperand(self.raw, name.as_ptr(), node));
    }
}

impl<'c> Value<'c> {
    pub fn as_metadata(self) -> Metadata<'c> {
        Metadata::wrap(call!(LLVMValueAsMetadata(self.0)))
    }

    /// Attaches `node` to an instruction as `!kind`.
    pub fn set_metadata(self, kind: &str, node: Metadata<'c>) {
        self.attach(kind, call!(LLVMMetadataAsValue(self.raw_context(), node.0)));
    }

    pub fn remove_metadata(self, kind: &str) {
        self.attach(kind, std::ptr::null_mut());
    }

    /// What an instruction has attached as `!kind`.
    pub fn metadata(self, kind: &str) -> Option<Self> {
        Self::nullable(call!(LLVMGetMetadata(
            self.expect(&[]),
            self.metadata_kind(kind)
        )))
    }

    fn attach(self, kind: &str, node: super::api::Ref) {
        let kind = self.metadata_kind(kind);
        call!(LLVMSetMetadata(self.expect(&[]), kind, node));
    }

    /// Attaches `node` to a function as `!kind`.
    pub fn set_function_metadata(self, kind: &str, node: Metadata<'c>) {
        let function = self.as_function().expect("only a function takes this");
        call!(LLVMGlobalSetMetadata(
            function.0,
            self.metadata_kind(kind),
            node.0
        ));
    }

    fn metadata_kind(self, name: &str) -> u32 {
        call!(LLVMGetMDKindIDInContext(
            self.raw_context(),
            name.as_ptr().cast(),
            name.len() as u32
        ))
    }

    /// Does nothing with no weights.
    pub fn set_branch_weights(self, context: &'c Context, weights: &[u64]) {
        if !weights.is_empty() {
            let numbers = weights
                .iter()
                .map(|&weight| context.int(32).constant(weight).as_metadata());
            let operands: Vec<_> = [context.metadata_text("branch_weights")]
                .into_iter()
                .chain(numbers)
                .collect();
            self.set_metadata("prof", context.metadata_node(&operands));
        }
    }

    /// The weight of each successor of a terminator, if it has weights.
    pub fn branch_weights(self) -> Vec<u64> {
        self.metadata_numbers("prof")
    }

    /// The integers in what an instruction has attached as `!kind`.
    pub fn metadata_numbers(self, kind: &str) -> Vec<u64> {
        let parts = self
            .metadata(kind)
            .map(Self::node_parts)
            .unwrap_or_default();
        parts.into_iter().filter_map(Self::as_u64).collect()
    }

    /// The name of each property in the `!llvm.loop` of a branch, and its number if it has one.
    pub fn loop_properties(self) -> Vec<(String, Option<u64>)> {
        let property = |node: Self| {
            let parts = node.node_parts();
            let name = parts.first()?.0;
            let name = super::api::copy_text(|len| call!(LLVMGetMDString(name, len)));
            Some((name, parts.get(1).and_then(|number| number.as_u64())))
        };
        let nodes = self
            .metadata("llvm.loop")
            .map(Self::node_parts)
            .unwrap_or_default();
        nodes.into_iter().skip(1).filter_map(property).collect()
    }

    /// The operands of a metadata node.
    fn node_parts(self) -> Vec<Self> {
        let mut parts =
            vec![std::ptr::null_mut(); call!(LLVMGetMDNodeNumOperands(self.0)) as usize];
        call!(LLVMGetMDNodeOperands(self.0, parts.as_mut_ptr()));
        parts.into_iter().filter_map(Self::nullable).collect()
    }

    pub fn debug_location(self) -> Option<DebugLocation<'c>> {
        DebugLocation::nullable(call!(LLVMInstructionGetDebugLoc(self.expect(&[]))))
    }

    pub fn set_debug_location(self, location: DebugLocation<'c>) {
        call!(LLVMInstructionSetDebugLoc(self.expect(&[]), location.0));
    }
}

impl<'c> DebugLocation<'c> {
    pub fn line(self) -> u32 {
        call!(LLVMDILocationGetLine(self.0))
    }

    pub fn column(self) -> u32 {
        call!(LLVMDILocationGetColumn(self.0))
    }

    pub fn inlined_at(self) -> Option<Self> {
        Self::nullable(call!(LLVMDILocationGetInlinedAt(self.0)))
    }
}
