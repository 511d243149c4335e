//! Constants, and the globals that stand for constant and local memory.

use super::{Rewriter, Space};
use crate::compiler::backend::BackendError;
use crate::compiler::backend::spirv::unsupported;
use crate::llvm::{Builder, Global, Linkage, Opcode, TypeKind, Value};

/// An instruction of SPIR-V has under 2^16 words, so a longer table is an array of rows.
const WORDS_IN_ROW: usize = 1 << 12;

pub(super) fn holds_addresses(constant: Value) -> bool {
    constant.as_global().is_some() || constant.operands().into_iter().any(holds_addresses)
}

/// What a global holds.
struct Content<'c> {
    bytes: Vec<u8>,
    /// Each address in it, with its offset.
    addresses: Vec<(u64, Value<'c>)>,
}

impl<'c> Rewriter<'_, 'c> {
    pub(super) fn constant(&mut self, constant: Value<'c>) -> Result<Value<'c>, BackendError> {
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
        work: impl FnOnce(&mut Self) -> Result<Value<'c>, BackendError>,
    ) -> Result<Value<'c>, BackendError> {
        let prologue = Builder::at_end(self.b.module(), self.prologue);
        let place = std::mem::replace(&mut self.b, prologue);
        let result = work(self);
        self.b = place;
        result
    }

    fn global(&mut self, old: Global<'c>) -> Result<Value<'c>, BackendError> {
        let (module, int) = (self.b.module(), self.b.context().int(64));
        let size = self
            .source
            .size_of(old.value_type())
            .max(1)
            .next_multiple_of(8);
        let align = old.value().alignment().max(8);
        let define = |initializer: Value<'c>, space: Space| {
            // PoCL gives each work-group its own copy only of what is named after the kernel.
            let name = match space {
                Space::Local => format!("{}.local", self.prologue.function().name()),
                _ => "table".to_owned(),
            };
            let global = module.add_global(&name, initializer.ty(), space as u32);
            global.set_initializer(initializer);
            global.set_linkage(Linkage::Internal);
            global.value().set_alignment(align);
            global
        };
        let Some(initializer) = old.initializer() else {
            let memory = define(int.array(size / 8).undefined(), Space::Local);
            return Ok(self.b.freeze(memory.value()));
        };
        let mut content = Content {
            bytes: vec![0; size as usize],
            addresses: Vec::new(),
        };
        self.lay_out(initializer, 0, &mut content)?;
        let (words, _) = content.bytes.as_chunks();
        let mut words: Vec<_> = words
            .iter()
            .map(|&word| int.constant(u64::from_le_bytes(word)))
            .collect();

        // A driver need not relocate addresses in a table, so each work-item builds such a table itself.
        if holds_addresses(initializer) {
            let table = self.private_memory(size, align);
            self.values.insert(old.value(), table);
            for (word, offset) in words.into_iter().zip((0u64..).step_by(8)) {
                self.b
                    .store(word, self.b.offset(table, offset))
                    .set_alignment(8);
            }
            for (offset, address) in content.addresses {
                let (address, align) = (self.number(address)?, if offset % 8 == 0 { 8 } else { 1 });
                self.b
                    .store(address, self.b.offset(table, offset))
                    .set_alignment(align);
            }
            return Ok(table);
        }
        if words.len() > WORDS_IN_ROW {
            words.resize(words.len().next_multiple_of(WORDS_IN_ROW), int.zero());
            words = words.chunks(WORDS_IN_ROW).map(Value::array).collect();
        }
        let table = define(Value::array(&words), Space::Global);
        table.set_read_only();
        Ok(self.b.freeze(table.value()))
    }

    fn lay_out(
        &self,
        constant: Value<'c>,
        at: u64,
        content: &mut Content<'c>,
    ) -> Result<(), BackendError> {
        let (ty, context) = (constant.ty(), self.b.context());
        let offsets: Vec<_> = match ty.kind() {
            _ if constant.is_undefined() || constant.is_zero() => return Ok(()),
            TypeKind::Array(element, count) => match constant.as_bytes() {
                Some(bytes) => {
                    content.bytes[at as usize..][..bytes.len()].copy_from_slice(&bytes);
                    return Ok(());
                }
                None => (0..count)
                    .map(|index| index * self.source.size_of(element))
                    .collect(),
            },
            TypeKind::Struct => (0..ty.fields().len() as u32)
                .map(|field| self.source.field_offset(ty, field))
                .collect(),
            _ if holds_addresses(constant) => {
                content.addresses.push((at, constant));
                return Ok(());
            }
            _ if constant.operation() == Some(Opcode::IntToPtr) => {
                return self.lay_out(constant.operand(0), at, content);
            }
            _ => {
                let size = self.source.store_size_of(ty) as usize;
                let bits = self.b.reinterpret(constant, context.int(8 * size as u32));
                let bits = bits.as_u64().ok_or_else(|| unsupported(constant))?;
                content.bytes[at as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                return Ok(());
            }
        };
        offsets
            .into_iter()
            .zip(0..)
            .try_for_each(|(offset, index)| {
                let part = constant
                    .element(index)
                    .ok_or_else(|| unsupported(constant))?;
                self.lay_out(part, at + offset, content)
            })
    }
}
