//! Variables and structured control flow for the function under construction.

use aptus_llvm::{BasicBlock, Builder, IntPredicate, Type, Value};
use std::ops::Deref;

/// A builder, with a place for variables. LLVM later turns them into registers.
pub(super) struct Frame<'m, 'c> {
    builder: Builder<'m, 'c>,
    variables: Builder<'m, 'c>,
}

#[derive(Clone, Copy)]
pub(super) struct Variable<'c> {
    pub(super) address: Value<'c>,
    pub(super) ty: Type<'c>,
}

impl<'m, 'c> Deref for Frame<'m, 'c> {
    type Target = Builder<'m, 'c>;

    fn deref(&self) -> &Self::Target {
        &self.builder
    }
}

impl<'m, 'c> Frame<'m, 'c> {
    /// `builder` is in a function's empty first block.
    pub(super) fn new(builder: Builder<'m, 'c>) -> Self {
        let (first, next) = (builder.block(), builder.new_block());
        builder.jump(next);
        builder.move_to_end(next);
        Self {
            variables: Builder::before(builder.module(), first.last_instruction()),
            builder,
        }
    }

    pub(super) fn size(&self, value: impl Into<i128>) -> Value<'c> {
        self.context().int(64).constant(value)
    }

    pub(super) fn variable(&self, ty: Type<'c>) -> Variable<'c> {
        Variable {
            address: self.variables.alloca(ty),
            ty,
        }
    }

    pub(super) fn variable_from(&self, value: Value<'c>) -> Variable<'c> {
        let variable = self.variable(value.ty());
        self.set(variable, value);
        variable
    }

    pub(super) fn get(&self, variable: Variable<'c>) -> Value<'c> {
        self.load(variable.ty, variable.address)
    }

    pub(super) fn set(&self, variable: Variable<'c>, value: Value<'c>) {
        self.store(value, variable.address);
    }

    pub(super) fn min(&self, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.select(self.icmp(IntPredicate::Ult, left, right), left, right)
    }

    /// Goes on in `block`, after the current one.
    pub(super) fn fall_into(&self, block: BasicBlock<'c>) {
        self.jump(block);
        self.move_to_end(block);
    }

    /// Goes on if `condition` holds, as it almost always does.
    pub(super) fn ensure(&self, condition: Value<'c>, otherwise: BasicBlock<'c>) {
        if condition.as_u64() == Some(1) {
            return;
        }
        let next = self.new_block();
        self.branch(condition, next, otherwise)
            .set_branch_weights(self.context(), &[2000, 1]);
        self.move_to_end(next);
    }

    /// Goes on if `condition` holds.
    pub(super) fn continue_if(&self, condition: Value<'c>, otherwise: BasicBlock<'c>) {
        let next = self.new_block();
        self.branch(condition, next, otherwise);
        self.move_to_end(next);
    }

    pub(super) fn when(&self, condition: Value<'c>, body: impl FnOnce()) {
        let done = self.new_block();
        self.continue_if(condition, done);
        body();
        self.fall_into(done);
    }

    /// The values of `usual` if `condition` holds, as it mostly does, and else those of `other`.
    pub(super) fn either(
        &self,
        condition: Value<'c>,
        usual: impl FnOnce() -> Vec<Value<'c>>,
        other: impl FnOnce() -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        if let Some(known) = condition.as_u64() {
            return if known == 1 { usual() } else { other() };
        }
        let [otherwise, done] = [(); 2].map(|()| self.new_block());
        self.ensure(condition, otherwise);
        let results: Vec<_> = usual()
            .into_iter()
            .map(|value| self.variable_from(value))
            .collect();
        self.jump(done);
        self.move_to_end(otherwise);
        other()
            .into_iter()
            .zip(&results)
            .for_each(|(value, &result)| self.set(result, value));
        self.fall_into(done);
        results.into_iter().map(|result| self.get(result)).collect()
    }

    /// Repeats `body` at least once, and then as long as it returns true.
    pub(super) fn repeat(&self, body: impl FnOnce() -> Value<'c>) {
        let [top, done] = [(); 2].map(|()| self.new_block());
        self.fall_into(top);
        self.branch(body(), top, done);
        self.move_to_end(done);
    }

    /// Runs `body` for each `step`th number from `begin` up to `end`, which is greater.
    pub(super) fn count(
        &self,
        begin: Value<'c>,
        end: Value<'c>,
        step: u32,
        body: impl FnOnce(Value<'c>),
    ) {
        let counter = self.variable_from(begin);
        self.repeat(|| {
            let index = self.get(counter);
            body(index);
            let next = self.add(index, self.size(step));
            self.set(counter, next);
            self.icmp(IntPredicate::Ult, next, end)
        });
    }
}
