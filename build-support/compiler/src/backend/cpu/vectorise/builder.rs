//! A builder with variables and structured control flow, which spares the vectoriser from placing phis.

use aptus_llvm::{
    Attribute, BasicBlock, Builder, Function, IntPredicate, Module, Slot, Type, Value,
};
use std::ops::Deref;

pub(super) struct StructuredBuilder<'c> {
    builder: Builder<'c, 'c>,
    /// This stays in the first block, where `mem2reg` looks for variables to turn into registers.
    variables: Builder<'c, 'c>,
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'c> {
    pub(super) address: Value<'c>,
    pub(super) ty: Type<'c>,
}

impl<'c> Deref for StructuredBuilder<'c> {
    type Target = Builder<'c, 'c>;

    fn deref(&self) -> &Self::Target {
        &self.builder
    }
}

impl<'c> StructuredBuilder<'c> {
    /// Starts the body of a function that has none.
    pub(super) fn new(module: &'c Module<'c>, function: Function<'c>) -> Self {
        let (first, next) = (function.append_block(), function.append_block());
        Builder::at_end(module, first).jump(next);
        Self {
            builder: Builder::at_end(module, next),
            variables: Builder::before(module, first.last_instruction()),
        }
    }

    /// A constant `usize`.
    pub(super) fn size(&self, value: impl Into<i128>) -> Value<'c> {
        self.context().int(64).constant(value)
    }

    pub(super) fn boolean(&self, value: bool) -> Value<'c> {
        self.context().int(1).constant(value)
    }

    pub(super) fn min(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.select(self.icmp(IntPredicate::Ult, left, right), left, right)
    }

    /// `value - amount`, or 0 if that would wrap.
    pub(super) fn reduced(&self, value: Value<'c>, amount: Value<'c>) -> Value<'c> {
        match value.as_u64().zip(amount.as_u64()) {
            Some((known, amount)) => value.ty().constant(known.saturating_sub(amount)),
            None => self.intrinsic("llvm.usub.sat", &[value.ty()], &[value, amount]),
        }
    }

    /// `value` itself if `wanted`, and otherwise its negation.
    pub(super) fn equals(&self, value: Value<'c>, wanted: bool) -> Value<'c> {
        if wanted { value } else { self.not(value) }
    }

    /// Calls one of LLVM's masked accesses. `position` is that of the address among the arguments.
    pub(super) fn masked(
        &self,
        name: &str,
        position: usize,
        ty: Type<'c>,
        align: u32,
        mut arguments: Vec<Value<'c>>,
    ) -> Value<'c> {
        // LLVM 22 moved the alignment from an argument to an attribute.
        let (b, takes_attribute) = (self, self.context().llvm().version() >= 22);
        if !takes_attribute {
            arguments.insert(position + 1, b.context().int(32).constant(align));
        }
        let call = b.intrinsic(
            &format!("llvm.masked.{name}"),
            &[ty, arguments[position].ty()],
            &arguments,
        );
        if takes_attribute {
            call.add_call_attribute(Slot::Param(position), Attribute::Int("align", align.into()));
        }
        call
    }

    pub(super) fn variable(&self, ty: Type<'c>) -> Variable<'c> {
        let address = self.variables.alloca(ty);
        Variable { address, ty }
    }

    /// A variable that is 0 when the function starts.
    pub(super) fn zeroed_variable(&self, ty: Type<'c>) -> Variable<'c> {
        let variable = self.variable(ty);
        self.variables.store(ty.zero(), variable.address);
        variable
    }

    pub(super) fn variable_from(&self, value: Value<'c>) -> Variable<'c> {
        let variable = self.variable(value.ty());
        self.set(variable, value);
        variable
    }

    pub(super) fn get(&self, variable: Variable<'c>) -> Value<'c> {
        self.load(variable.ty, variable.address)
    }

    pub(super) fn get_all(&self, variables: &[Variable<'c>]) -> Vec<Value<'c>> {
        variables.iter().map(|&it| self.get(it)).collect()
    }

    pub(super) fn set(&self, variable: Variable<'c>, value: Value<'c>) {
        self.store(value, variable.address);
    }

    /// Ends the current block with a jump to `block`, and goes on there.
    pub(super) fn fall_into(&self, block: BasicBlock<'c>) {
        self.jump(block);
        self.move_to_end(block);
    }

    /// Goes on if `condition` holds, and returns the branch.
    pub(super) fn continue_if(&self, condition: Value<'c>, otherwise: BasicBlock<'c>) -> Value<'c> {
        let next = self.new_block();
        let branch = self.branch(condition, next, otherwise);
        self.move_to_end(next);
        branch
    }

    /// Goes on if `condition` holds, as it almost always does.
    pub(super) fn expect(&self, condition: Value<'c>, otherwise: BasicBlock<'c>) {
        if condition.as_u64() != Some(1) {
            let branch = self.continue_if(condition, otherwise);
            branch.set_branch_weights(self.context(), &[2000, 1]);
        }
    }

    pub(super) fn when(&self, condition: Value<'c>, body: impl FnOnce()) {
        let done = self.new_block();
        self.continue_if(condition, done);
        body();
        self.fall_into(done);
    }

    /// The values of `usual` if `condition` holds, as it almost always does, and otherwise those of `rare`.
    pub(super) fn either(
        &self,
        condition: Value<'c>,
        usual: impl FnOnce() -> Vec<Value<'c>>,
        rare: impl FnOnce() -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        if let Some(known) = condition.as_u64() {
            return if known == 1 { usual() } else { rare() };
        }
        let (otherwise, done) = (self.new_block(), self.new_block());
        self.expect(condition, otherwise);
        let results = Vec::from_iter(usual().into_iter().map(|value| self.variable_from(value)));
        self.jump(done);
        self.move_to_end(otherwise);
        for (&result, value) in results.iter().zip(rare()) {
            self.set(result, value);
        }
        self.fall_into(done);
        self.get_all(&results)
    }

    /// Runs `body` once, and then again as long as it returns true.
    pub(super) fn repeat(&self, body: impl FnOnce() -> Value<'c>) {
        let (top, done) = (self.new_block(), self.new_block());
        self.fall_into(top);
        self.branch(body(), top, done);
        self.move_to_end(done);
    }

    /// Runs `body` for each `step`th number from `from` up to `to`, which must be greater.
    pub(super) fn count(
        &self,
        from: Value<'c>,
        to: Value<'c>,
        step: u32,
        body: impl FnOnce(Value<'c>),
    ) {
        let counter = self.variable_from(from);
        self.repeat(|| {
            let index = self.get(counter);
            body(index);
            let next = self.add(index, self.size(step));
            self.set(counter, next);
            self.icmp(IntPredicate::Ult, next, to)
        });
    }
}
