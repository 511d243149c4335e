//! The pass `lower-to-spir`: copies a legal kernel into a new module in SPIR, the dialect of LLVM that `llc` translates.
//!
//! SPIR has address spaces, calling conventions of its own, and built-ins for barriers and atomics. Copying, rather than
//! changing the module in place, means that the result holds nothing that was not put there on purpose. So `llc` never
//! meets what it would abort on, and reads the text whichever LLVM wrote it.
//!
//! It needs a [legal](super::legalise) kernel that has its entry and whose panics are lowered. Anything else in it is an
//! error for the user. It guarantees:
//!
//! - Each pointer has the narrowest address space that holds all its values.
//! - No intrinsic, constant expression or undefined operand is left, and no flag but `arcp` on a division.
//! - The entry takes only the arguments that it uses, and its first block, the *prologue*, holds every alloca.
//! - A kernel that only moves `f64` values has none, and so needs no capability for them.
//!
//! A `freeze` in the result only keeps the builder from folding a constant, until `remove-freezes`.
//!
//! ```text
//! define void @aptus.kernel(ptr %p, i64 %unused) {    =>    define spir_kernel void @k(ptr addrspace(1) %p) {
//!   store i32 undef, ptr %p                                   store i32 0, ptr addrspace(1) %p
//!   call void @aptus.barrier()                                call spir_func void @_Z7barrierj(i32 3)
//! ```

mod address_spaces;
mod atomics;
mod casts;
mod constant_data;
mod constants;
mod memory;
mod relocation;
#[cfg(test)]
mod tests;

pub(super) use address_spaces::AddressSpace;
pub(super) use memory::private_array;

use super::builtins::{builtin, by_symbol, is_builtin};
use super::legalise::{avoid_fp64::computes_in_f64, bits::width, form_fma::all_may_fuse};
use super::{kernel_function, unsupported};
use crate::error::Error;
use crate::ir::PortableKernel;
use crate::ir::blocks::reverse_postorder;
use address_spaces::AddressSpaces;
use aptus_core::abi::ParamKind::{Element, Slice};
use aptus_core::fitness::Missing;
use aptus_core::opencl::Argument;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{
    Attribute, BasicBlock, Builder, FastMath, Module, Opcode, Slot, Terminator, Type, TypeKind,
    Value,
};
use casts::resize;
use relocation::RelocatedPool;
use std::collections::{HashMap, HashSet};

/// LLVM's number for the calling convention `spir_kernel`.
const SPIR_KERNEL: u32 = 76;

/// Every driver takes 1 KiB of arguments, and each of ours has eight bytes.
const MOST_ARGUMENTS: usize = 128;

/// SPIR-V's number for the scope of a sub-group.
const SUB_GROUP: u32 = 3;

/// OpenCL's flags for a barrier that orders both local and global memory.
const LOCAL_AND_GLOBAL_FENCE: u32 = 3;

/// The parameters that the entry uses, each with its argument. `declared` has what every parameter stands for.
pub(super) fn used_params<'c>(
    module: &Module<'c>,
    declared: &[Option<Argument>],
) -> Result<Vec<(Value<'c>, Argument)>, Error> {
    let params = kernel_function(module).params().into_iter().zip(declared);
    let used: Vec<_> = params
        .filter_map(|(param, argument)| Some((param, argument.filter(|_| param.is_used())?)))
        .collect();
    if used.len() > MOST_ARGUMENTS {
        return Err(Error::Lacks(Missing::ArgumentSize {
            bytes: 8 * used.len() as u64,
            max: 8 * MOST_ARGUMENTS as u64,
        }));
    }
    Ok(used)
}

/// The new module, whose entry is named `symbol` and takes `params`.
pub(super) fn lower_to_spir<'c>(
    source: &Module<'c>,
    kernel: &PortableKernel,
    params: &[(Value<'c>, Argument)],
    symbol: &str,
) -> Result<Module<'c>, Error> {
    let (context, blocks) = (source.context(), reverse_postorder(kernel_function(source)));
    let module = context.module("");
    if all_may_fuse(source) {
        module.add_named_metadata("opencl.enable.FP_CONTRACT", context.metadata_node(&[]));
    }
    let spaces = AddressSpaces::infer(source, &blocks, params);
    let type_of = |it: Value<'c>| {
        spaces
            .of(it)
            .map_or(it.ty(), |space| space.pointer(context))
    };
    let types = Vec::from_iter(params.iter().map(|&(param, _)| type_of(param)));
    let function = module.add_function(symbol, context.void().function(&types));
    function.set_calling_convention(SPIR_KERNEL);
    for (index, &(_, argument)) in params.iter().enumerate() {
        let is_noalias = match argument {
            Argument::Buffer(param) => matches!(kernel.params[param].kind, Slice | Element),
            other => matches!(other, Argument::Value(_) | Argument::PanicSlot),
        };
        if is_noalias {
            function.add_attribute(Slot::Param(index), Attribute::Flag("noalias"));
        }
    }

    let prologue = function.append_block();
    let b = Builder::at_end(&module, prologue);
    let builder = SpirBuilder {
        source,
        pool: RelocatedPool::define(source, &b, symbol)?,
        b,
        prologue,
        has_f64: computes_in_f64(source),
        spaces,
        values: HashMap::from_iter(params.iter().map(|it| it.0).zip(function.params())),
        blocks: HashMap::from_iter(blocks.iter().map(|&it| (it, function.append_block()))),
    };
    builder.copy_blocks(&blocks)?;
    Ok(module)
}

struct SpirBuilder<'m, 'c> {
    source: &'m Module<'c>,
    b: Builder<'m, 'c>,
    /// The first block, which holds private memory and what stands for constants.
    prologue: BasicBlock<'c>,
    /// Whether the kernel computes in `f64`. If not, each `f64` becomes a `u64`.
    has_f64: bool,
    spaces: AddressSpaces<'c>,
    pool: Option<RelocatedPool<'c>>,
    /// The copy of each value of `source` that has one so far.
    values: HashMap<Value<'c>, Value<'c>>,
    blocks: HashMap<BasicBlock<'c>, BasicBlock<'c>>,
}

impl<'c> SpirBuilder<'_, 'c> {
    fn copy_blocks(mut self, blocks: &[BasicBlock<'c>]) -> Result<(), Error> {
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
                    condition,
                    then,
                    otherwise,
                } => {
                    let [then, otherwise] = [then, otherwise].map(|it| self.blocks[&it]);
                    if then == otherwise {
                        self.b.jump(then);
                    } else {
                        let condition = self.value(condition)?;
                        self.b.branch(condition, then, otherwise);
                    }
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
        Builder::at_end(self.b.module(), self.prologue).jump(self.blocks[&blocks[0]]);
        Ok(())
    }

    /// The type of the copy of `value`.
    fn type_of(&self, value: Value<'c>) -> Result<Type<'c>, Error> {
        let context = self.b.context();
        match value.ty().kind() {
            TypeKind::Float(64) if !self.has_f64 => Ok(context.int(64)),
            TypeKind::Int(1 | 8 | 16 | 32 | 64) | TypeKind::Float(32 | 64) => Ok(value.ty()),
            _ => Ok(self
                .spaces
                .of(value)
                .ok_or_else(|| unsupported(value))?
                .pointer(context)),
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
            Alloca | Load | Store => return self.access(it),
            AtomicRmw | CmpXchg => return self.atomic(it),
            ExtractValue if it.operand(0).is(CmpXchg) => return self.exchange_result(it),
            Fence => return Ok(self.fence(it)),
            _ => {}
        }
        let ty = self.type_of(it)?;
        let operands = match opcode {
            Phi => return Ok(self.b.phi(ty)),
            Freeze => return self.value_as(it.operand(0), ty),
            Gep => return self.address(it, ty),
            Select => {
                let then = self.value_as(it.operand(1), ty)?;
                let otherwise = self.value_as(it.operand(2), ty)?;
                let condition = self.value(it.operand(0))?;
                return Ok(self.b.select(condition, then, otherwise));
            }
            _ => self.values_or_addresses(it.operands())?,
        };
        let b = &self.b;
        let result = match (opcode, &operands[..]) {
            (ICmp, &[x, y]) => b.icmp(it.int_predicate(), x, y),
            (FCmp, &[x, y]) => b.fcmp(it.float_predicate(), x, y),
            (FNeg, &[x]) => b.fneg(x),
            // A shift by the width or more is poison, which a `freeze` may have made into some value.
            // No `freeze` reaches the driver, so the shift has to be defined.
            (Shl | LShr | AShr, &[x, amount]) => {
                let last = 8 * self.source.size_of(ty) - 1;
                b.binary(opcode, x, b.and(amount, ty.constant(last)))
            }
            // Drivers see that work-items have consecutive addresses only through an `add`.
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

    /// The copy of `value`, or if that is a pointer, its generic address as an integer.
    fn value_or_address(&mut self, value: Value<'c>) -> Result<Value<'c>, Error> {
        let (context, ty) = (self.b.context(), self.type_of(value)?);
        let space = match self.spaces.of(value) {
            None => return self.value_as(value, ty),
            Some(AddressSpace::Global) => AddressSpace::Global,
            Some(_) => AddressSpace::Generic,
        };
        let pointer = self.value_as(value, space.pointer(context))?;
        Ok(self.b.reinterpret(pointer, context.int(64)))
    }

    fn values_or_addresses(&mut self, values: Vec<Value<'c>>) -> Result<Vec<Value<'c>>, Error> {
        values
            .into_iter()
            .map(|it| self.value_or_address(it))
            .collect()
    }

    fn call(&mut self, call: Value<'c>) -> Result<Value<'c>, Error> {
        let name = call.callee().ok_or_else(|| unsupported(call))?.name();
        let arguments = self.values_or_addresses(call.arguments())?;
        let (b, word) = (&self.b, self.b.context().int(32));
        let in_sub_group = [&[word.constant(SUB_GROUP)], &arguments[..]].concat();
        Ok(match Intrinsic::from_symbol(&name) {
            Some(Intrinsic::Barrier | Intrinsic::VouchedBarrier) => {
                let flags = word.constant(LOCAL_AND_GLOBAL_FENCE);
                builtin(b, "barrier", call.ty(), &[flags])
            }
            Some(Intrinsic::Shuffle) => {
                builtin(b, "__spirv_GroupNonUniformShuffle", word, &in_sub_group)
            }
            Some(Intrinsic::Ballot) => {
                let name = "__spirv_GroupNonUniformBallot";
                let votes = builtin(b, name, word.vector(4), &in_sub_group);
                let [low, high] = [0, 1].map(|it| b.resize(b.extract_lane(votes, it), call.ty()));
                b.or(low, b.binary(Opcode::Shl, high, call.ty().constant(32)))
            }
            None if is_builtin(&name) => by_symbol(b, &name, call.ty(), &arguments),
            _ => return Err(unsupported(call)),
        })
    }
}
