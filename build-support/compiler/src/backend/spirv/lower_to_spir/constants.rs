//! Copies constants, and defines the globals that stand for constant and local memory.

use super::constant_data::ConstantData;
use super::{AddressSpace, SpirBuilder};
use crate::error::Error;
use aptus_llvm::{Builder, Global, Linkage, Value};

impl<'c> SpirBuilder<'_, 'c> {
    /// A global or a constant expression becomes instructions in the prologue.
    pub(super) fn constant(&mut self, constant: Value<'c>) -> Result<Value<'c>, Error> {
        let ty = self.type_of(constant)?;
        if constant.is_undefined() || constant.is_zero() {
            return Ok(self.b.freeze(ty.zero()));
        }
        if constant.as_global().is_none() && constant.operation().is_none() {
            return Ok(self.b.reinterpret(constant, ty));
        }
        let prologue = Builder::at_end(self.b.module(), self.prologue);
        let resume = std::mem::replace(&mut self.b, prologue);
        let copy = match constant.as_global() {
            Some(global) => self.global(global)?,
            None => self.copy(constant)?,
        };
        self.b = resume;
        self.values.insert(constant, copy);
        Ok(copy)
    }

    fn global(&mut self, old: Global<'c>) -> Result<Value<'c>, Error> {
        let b = &self.b;
        if let Some(address) = self.pool.as_ref().and_then(|pool| pool.address(b, old)) {
            return Ok(address);
        }
        if old.initializer().is_some() {
            let mut data = ConstantData::default();
            data.append(self.source, b, old)?;
            return Ok(b.freeze(data.define(b.module())));
        }
        // PoCL gives each work-group its own copy only of what is named after the kernel.
        let name = format!("{}.local", self.prologue.function().name());
        let words = self.source.size_of(old.value_type()).div_ceil(8).max(1);
        let ty = b.context().int(64).array(words);
        let memory = b.module().add_global(&name, ty, AddressSpace::Local as u32);
        memory.set_initializer(ty.undefined());
        memory.set_linkage(Linkage::Internal);
        memory.value().set_alignment(old.value().alignment().max(8));
        Ok(b.freeze(memory.value()))
    }
}
