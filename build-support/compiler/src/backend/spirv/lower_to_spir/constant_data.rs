//! Lays constants out as bytes, and defines them as arrays of words in global memory.

use super::AddressSpace;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use aptus_llvm::{Builder, Global, Linkage, Module, Opcode, TypeKind, Value};

/// An instruction of SPIR-V has under 2^16 words, so a longer table is an array of rows.
const WORDS_IN_ROW: usize = 1 << 12;

pub(super) fn holds_addresses(constant: Value) -> bool {
    constant.as_global().is_some() || constant.operands().into_iter().any(holds_addresses)
}

#[derive(Default)]
pub(super) struct ConstantData<'c> {
    /// The bytes of each address are zero.
    bytes: Vec<u8>,
    align: u32,
    /// The offset of each address in the table, and the constant that it is.
    pub(super) addresses: Vec<(u64, Value<'c>)>,
}

impl<'c> ConstantData<'c> {
    pub(super) fn of_words(words: &[u64]) -> Self {
        Self {
            bytes: words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            ..Self::default()
        }
    }

    /// Adds a constant of `source`, and returns its offset. The builder is only used to fold casts.
    pub(super) fn append(
        &mut self,
        source: &Module<'c>,
        b: &Builder<'_, 'c>,
        global: Global<'c>,
    ) -> Result<u64, Error> {
        let content = (global.initializer()).ok_or_else(|| unsupported(global.value()))?;
        let align = global.value().alignment().max(8);
        let start = (self.bytes.len() as u64).next_multiple_of(align.into());
        let end = start + source.size_of(content.ty()).max(1).next_multiple_of(8);
        self.bytes.resize(end as usize, 0);
        self.align = self.align.max(align);
        self.lay_out(source, b, content, start)?;
        Ok(start)
    }

    /// The length in bytes, which is a multiple of eight.
    pub(super) fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub(super) fn align(&self) -> u32 {
        self.align.max(8)
    }

    /// Adds the table to `module` as a constant, and returns its address.
    pub(super) fn define(&self, module: &Module<'c>) -> Value<'c> {
        let global = self.define_writable(module);
        global.set_read_only();
        global.value()
    }

    pub(super) fn define_writable(&self, module: &Module<'c>) -> Global<'c> {
        let int = module.context().int(64);
        let words = self.bytes.as_chunks().0.iter();
        let mut words: Vec<_> = words
            .map(|&word| int.constant(u64::from_le_bytes(word)))
            .collect();
        if words.len() > WORDS_IN_ROW {
            words.resize(words.len().next_multiple_of(WORDS_IN_ROW), int.zero());
            words = words.chunks(WORDS_IN_ROW).map(Value::array).collect();
        }
        let content = Value::array(&words);
        let global = module.add_global("table", content.ty(), AddressSpace::Global as u32);
        global.set_initializer(content);
        global.set_linkage(Linkage::Internal);
        global.value().set_alignment(self.align());
        global
    }

    fn lay_out(
        &mut self,
        source: &Module<'c>,
        b: &Builder<'_, 'c>,
        constant: Value<'c>,
        at: u64,
    ) -> Result<(), Error> {
        let ty = constant.ty();
        let offsets: Vec<_> = match ty.kind() {
            _ if constant.is_undefined() || constant.is_zero() => return Ok(()),
            TypeKind::Array(element, count) => match constant.as_bytes() {
                Some(bytes) => {
                    self.bytes[at as usize..][..bytes.len()].copy_from_slice(&bytes);
                    return Ok(());
                }
                None => (0..count)
                    .map(|index| index * source.size_of(element))
                    .collect(),
            },
            TypeKind::Struct => (0..ty.fields().len() as u32)
                .map(|field| source.field_offset(ty, field))
                .collect(),
            _ if holds_addresses(constant) => {
                self.addresses.push((at, constant));
                return Ok(());
            }
            _ if constant.operation() == Some(Opcode::IntToPtr) => {
                return self.lay_out(source, b, constant.operand(0), at);
            }
            _ => {
                let size = source.store_size_of(ty) as usize;
                let bits = b.reinterpret(constant, b.context().int(8 * size as u32));
                let bits = bits.as_u64().ok_or_else(|| unsupported(constant))?;
                self.bytes[at as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                return Ok(());
            }
        };
        for (offset, index) in offsets.into_iter().zip(0..) {
            let element = constant
                .element(index)
                .ok_or_else(|| unsupported(constant))?;
            self.lay_out(source, b, element, at + offset)?;
        }
        Ok(())
    }
}
