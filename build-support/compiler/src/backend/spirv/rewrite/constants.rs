//! Constants, and the globals that stand for constant and local memory.

use super::table::Table;
use super::{Rewriter, Space};
use crate::error::Error;
use aptus_llvm::{Builder, Global, Linkage, Value};

impl<'c> Rewriter<'_, 'c> {
    pub(super) fn constant(&mut self, constant: Value<'c>) -> Result<Value<'c>, Error> {
        let ty = self.type_of(constant)?;
        if constant.is_undefined() || constant.is_zero() {
            return Ok(self.b.freeze(ty.zero()));
        }
        if constant.as_global().is_none() && constant.operation().is_none() {
            return Ok(self.b.reinterpret(constant, ty));
        }
        let copy = self.in_prologue(|this| match constant.as_global() {
            Some(global) => this.global(global),
            None => this.copy(constant),
        })?;
        self.values.insert(constant, copy);
        Ok(copy)
    }

    fn in_prologue(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<Value<'c>, Error>,
    ) -> Result<Value<'c>, Error> {
        let prologue = Builder::at_end(self.b.module(), self.prologue);
        let place = std::mem::replace(&mut self.b, prologue);
        let result = work(self);
        self.b = place;
        result
    }

    fn global(&mut self, old: Global<'c>) -> Result<Value<'c>, Error> {
        let b = &self.b;
        if let Some(address) = self.pool.as_ref().and_then(|pool| pool.address(b, old)) {
            return Ok(address);
        }
        if old.initializer().is_some() {
            let mut table = Table::default();
            table.append(self.source, b, old)?;
            return Ok(b.freeze(table.define(b.module())));
        }
        // PoCL gives each work-group its own copy only of what is named after the kernel.
        let name = format!("{}.local", self.prologue.function().name());
        let words = self.source.size_of(old.value_type()).div_ceil(8).max(1);
        let ty = b.context().int(64).array(words);
        let memory = b.module().add_global(&name, ty, Space::Local as u32);
        memory.set_initializer(ty.undefined());
        memory.set_linkage(Linkage::Internal);
        memory.value().set_alignment(old.value().alignment().max(8));
        Ok(b.freeze(memory.value()))
    }
}
