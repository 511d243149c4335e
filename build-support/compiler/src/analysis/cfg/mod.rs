//! A kernel as numbered instructions and blocks, in the order in which work-items that run side by side visit them.

mod order;

use crate::ir::intrinsics::{Effect, is_hint, properties};
use crate::ir::kernel_function;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{BasicBlock, Function, LlvmError, Module, Opcode, Terminator, Value};
use order::order;
use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

pub(crate) type BlockId = usize;
pub(crate) type InstId = usize;

/// Puts every function in the form that [`Cfg`] reads.
pub(crate) fn canonicalise(module: &mut Module) -> Result<(), LlvmError> {
    let is_reducible = |function: Function| {
        let basic_blocks = function.blocks();
        let numbers: HashMap<_, _> = basic_blocks.iter().copied().zip(0..).collect();
        let successors = |basic_block: &BasicBlock| {
            basic_block
                .successors()
                .iter()
                .map(|next| numbers[next])
                .collect()
        };
        basic_blocks.is_empty()
            || order::is_reducible(&basic_blocks.iter().map(successors).collect::<Vec<_>>())
    };
    // Where loops with several ways in are nested, `fix-irreducible` leaves phis incomplete, so it gets none.
    let mend = match module.functions().into_iter().all(is_reducible) {
        true => "",
        false => "reg2mem,fix-irreducible,mem2reg,instsimplify,",
    };
    module.run_passes(
        &format!("function(lower-switch,{mend}loop-simplify,lcssa)"),
        None,
    )
}

/// A function that has been through [`canonicalise`].
///
/// It borrows the module, and passes take that mutably, so it cannot outlive the code that it describes.
pub(crate) struct Cfg<'c> {
    /// The first is the entry. The last is [`Exit::Finish`], and empty.
    pub(crate) blocks: Vec<Block<'c>>,
    pub(crate) insts: Vec<Inst<'c>>,
}

/// A block, or the part of one up to a barrier.
pub(crate) struct Block<'c> {
    pub(crate) basic_block: BasicBlock<'c>,
    pub(crate) insts: Range<InstId>,
    pub(crate) exit: Exit<'c>,
    pub(crate) predecessors: Vec<BlockId>,
    /// The header of the innermost loop that holds the block.
    pub(crate) loop_header: Option<BlockId>,
    /// Whether a work-item can get from here to the end without a panic.
    pub(crate) can_finish: bool,
}

/// An instruction other than a terminator.
pub(crate) struct Inst<'c> {
    pub(crate) value: Value<'c>,
    pub(crate) opcode: Opcode,
    pub(crate) callee: Callee,
    /// Of a call, its arguments.
    pub(crate) operands: Vec<Operand<'c>>,
    /// Of a phi, the block that each operand comes from.
    pub(crate) incoming: Vec<BlockId>,
    pub(crate) block: BlockId,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Callee {
    None,
    Aptus(Intrinsic),
    /// Without the `llvm.` and the type suffixes.
    Llvm(String),
    Other(String),
}

impl Callee {
    pub(crate) fn is_barrier(&self) -> bool {
        self.effect() == Some(Effect::Barrier)
    }

    fn effect(&self) -> Option<Effect> {
        match *self {
            Self::Aptus(intrinsic) => Some(properties(intrinsic).effect),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Operand<'c> {
    pub(crate) value: Value<'c>,
    /// `None` for a constant or a parameter.
    pub(crate) inst: Option<InstId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Exit<'c> {
    Jump(BlockId),
    Branch {
        condition: Operand<'c>,
        then: BlockId,
        otherwise: BlockId,
    },
    /// Panics at `site` unless `condition` is as `expected`. One work-item's panic stops all, so this parts none.
    Check {
        condition: Operand<'c>,
        expected: bool,
        site: u32,
        next: BlockId,
    },
    /// The block's last instruction is a barrier.
    Barrier(BlockId),
    Panic(u32),
    Unreachable,
    Finish,
}

impl<'c> Exit<'c> {
    pub(crate) fn successors(self) -> Vec<BlockId> {
        match self {
            Self::Jump(next) | Self::Check { next, .. } | Self::Barrier(next) => vec![next],
            Self::Branch {
                then, otherwise, ..
            } => vec![then, otherwise],
            Self::Panic(_) | Self::Unreachable | Self::Finish => Vec::new(),
        }
    }

    pub(crate) fn condition(self) -> Option<Operand<'c>> {
        match self {
            Self::Branch { condition, .. } | Self::Check { condition, .. } => Some(condition),
            _ => None,
        }
    }

    fn map(
        mut self,
        block: impl Fn(BlockId) -> BlockId,
        operand: impl Fn(Value<'c>) -> Operand<'c>,
    ) -> Self {
        match &mut self {
            Self::Jump(next) | Self::Barrier(next) => *next = block(*next),
            Self::Branch {
                condition,
                then,
                otherwise,
            } => {
                (*condition, *then, *otherwise) =
                    (operand(condition.value), block(*then), block(*otherwise));
            }
            Self::Check {
                condition, next, ..
            } => (*condition, *next) = (operand(condition.value), block(*next)),
            Self::Panic(_) | Self::Unreachable | Self::Finish => {}
        }
        self
    }
}

impl Inst<'_> {
    pub(crate) fn llvm_intrinsic(&self) -> Option<&str> {
        match &self.callee {
            Callee::Llvm(name) => Some(name),
            _ => None,
        }
    }

    /// The position of the address among the operands of an instruction that reads or writes memory.
    pub(crate) fn address_index(&self) -> Option<usize> {
        match (self.opcode, self.callee.effect()) {
            (Opcode::Store, _) => Some(1),
            (Opcode::Load | Opcode::AtomicRmw | Opcode::CmpXchg, _) | (_, Some(Effect::Atomic)) => {
                Some(0)
            }
            _ => None,
        }
    }
}

/// A block before it has its place in the order.
struct Part<'c> {
    basic_block: BasicBlock<'c>,
    instructions: Vec<(Value<'c>, Callee)>,
    exit: Exit<'c>,
}

impl<'c> Cfg<'c> {
    pub(crate) fn of_kernel(module: &'c Module) -> Self {
        Self::new(module, kernel_function(module))
    }

    pub(crate) fn new(_module: &'c Module, function: Function<'c>) -> Self {
        let (mut parts, last_parts) = split(function);
        fold_panics(&mut parts);
        let finish = parts.len() - 1;
        let mut successors: Vec<_> = parts.iter().map(|part| part.exit.successors()).collect();
        for successors in &mut successors {
            successors.retain(|&next| next != finish);
        }
        let mut order = order(&successors);
        order.blocks.push(finish);

        let mut block_of = vec![usize::MAX; parts.len()];
        let mut inst_of = HashMap::new();
        for (block, &part) in order.blocks.iter().enumerate() {
            block_of[part] = block;
            for &(instruction, _) in &parts[part].instructions {
                inst_of.insert(instruction, inst_of.len());
            }
        }
        let operand = |value| Operand {
            value,
            inst: inst_of.get(&value).copied(),
        };

        let mut cfg = Self {
            blocks: Vec::new(),
            insts: Vec::new(),
        };
        for (block, &index) in order.blocks.iter().enumerate() {
            let first = cfg.insts.len();
            for (value, callee) in std::mem::take(&mut parts[index].instructions) {
                let opcode = value.opcode().expect("a basic_block holds instructions");
                let (operands, incoming) = match opcode {
                    Opcode::Call => (value.arguments(), Vec::new()),
                    Opcode::Phi => (value.incoming().into_iter())
                        .map(|(value, basic_block)| (value, block_of[last_parts[&basic_block]]))
                        .filter(|&(_, from)| from != usize::MAX)
                        .unzip(),
                    _ => (value.operands(), Vec::new()),
                };
                let operands = operands.into_iter().map(operand).collect();
                cfg.insts.push(Inst {
                    value,
                    opcode,
                    callee,
                    operands,
                    incoming,
                    block,
                });
            }
            cfg.blocks.push(Block {
                basic_block: parts[index].basic_block,
                insts: first..cfg.insts.len(),
                exit: parts[index].exit.map(|part| block_of[part], operand),
                predecessors: Vec::new(),
                loop_header: order.loop_header[index].map(|header| block_of[header]),
                can_finish: false,
            });
        }
        cfg.link_backwards();
        cfg
    }

    fn link_backwards(&mut self) {
        for block in 0..self.blocks.len() {
            for next in self.blocks[block].exit.successors() {
                self.blocks[next].predecessors.push(block);
            }
        }
        let mut work = vec![self.blocks.len() - 1];
        while let Some(block) = work.pop() {
            if !std::mem::replace(&mut self.blocks[block].can_finish, true) {
                work.extend(&self.blocks[block].predecessors);
            }
        }
    }

    pub(crate) fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        let insts = self.blocks[block].insts.clone();
        insts.take_while(|&inst| self.insts[inst].opcode == Opcode::Phi)
    }

    /// Whether branch weights say that work-items seldom come to `block`.
    pub(crate) fn is_rare(&self, block: BlockId) -> bool {
        const ODDS: u64 = 100;
        let &[from] = &self.blocks[block].predecessors[..] else {
            return false;
        };
        let Block {
            basic_block, exit, ..
        } = self.blocks[from];
        match (exit, &basic_block.last_instruction().branch_weights()[..]) {
            (Exit::Branch { then, .. }, &[taken, other]) if then == block => taken * ODDS < other,
            (Exit::Branch { .. }, &[other, taken]) => taken * ODDS < other,
            _ => false,
        }
    }

    /// The blocks of each loop, from its header to its latch.
    pub(crate) fn loops(&self) -> impl Iterator<Item = RangeInclusive<BlockId>> {
        self.blocks.iter().enumerate().filter_map(|(id, block)| {
            let latch = block.predecessors.last().filter(|&&latch| latch >= id)?;
            Some(id..=*latch)
        })
    }

    /// A guess at how often a work-item runs each block, from the loops around it.
    pub(crate) fn frequencies(&self) -> Vec<f32> {
        /// The turns that a loop is taken to make.
        const TURNS: f32 = 16.0;
        let mut often = vec![1.0; self.blocks.len()];
        for block in self.loops().flatten() {
            often[block] *= TURNS;
        }
        often
    }

    pub(crate) fn has_loops(&self) -> bool {
        self.blocks.iter().any(|block| block.loop_header.is_some())
    }

    pub(crate) fn calls(&self, wanted: impl Fn(Intrinsic) -> bool) -> bool {
        let mut callees = self.insts.iter().map(|inst| &inst.callee);
        callees.any(|callee| matches!(callee, &Callee::Aptus(intrinsic) if wanted(intrinsic)))
    }
}

fn callee(instruction: Value) -> Callee {
    let Some(function) = instruction.callee() else {
        return Callee::None;
    };
    if let Some(name) = function.intrinsic_name() {
        return Callee::Llvm(name["llvm.".len()..].to_owned());
    }
    let name = function.name();
    Intrinsic::from_symbol(&name).map_or(Callee::Other(name), Callee::Aptus)
}

/// Cuts blocks at barriers. A block's first part has the block's index; the map gives its last part.
fn split<'c>(function: Function<'c>) -> (Vec<Part<'c>>, HashMap<BasicBlock<'c>, usize>) {
    const FINISH: usize = usize::MAX;
    let basic_blocks = function.blocks();
    let first_parts: HashMap<_, _> = basic_blocks.iter().copied().zip(0..).collect();
    let empty = |basic_block| Part {
        basic_block,
        instructions: Vec::new(),
        exit: Exit::Finish,
    };
    let mut parts: Vec<_> = basic_blocks.iter().copied().map(empty).collect();
    let mut last_parts = HashMap::new();
    for (mut part, &basic_block) in basic_blocks.iter().enumerate() {
        let mut instructions = basic_block.instructions();
        instructions.pop();
        let mut panic = None;
        for instruction in instructions {
            let callee = callee(instruction);
            if callee == Callee::Aptus(Intrinsic::Panic) {
                let site = instruction
                    .operand(0)
                    .as_u64()
                    .expect("panic sites are constants");
                panic = Some(Exit::Panic(site as u32));
                break;
            }
            let is_barrier = callee.is_barrier();
            if !matches!(&callee, Callee::Llvm(name) if is_hint(name)) {
                parts[part].instructions.push((instruction, callee));
            }
            if is_barrier {
                parts[part].exit = Exit::Barrier(parts.len());
                part = parts.len();
                parts.push(empty(basic_block));
            }
        }
        last_parts.insert(basic_block, part);
        parts[part].exit = panic.unwrap_or_else(|| match basic_block.terminator() {
            Terminator::Return => Exit::Jump(FINISH),
            Terminator::Unreachable => Exit::Unreachable,
            Terminator::Jump(to) => Exit::Jump(first_parts[&to]),
            Terminator::Branch {
                then, otherwise, ..
            } if then == otherwise => Exit::Jump(first_parts[&then]),
            Terminator::Branch {
                condition,
                then,
                otherwise,
            } => Exit::Branch {
                condition: Operand {
                    value: condition,
                    inst: None,
                },
                then: first_parts[&then],
                otherwise: first_parts[&otherwise],
            },
            Terminator::Switch | Terminator::Other => {
                unreachable!("the function is in canonical form")
            }
        });
    }
    let finish = parts.len();
    for part in &mut parts {
        if let Exit::Jump(to @ FINISH) = &mut part.exit {
            *to = finish;
        }
    }
    parts.push(empty(basic_blocks[0]));
    (parts, last_parts)
}

/// Turns the branches that lead straight to a panic into checks. A work-item that is bound to panic
/// may stop anywhere, so what it would do on the way is dropped.
fn fold_panics(parts: &mut [Part]) {
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for index in (0..parts.len()).rev() {
            let folded = match parts[index].exit {
                Exit::Jump(next) | Exit::Barrier(next) => match parts[next].exit {
                    end @ (Exit::Panic(_) | Exit::Unreachable) => end,
                    _ => continue,
                },
                Exit::Branch {
                    condition,
                    then,
                    otherwise,
                } => match (parts[then].exit, parts[otherwise].exit) {
                    (Exit::Unreachable, _) => Exit::Jump(otherwise),
                    (_, Exit::Unreachable) => Exit::Jump(then),
                    (Exit::Panic(site), _) => Exit::Check {
                        condition,
                        expected: false,
                        site,
                        next: otherwise,
                    },
                    (_, Exit::Panic(site)) => Exit::Check {
                        condition,
                        expected: true,
                        site,
                        next: then,
                    },
                    _ => continue,
                },
                _ => continue,
            };
            parts[index].exit = folded;
            changed = true;
        }
    }
}
