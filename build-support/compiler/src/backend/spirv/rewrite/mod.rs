//! Copies a legal kernel into a new module, with address spaces, and with nothing that was not put
//! there on purpose: no flag, attribute, intrinsic, constant expression or undefined value.
//!
//! So `llc` never meets what it would abort on, and reads the text whichever LLVM wrote it.

mod casts;
mod constants;
mod literals;
mod memory;
mod relocation;
mod spaces;
mod table;

use super::builtins::{builtin, by_symbol, is_builtin};
use super::entry::EntryParams;
use super::legalise::{all_may_fuse, computes_in_f64, width};
use super::{kernel_function, unsupported};
use crate::error::Error;
use crate::ir::PortableKernel;
use crate::ir::blocks::reverse_postorder;
use aptus_core::abi::ParamKind;
use aptus_core::fitness::Missing;
use aptus_core::opencl::Argument;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{
    Attribute, BasicBlock, Builder, FastMath, Function, Module, Opcode, Slot, Terminator, Type,
    TypeKind, Value,
};
use casts::resize;
use relocation::Pool;
use spaces::{Space, Spaces};
use std::collections::{HashMap, HashSet};

const SPIR_KERNEL: u32 = 76;

/// Every driver takes 1 KiB of arguments, and each of ours has eight bytes.
const MOST_ARGUMENTS: usize = 128;

/// SPIR-V's scope of a sub-group.
const SUB_GROUP: u32 = 3;

/// The new module, in which the entry is `symbol`, and the arguments that it takes.
pub(super) fn rewrite<'c>(
    source: &Module<'c>,
    kernel: &PortableKernel,
    slots: &EntryParams,
    symbol: &str,
) -> Result<(Module<'c>, Vec<Argument>), Error> {
    let (old, module) = (kernel_function(source), source.context().module(""));
    let used: Vec<_> = (old.params().into_iter().zip(slots))
        .filter_map(|(param, slot)| Some((param, slot.filter(|_| param.is_used())?)))
        .collect();
    if used.len() > MOST_ARGUMENTS {
        return Err(Error::Lacks(Missing::ArgumentSize {
            bytes: 8 * used.len() as u64,
            max: 8 * MOST_ARGUMENTS as u64,
        }));
    }
    let blocks = reverse_postorder(old);
    let spaces = Spaces::infer(source, &blocks, &used);
    let type_of = |&(param, _): &(Value<'c>, _)| {
        spaces
            .pointer_type(source.context(), param)
            .unwrap_or(param.ty())
    };
    let types: Vec<_> = used.iter().map(type_of).collect();
    let function = module.add_function(symbol, source.context().void().function(&types));
    function.set_calling_convention(SPIR_KERNEL);
    for (index, (_, argument)) in used.iter().enumerate() {
        let is_apart = match *argument {
            Argument::Buffer(param) => matches!(
                kernel.params[param].kind,
                ParamKind::Slice | ParamKind::Element
            ),
            Argument::Value(_) | Argument::PanicSlot => true,
            _ => false,
        };
        if is_apart {
            function.add_attribute(Slot::Param(index), Attribute::Flag("noalias"));
        }
    }

    if all_may_fuse(old) {
        module.add_named_metadata(
            "opencl.enable.FP_CONTRACT",
            source.context().metadata_node(&[]),
        );
    }

    let prologue = function.append_block();
    let b = Builder::at_end(&module, prologue);
    let mut rewriter = Rewriter {
        source,
        pool: Pool::define(source, &b, symbol)?,
        b,
        prologue,
        has_f64: computes_in_f64(old),
        spaces,
        values: used
            .iter()
            .map(|&(param, _)| param)
            .zip(function.params())
            .collect(),
        blocks: blocks
            .iter()
            .map(|&block| (block, function.append_block()))
            .collect(),
    };
    rewriter.copy_all(&blocks)?;
    drop(rewriter);
    literals::spell_floats_as_bits(&module, function);
    thaw(function);
    Ok((
        module,
        used.into_iter().map(|(_, argument)| argument).collect(),
    ))
}

/// A `freeze` has kept the builder from folding what is done to a constant pointer into an expression.
fn thaw(function: Function) {
    for freeze in function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::Freeze))
    {
        freeze.replace(freeze.operand(0));
    }
}

struct Rewriter<'m, 'c> {
    source: &'m Module<'c>,
    b: Builder<'m, 'c>,
    /// The first block, which holds private memory and what stands for constants.
    prologue: BasicBlock<'c>,
    /// If not, each `f64` becomes a `u64`, and the module needs no capability for them.
    has_f64: bool,
    spaces: Spaces<'c>,
    pool: Option<Pool<'c>>,
    values: HashMap<Value<'c>, Value<'c>>,
    blocks: HashMap<BasicBlock<'c>, BasicBlock<'c>>,
}

impl<'c> Rewriter<'_, 'c> {
    fn copy_all(&mut self, blocks: &[BasicBlock<'c>]) -> Result<(), Error> {
        let mut phis = Vec::new();
        for block in blocks {
            self.b.move_to_end(self.blocks[block]);
            let mut instructions = block.instructions();
            instructions.pop();
            for instruction in instructions {
                let copy = self.copy(instruction)?;
                self.values.insert(instruction, copy);
                phis.extend(instruction.is(Opcode::Phi).then_some(instruction));
            }
            match block.terminator() {
                Terminator::Return | Terminator::Unreachable => self.b.ret(None),
                Terminator::Jump(to) => self.b.jump(self.blocks[&to]),
                Terminator::Branch {
                    then, otherwise, ..
                } if then == otherwise => self.b.jump(self.blocks[&then]),
                Terminator::Branch {
                    condition,
                    then,
                    otherwise,
                } => {
                    let condition = self.value(condition)?;
                    self.b
                        .branch(condition, self.blocks[&then], self.blocks[&otherwise]);
                }
                Terminator::Switch | Terminator::Other => {
                    return Err(unsupported(block.last_instruction()));
                }
            }
        }
        for phi in phis {
            let (copy, mut seen) = (self.values[&phi], HashSet::new());
            for (value, from) in phi.incoming() {
                if let Some(&from) = self.blocks.get(&from).filter(|_| seen.insert(from)) {
                    self.b.move_before(from.last_instruction());
                    copy.add_incoming(self.value_as(value, copy.ty())?, from);
                }
            }
        }
        self.finish_prologue(self.blocks[&blocks[0]]);
        Ok(())
    }

    /// The type of the copy of `value`.
    fn type_of(&self, value: Value<'c>) -> Result<Type<'c>, Error> {
        let context = self.b.context();
        match value.ty().kind() {
            TypeKind::Float(64) if !self.has_f64 => Ok(context.int(64)),
            TypeKind::Int(1 | 8 | 16 | 32 | 64) | TypeKind::Float(32 | 64) => Ok(value.ty()),
            _ => (self.spaces.pointer_type(context, value)).ok_or_else(|| unsupported(value)),
        }
    }

    fn value(&mut self, value: Value<'c>) -> Result<Value<'c>, Error> {
        match self.values.get(&value) {
            Some(&copy) if value.is(Opcode::Alloca) => Ok(self.variable_address(value, copy)),
            Some(&copy) => Ok(copy),
            None => self.constant(value),
        }
    }

    /// The copy of `value` as a `ty`, which differs from its own type at most in address space.
    fn value_as(&mut self, value: Value<'c>, ty: Type<'c>) -> Result<Value<'c>, Error> {
        if value.is_undefined() || value.is_zero() {
            return Ok(ty.zero());
        }
        let copy = self.value(value)?;
        Ok(self.b.cast(Opcode::AddrSpaceCast, copy, ty))
    }

    /// Copies an instruction or a constant expression.
    fn copy(&mut self, it: Value<'c>) -> Result<Value<'c>, Error> {
        use Opcode::*;
        let opcode = it.operation().ok_or_else(|| unsupported(it))?;
        match opcode {
            Call => return self.call(it),
            Alloca | Load | Store | AtomicRmw | CmpXchg | ExtractValue | Fence => {
                return self.access(it);
            }
            _ => {}
        }
        let ty = self.type_of(it)?;
        let copy = match opcode {
            Phi => return Ok(self.b.phi(ty)),
            Freeze => return self.value_as(it.operand(0), ty),
            Gep => return self.address(it, ty),
            Select => {
                let (then, otherwise) = (
                    self.value_as(it.operand(1), ty)?,
                    self.value_as(it.operand(2), ty)?,
                );
                let condition = self.value(it.operand(0))?;
                return Ok(self.b.select(condition, then, otherwise));
            }
            _ => (it.operands().into_iter())
                .map(|operand| self.number(operand))
                .collect::<Result<Vec<_>, _>>()?,
        };
        let b = &self.b;
        let result = match (opcode, &copy[..]) {
            (ICmp, &[x, y]) => b.icmp(it.int_predicate(), x, y),
            (FCmp, &[x, y]) => b.fcmp(it.float_predicate(), x, y),
            (FNeg, &[x]) => b.fneg(x),
            // A driver would take a longer shift for undefined, where a `freeze` has made it some value.
            (Shl | LShr | AShr, &[x, amount]) => {
                let last = 8 * self.source.size_of(ty) - 1;
                b.binary(opcode, x, b.and(amount, ty.constant(last)))
            }
            // Drivers look for sums when they ask whether neighbours have neighbouring addresses.
            (Or, &[x, y]) if it.is_disjoint_or() && width(ty) >= 32 => b.add(x, y),
            (_, &[x, y]) if opcode.is_binary() => b.binary(opcode, x, y),
            (ZExt | SExt | Trunc, &[x]) => resize(b, x, ty, opcode == SExt),
            (PtrToInt, &[x]) => resize(b, x, ty, false),
            (IntToPtr, &[x]) => b.cast(opcode, b.freeze(x), ty),
            (_, &[x]) if opcode.is_cast() => b.cast(opcode, x, ty),
            _ => return Err(unsupported(it)),
        };
        if opcode == FDiv && it.fast_math().contains(FastMath::RECIPROCAL) {
            result.add_fast_math(FastMath::RECIPROCAL);
        }
        Ok(result)
    }

    /// The copy of `value`, or if that is a pointer, its address among those of all spaces.
    fn number(&mut self, value: Value<'c>) -> Result<Value<'c>, Error> {
        let (context, ty) = (self.b.context(), self.type_of(value)?);
        let Some(space) = self.spaces.of(value) else {
            return self.value_as(value, ty);
        };
        let space = if space == Space::Global {
            space
        } else {
            Space::Generic
        };
        let pointer = self.value_as(value, space.pointer(context))?;
        Ok(self.b.reinterpret(pointer, context.int(64)))
    }

    fn call(&mut self, call: Value<'c>) -> Result<Value<'c>, Error> {
        let name = call.callee().ok_or_else(|| unsupported(call))?.name();
        let arguments = call
            .arguments()
            .into_iter()
            .map(|argument| self.number(argument));
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        let (b, word) = (&self.b, self.b.context().int(32));
        let in_sub_group = [&[word.constant(SUB_GROUP)], &arguments[..]].concat();
        Ok(match Intrinsic::from_symbol(&name) {
            Some(Intrinsic::Barrier | Intrinsic::VouchedBarrier) => {
                const LOCAL_AND_GLOBAL_FENCE: u32 = 3;
                builtin(
                    b,
                    "barrier",
                    call.ty(),
                    &[word.constant(LOCAL_AND_GLOBAL_FENCE)],
                )
            }
            Some(Intrinsic::Shuffle) => {
                builtin(b, "__spirv_GroupNonUniformShuffle", word, &in_sub_group)
            }
            Some(Intrinsic::Ballot) => {
                let votes = builtin(
                    b,
                    "__spirv_GroupNonUniformBallot",
                    word.vector(4),
                    &in_sub_group,
                );
                let [low, high] = [0, 1]
                    .map(|half| b.resize(b.extract_element(votes, word.constant(half)), call.ty()));
                b.or(low, b.binary(Opcode::Shl, high, call.ty().constant(32)))
            }
            None if is_builtin(&name) => by_symbol(b, &name, call.ty(), &arguments),
            _ => return Err(unsupported(call)),
        })
    }
}
