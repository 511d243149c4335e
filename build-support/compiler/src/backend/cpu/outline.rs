//! Outlines a [large](crate::large) function into small ones, so that LLVM's time grows in proportion to the whole.
//!
//! Each *part* is a run of blocks that is entered only at its first. It becomes a function that ends in tail calls of
//! other parts, and a value that another part needs goes through a slot of one *frame*. A loop that fits in a part is
//! never cut, so little of the kernel's time goes on the frame.
//!
//! Every `alloca` must be in the entry block, and no phi may name a block that cannot be reached. The function keeps its
//! variables and the frame, and calls the first part.
//!
//! ```text
//! define @entry(%p) {           define @entry(%p)      { store %p, %frame[0]; call @first(%frame) }
//!   %x = load %p         =>     define @first(%frame)  { %x = load (load %frame[0]); store %x, %frame[1]
//!   ...                                                  ...; musttail call @second(%frame) }
//!   ret %x }                    define @second(%frame) { ...; ret (load %frame[1]) }
//! ```

use crate::analysis::cfg::layout;
use crate::ir::blocks::{erase_unreachable, redirect};
use crate::large::{is_large, run_passes};
use aptus_llvm::{
    Attribute, BasicBlock, Builder, Function, Linkage, LlvmError, Module, Opcode, Slot, Type, Value,
};
use std::collections::HashMap;

/// The most instructions in a part.
const PART_SIZE: usize = 2_000;

const FRAME_ALIGN: u64 = 64;

pub(super) fn outline(module: &mut Module) -> Result<(), LlvmError> {
    module.definitions().into_iter().for_each(erase_unreachable);
    run_passes(module, "function(mem2reg)", None)?;
    for function in module.definitions().into_iter().filter(|&it| is_large(it)) {
        outline_function(module, function, PART_SIZE);
    }
    Ok(())
}

fn outline_function<'c>(module: &Module<'c>, function: Function<'c>, part_size: usize) {
    let (context, first) = (module.context(), function.entry_block());
    let b = Builder::at_end(module, first.insert_before());
    let allocas = first
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Alloca));
    allocas.for_each(|alloca| b.adopt(alloca));
    b.jump(first);
    for block in function.blocks() {
        split_long_block(&b, block, part_size);
    }
    let parts = partition(function, part_size);

    let signature = function.result_type().function(&[context.pointer()]);
    for blocks in &parts {
        let part = module.add_function("part", signature);
        part.set_linkage(Linkage::Internal);
        part.copy_attributes(function, Slot::Function);
        part.add_attribute(Slot::Param(0), Attribute::Flag("noalias"));
        b.move_to_end(part.append_block());
        b.jump(blocks[0]);
        blocks.iter().for_each(|&block| part.adopt(block));
    }
    // The size of the frame is known only at the end.
    b.move_before(function.entry_block().last_instruction());
    let placeholder = b.alloca(context.int(8));
    let mut frame = Frame {
        b,
        whole: function,
        address: placeholder,
        size: 0,
        slots: HashMap::new(),
    };
    parts
        .iter()
        .for_each(|blocks| frame.enter_by_calls(blocks[0]));
    parts
        .iter()
        .for_each(|blocks| frame.pass_values(blocks[0].function()));
    frame.b.move_before(placeholder);
    let memory = frame.b.alloca(context.int(8).array(frame.size));
    memory.set_alignment(FRAME_ALIGN as u32);
    placeholder.replace(memory);
}

/// The block keeps its last instructions, so that the phis which name it stay right.
fn split_long_block<'c>(b: &Builder<'_, 'c>, block: BasicBlock<'c>, part_size: usize) {
    let (instructions, phis) = (block.instructions(), block.phis().len());
    if instructions.len() - phis <= part_size || block == block.function().entry_block() {
        return;
    }
    b.move_to_end(block.function().append_block());
    for branch in block.value().users() {
        redirect(branch.block(), block, b.block());
    }
    instructions[..phis].iter().for_each(|&phi| b.adopt(phi));
    let mut pieces = instructions[phis..].chunks(part_size).peekable();
    pieces.next_back();
    while let Some(piece) = pieces.next() {
        piece.iter().for_each(|&instruction| b.adopt(instruction));
        let next = pieces.peek().map_or(block, |_| b.new_block());
        b.jump(next);
        b.move_to_end(next);
    }
}

/// The blocks of each part. The entry block is in none.
fn partition(function: Function, part_size: usize) -> Vec<Vec<BasicBlock>> {
    let graph = |blocks: &[BasicBlock]| {
        let numbers: HashMap<_, _> = blocks.iter().map(|block| block.value()).zip(0..).collect();
        let successors = |block: &BasicBlock| {
            Vec::from_iter(block.successors().iter().map(|it| numbers[&it.value()]))
        };
        Vec::from_iter(blocks.iter().map(successors))
    };
    let blocks = function.blocks();
    let blocks = Vec::from_iter(
        layout(&graph(&blocks))
            .into_iter()
            .map(|index| blocks[index]),
    );
    // For each block, the first and the last that lead to it, and the instructions before it.
    let (mut sources, mut starts) = (vec![(usize::MAX, 0); blocks.len()], vec![0]);
    for (block, successors) in graph(&blocks).into_iter().enumerate() {
        successors
            .into_iter()
            .for_each(|next: usize| sources[next] = (sources[next].0.min(block), block));
        starts.push(starts[block] + blocks[block].instructions().len());
    }
    // Whether the blocks from `first` to `last` fit in a part, and those from `from` on are entered only from them.
    let can_join = |first: usize, from: usize, last: usize| {
        starts[last + 1] - starts[first] <= part_size
            && sources[from..=last]
                .iter()
                .all(|source| source.0 >= first && source.1 <= last)
    };
    let (mut firsts, mut block) = (Vec::new(), 1);
    while block < blocks.len() {
        let latch = sources[block].1.max(block);
        let joins = firsts
            .last()
            .is_some_and(|&first| can_join(first, block, latch));
        if !joins {
            firsts.push(block);
        }
        block = if joins { latch + 1 } else { block + 1 };
    }
    firsts.push(blocks.len());
    Vec::from_iter(
        firsts
            .windows(2)
            .map(|part| blocks[part[0]..part[1]].to_vec()),
    )
}

struct Frame<'m, 'c> {
    b: Builder<'m, 'c>,
    /// The function that is being outlined, and the frame's address there.
    whole: Function<'c>,
    address: Value<'c>,
    size: u64,
    /// The offset of each value that is stored as soon as it is computed.
    slots: HashMap<Value<'c>, u64>,
}

impl<'c> Frame<'_, 'c> {
    /// Turns each edge from another function to `first`, the first block of a part, into a call of that part.
    fn enter_by_calls(&mut self, first: BasicBlock<'c>) {
        let (part, mut calls) = (first.function(), HashMap::new());
        for branch in first.value().users() {
            let from = branch.block();
            if from.function() == part || calls.contains_key(&from) {
                continue;
            }
            let stub = from.function().append_block();
            redirect(from, first, stub);
            self.b.move_to_end(stub);
            let call = self.b.call(part, &[self.address()]);
            if from.function() != self.whole {
                call.require_tail_call();
            }
            self.b
                .ret(Some(call).filter(|call| call.ty() != self.b.context().void()));
            calls.insert(from, call);
        }
        for old in first.phis() {
            let offset = self.reserve(old.ty());
            self.b.move_before(old);
            let new = self.b.phi(old.ty());
            new.add_incoming(self.load(part, old.ty(), offset), part.entry_block());
            for (value, from) in old.incoming() {
                match calls.get(&from) {
                    Some(&call) => self.store(value, offset, call),
                    None => new.add_incoming(value, from),
                }
            }
            old.replace(new);
        }
    }

    /// Has `part` load each value that another function computes. None can change while the part runs.
    fn pass_values(&mut self, part: Function<'c>) {
        let (mut loaded, own_address) = (HashMap::new(), part.params()[0]);
        for instruction in part.instructions() {
            for (index, value) in instruction.operands().into_iter().enumerate() {
                let is_foreign = match value.opcode() {
                    Some(_) => value.block().function() != part,
                    None => value.is_argument() && value != own_address,
                };
                if is_foreign {
                    let load = loaded.entry(value).or_insert_with(|| {
                        let offset = self.slot(value);
                        self.load(part, value.ty(), offset)
                    });
                    instruction.set_operand(index, *load);
                }
            }
        }
    }

    fn slot(&mut self, value: Value<'c>) -> u64 {
        if let Some(&offset) = self.slots.get(&value) {
            return offset;
        }
        let offset = self.reserve(value.ty());
        let block = if value.is_argument() {
            self.whole.entry_block()
        } else {
            value.block()
        };
        let place = match value.opcode() {
            None | Some(Opcode::Phi | Opcode::Alloca) => block.last_instruction(),
            Some(_) => value.next_instruction().expect("a terminator follows"),
        };
        self.store(value, offset, place);
        self.slots.insert(value, offset);
        offset
    }

    fn alignment(&self, ty: Type<'c>) -> u64 {
        self.b
            .module()
            .size_of(ty)
            .next_power_of_two()
            .min(FRAME_ALIGN)
    }

    fn reserve(&mut self, ty: Type<'c>) -> u64 {
        let offset = self.size.next_multiple_of(self.alignment(ty));
        self.size = offset + self.b.module().size_of(ty);
        offset
    }

    /// That of the frame, in the function where the builder is.
    fn address(&self) -> Value<'c> {
        match self.b.block().function() {
            function if function == self.whole => self.address,
            part => part.params()[0],
        }
    }

    fn store(&self, value: Value<'c>, offset: u64, before: Value<'c>) {
        self.b.move_before(before);
        let store = self.b.store(value, self.b.offset(self.address(), offset));
        store.set_alignment(self.alignment(value.ty()) as u32);
    }

    fn load(&self, part: Function<'c>, ty: Type<'c>, offset: u64) -> Value<'c> {
        self.b.move_before(part.entry_block().last_instruction());
        let load = self.b.load(ty, self.b.offset(self.address(), offset));
        load.set_alignment(self.alignment(ty) as u32);
        load
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::kernel_function;
    use crate::large::MOST_INSTRUCTIONS;
    use crate::testing::{after, with_module};

    const NESTED_LOOPS: &str = "define i32 @aptus.kernel(i32 %n) {
        entry:
          br label %outer
        outer:
          %i = phi i32 [0, %entry], [%k, %latch]
          %square = mul i32 %i, %i
          br label %inner
        inner:
          %j = phi i32 [%square, %outer], [%k, %inner]
          %k = add i32 %j, 1
          %is_odd = trunc i32 %k to i1
          br i1 %is_odd, label %inner, label %latch
        latch:
          %more = icmp ult i32 %k, %n
          br i1 %more, label %outer, label %done
        done:
          ret i32 %square
        }";

    #[test]
    fn a_loop_that_fits_stays_whole_and_one_that_does_not_goes_round_by_tail_calls() {
        let pass = |ir: &mut Module| outline_function(ir, kernel_function(ir), 6);
        insta::assert_snapshot!(after(NESTED_LOOPS, pass), @r"
        define i32 @aptus.kernel(i32 %n) {
          %1 = alloca [16 x i8], align 64
          %2 = getelementptr i8, ptr %1, i64 8
          store i32 %n, ptr %2, align 4
          br label %3
        3:
          %4 = call i32 @part(ptr %1)
          ret i32 %4
        }
        define internal i32 @part(ptr noalias %0) {
          br label %entry
        entry:
          br label %2
        2:
          %3 = getelementptr i8, ptr %0, i64 0
          store i32 0, ptr %3, align 4
          %4 = musttail call i32 @part.1(ptr %0)
          ret i32 %4
        }
        define internal i32 @part.1(ptr noalias %0) {
          %2 = getelementptr i8, ptr %0, i64 0
          %3 = load i32, ptr %2, align 4
          br label %outer
        outer:
          %4 = phi i32 [ %3, %1 ]
          %square = mul i32 %4, %4
          %5 = getelementptr i8, ptr %0, i64 12
          store i32 %square, ptr %5, align 4
          br label %6
        6:
          %7 = getelementptr i8, ptr %0, i64 4
          store i32 %square, ptr %7, align 4
          %8 = musttail call i32 @part.2(ptr %0)
          ret i32 %8
        }
        define internal i32 @part.2(ptr noalias %0) {
          %2 = getelementptr i8, ptr %0, i64 4
          %3 = load i32, ptr %2, align 4
          %4 = getelementptr i8, ptr %0, i64 8
          %5 = load i32, ptr %4, align 4
          br label %inner
        inner:
          %6 = phi i32 [ %3, %1 ], [ %k, %inner ]
          %k = add i32 %6, 1
          %is_odd = trunc i32 %k to i1
          br i1 %is_odd, label %inner, label %latch
        latch:
          %more = icmp ult i32 %k, %5
          br i1 %more, label %7, label %10
        7:
          %8 = getelementptr i8, ptr %0, i64 0
          store i32 %k, ptr %8, align 4
          %9 = musttail call i32 @part.1(ptr %0)
          ret i32 %9
        10:
          %11 = musttail call i32 @part.3(ptr %0)
          ret i32 %11
        }
        define internal i32 @part.3(ptr noalias %0) {
          %2 = getelementptr i8, ptr %0, i64 12
          %3 = load i32, ptr %2, align 4
          br label %done
        done:
          ret i32 %3
        }
        ");
    }

    #[test]
    fn no_function_stays_large() {
        let step = |at| format!("%v{} = mul i32 %v{at}, %v{}\n", at + 1, at / 2);
        let body = String::from_iter((0..MOST_INSTRUCTIONS).map(step));
        let ir =
            format!("define i32 @aptus.kernel(i32 %v0) {{\n{body}ret i32 %v{MOST_INSTRUCTIONS} }}");
        with_module(&ir, |module| {
            outline(module).unwrap();
            module.verify().unwrap();
            assert_eq!(
                module.definitions().len(),
                MOST_INSTRUCTIONS / PART_SIZE + 2
            );
            assert!(!module.definitions().into_iter().any(is_large));
        });
    }
}
