//! Constants that hold addresses, such as a table of `&str`.
//!
//! A driver need not relocate the addresses in an initialiser, and SPIR-V cannot write a cycle of
//! them at all. So such constants, and all that they lead to, share one writable *pool*. The image
//! has a second entry, which copies their bytes there and then stores the addresses. The runtime
//! launches that once, as it loads the image, and a work-item reads the pool as any other table.
//!
//! The pool starts as zeros, because PoCL would compile any other initialiser to a store for each word.

use super::SPIR_KERNEL;
use super::constant_data::{ConstantData, holds_addresses};
use crate::backend::spirv::entry::padding;
use crate::backend::spirv::unsupported;
use crate::error::Error;
use crate::ir::gep::strip_constant_offsets;
use aptus_core::opencl::relocation_entry;
use aptus_llvm::{Builder, Global, IntPredicate, Module, Opcode, Value};
use std::collections::HashMap;

pub(super) struct RelocatedPool<'c> {
    memory: Value<'c>,
    /// The constants start at the first multiple of this. PoCL aligns no writable global beyond 128.
    align: u64,
    /// Where each constant of the source module lies in it.
    offsets: HashMap<Value<'c>, u64>,
}

impl<'c> RelocatedPool<'c> {
    /// Defines the pool and its entry in the builder's module, if a constant of `source` holds an address.
    pub(super) fn define(
        source: &Module<'c>,
        b: &Builder<'_, 'c>,
        symbol: &str,
    ) -> Result<Option<Self>, Error> {
        let (mut table, mut offsets) = (ConstantData::default(), HashMap::new());
        for global in source.globals() {
            if global.value().is_used() && global.initializer().is_some_and(holds_addresses) {
                offsets.insert(global.value(), table.append(source, b, global)?);
            }
        }
        let mut relocations = Vec::new();
        for (place, address) in std::mem::take(&mut table.addresses) {
            let (target, addend) = resolve(source, address).ok_or_else(|| unsupported(address))?;
            let start = match offsets.get(&target.value()) {
                Some(&start) => start,
                None => table.append(source, b, target)?,
            };
            offsets.insert(target.value(), start);
            relocations.push([place, start.wrapping_add(addend)]);
        }
        if relocations.is_empty() {
            return Ok(None);
        }
        let (module, align) = (b.module(), u64::from(table.align()));
        let memory = ConstantData::of_words(&vec![0; ((table.len() + align) / 8 - 1) as usize])
            .define_writable(module);
        let pool = Self {
            memory: memory.value(),
            align,
            offsets,
        };
        pool.define_entry(module, &relocation_entry(symbol), &table, &relocations);
        Ok(Some(pool))
    }

    /// The address of the copy of `old`, if that is in the pool.
    pub(super) fn address(&self, b: &Builder<'_, 'c>, old: Global<'c>) -> Option<Value<'c>> {
        let &offset = self.offsets.get(&old.value())?;
        Some(b.offset(self.start(b), offset))
    }

    fn start(&self, b: &Builder<'_, 'c>) -> Value<'c> {
        let memory = b.freeze(self.memory);
        match self.align {
            ..=8 => memory,
            align => b.advance(memory, padding(b, memory, align)),
        }
    }

    /// Each of `relocations` is two offsets in the pool: where an address goes, and where it leads.
    fn define_entry(
        &self,
        module: &Module<'c>,
        symbol: &str,
        content: &ConstantData<'c>,
        relocations: &[[u64; 2]],
    ) {
        let (context, int) = (module.context(), module.context().int(64));
        let list = ConstantData::of_words(relocations.as_flattened());
        let function = module.add_function(symbol, context.void().function(&[]));
        function.set_calling_convention(SPIR_KERNEL);
        let b = Builder::at_end(module, function.append_block());
        let pool = self.start(&b);
        let [words, pairs] = [content, &list].map(|data| b.freeze(data.define(module)));
        let read = |table, at| {
            let word = b.load(int, b.advance(table, at));
            word.set_alignment(8);
            word
        };
        for_each_offset(&b, content.len(), 8, |at| {
            b.store(read(words, at), b.advance(pool, at))
                .set_alignment(8);
        });
        for_each_offset(&b, list.len(), 16, |at| {
            let (place, target) = (read(pairs, at), read(pairs, b.add(at, int.constant(8))));
            let address = b.add(b.reinterpret(pool, int), target);
            // A packed struct can hold a reference at any offset.
            b.store(address, b.advance(pool, place)).set_alignment(1);
        });
        b.ret(None);
    }
}

/// Writes a loop over the multiples of `step` below `end`, which is one of them and is not 0.
fn for_each_offset<'c>(b: &Builder<'_, 'c>, end: u64, step: u64, work: impl FnOnce(Value<'c>)) {
    let (int, before, body, after) = (b.context().int(64), b.block(), b.new_block(), b.new_block());
    b.jump(body);
    b.move_to_end(body);
    let at = b.phi(int);
    work(at);
    let next = b.add(at, int.constant(step));
    at.add_incoming(int.zero(), before);
    at.add_incoming(next, body);
    let is_done = b.icmp(IntPredicate::Eq, next, int.constant(end));
    b.branch(is_done, after, body);
    b.move_to_end(after);
}

/// The global that a constant address is in, and its offset there.
fn resolve<'c>(source: &Module<'c>, address: Value<'c>) -> Option<(Global<'c>, u64)> {
    let pointer = match address.operation() {
        Some(Opcode::PtrToInt) if address.ty().bits() == Some(64) => address.operand(0),
        _ => address,
    };
    let (base, offset) = strip_constant_offsets(source, pointer);
    Some((base.as_global()?, offset))
}
