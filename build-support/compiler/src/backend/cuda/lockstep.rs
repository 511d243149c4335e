//! What the work-items of one thread have in common as they run in step, and what that thread then costs.
//!
//! They lie along one or more axes. A value that is uniform along an axis is computed once for each line of that axis,
//! so in a tile of a matrix product, each row shares one load and each column another.
//!
//! Neighbouring work-items mostly agree on a condition that depends only on their place, so the thread *speculates* that
//! they do. If they do not, it starts again and runs them one by one.

use super::facts::KernelFacts;
use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst, InstId};
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use crate::ir::intrinsics::{Variance, properties};
use aptus_core::abi::ParamKind;
use aptus_llvm::{Module, Opcode, Ordering, TypeKind};
use std::collections::HashSet;

pub(super) struct Lockstep {
    /// Which values and branches differ between any two of the work-items.
    pub(super) uniformity: Uniformity,
    /// The same for each axis alone, if there are several.
    along_axes: Vec<Uniformity>,
    /// The work-items along each axis. They are numbered with the first axis fastest.
    items: Vec<usize>,
}

impl Lockstep {
    pub(super) fn new<'c>(
        module: &Module<'c>,
        kernel: &KernelFacts<'_, 'c>,
        axes: &[usize],
    ) -> Self {
        let mut scope = WithinThread {
            kernel,
            axes,
            speculated: speculable_conditions(kernel),
        };
        let uniformity = scope.analyse(module);
        let along = |axes| {
            scope.axes = axes;
            Uniformity::new(module, &kernel.cfg, &scope)
        };
        Self {
            uniformity,
            along_axes: axes
                .chunks(1)
                .filter(|_| axes.len() > 1)
                .map(along)
                .collect(),
            items: vec![2; axes.len()],
        }
    }

    pub(super) fn set_items(&mut self, items: &[u64]) {
        self.items = items.iter().map(|&it| it as usize).collect();
    }

    fn count(&self) -> usize {
        self.items.iter().product()
    }

    /// Whether no work-item of the thread can be elsewhere while one is at `block`.
    pub(super) fn is_convergent(&self, block: BlockId) -> bool {
        self.uniformity.waiting(block).is_empty()
    }

    /// The first work-item for which the instruction is sure to give what it gives for `item`.
    pub(super) fn first_alike(&self, cfg: &Cfg, id: InstId, item: usize) -> usize {
        if !self.is_convergent(cfg.insts[id].block) {
            return item;
        }
        if self.uniformity.inst_shape(id).is_uniform() {
            return 0;
        }
        let (mut first, mut step) = (item, 1);
        for (along, items) in self.along_axes.iter().zip(&self.items) {
            if along.inst_shape(id).is_uniform() {
                first -= item / step % items * step;
            }
            step *= items;
        }
        first
    }

    /// How often the thread has to compute each instruction.
    pub(super) fn copies(&self, cfg: &Cfg) -> Vec<usize> {
        let last = self.count() - 1;
        let copies = |id| match self.first_alike(cfg, id, last) {
            0 => 1,
            first if first == last => last + 1,
            _ => (0..=last)
                .filter(|&it| self.first_alike(cfg, id, it) == it)
                .count(),
        };
        (0..cfg.insts.len()).map(copies).collect()
    }

    /// The instructions of the thread, but for those that all its work-items share.
    pub(super) fn instructions(&self, cfg: &Cfg) -> usize {
        let (copies, mut count) = (self.copies(cfg), 0);
        for start in (0..cfg.blocks.len()).filter(|&block| self.is_convergent(block)) {
            count += copies[cfg.blocks[start].insts.clone()]
                .iter()
                .filter(|&&it| it > 1)
                .sum::<usize>();
            // Each way into the serialised blocks gets its own copy of all that follow.
            let (mut pending, mut seen) = (cfg.blocks[start].exit.successors(), HashSet::new());
            while let Some(block) = pending.pop() {
                if !self.is_convergent(block) && seen.insert(block) {
                    count += (cfg.blocks[block].insts.len() + 1) * self.count();
                    pending.extend(cfg.blocks[block].exit.successors());
                }
            }
        }
        count
    }

    /// The most 32-bit words of varying values that are alive at once. Addresses and indices count
    /// for nothing, as those of one work-item mostly follow from another's.
    pub(super) fn registers<'c>(&self, module: &Module<'c>, cfg: &Cfg<'c>) -> u64 {
        let mut last_use: Vec<_> = (0..cfg.insts.len()).collect();
        let mut holds_data = vec![false; cfg.insts.len()];
        for (id, inst) in cfg.insts.iter().enumerate() {
            let kind = inst.value.ty().scalar().kind();
            holds_data[id] = matches!(inst.opcode, Opcode::Load | Opcode::Phi)
                || matches!(kind, TypeKind::Float(_));
            for operand in inst.operands.iter().filter_map(|operand| operand.inst) {
                last_use[operand] = last_use[operand].max(id);
                holds_data[id] |= holds_data[operand] && self.is_varying(operand);
            }
            // A narrow product that can wrap is a hash or the like, and no index.
            holds_data[id] |= inst.opcode == Opcode::Mul
                && matches!(kind, TypeKind::Int(8..64))
                && !inst.value.has_nsw();
        }
        let mut change = vec![0i64; cfg.insts.len()];
        for (id, copies) in self.copies(cfg).into_iter().enumerate() {
            if holds_data[id] && last_use[id] > id && copies > 1 {
                let words = module.store_size_of(cfg.insts[id].value.ty()).div_ceil(4) as i64;
                change[id] += words * copies as i64;
                change[last_use[id]] -= words * copies as i64;
            }
        }
        let alive = change.into_iter().scan(0, |alive, change| {
            *alive += change;
            Some(*alive as u64)
        });
        alive.max().unwrap_or(0)
    }

    fn is_varying(&self, id: InstId) -> bool {
        !self.uniformity.inst_shape(id).is_uniform()
    }
}

/// Whether the instruction can be part of a lock, which work-items that run in step could not hand to each other.
pub(super) fn needs_own_thread(inst: &Inst) -> bool {
    use Ordering::{NotAtomic, Relaxed, Unordered};
    match inst.opcode {
        Opcode::CmpXchg | Opcode::Fence => true,
        Opcode::Load | Opcode::AtomicRmw => {
            !matches!(inst.value.ordering(), NotAtomic | Unordered | Relaxed)
        }
        _ => false,
    }
}

/// The branch conditions that depend on nothing but a work-item's place, such as a test for the edge of a grid,
/// and that come where the thread can still start again.
fn speculable_conditions(kernel: &KernelFacts) -> HashSet<InstId> {
    let cfg = &kernel.cfg;
    let mut is_geometric = vec![false; cfg.insts.len()];
    let mut can_restart = vec![false; cfg.blocks.len()];
    let mut has_read = false;
    for (id, block) in cfg.blocks.iter().enumerate() {
        can_restart[id] = !kernel.portable.uses_work_group
            && block.predecessors.iter().all(|&before| can_restart[before]);
        for inst_id in block.insts.clone() {
            let inst = &cfg.insts[inst_id];
            // A second run writes the same to its own element, unless the first has changed what it reads.
            let is_repeatable = !has_read
                && inst.opcode == Opcode::Store
                && kernel.param_kind(inst) == Some(ParamKind::Element);
            can_restart[id] &= !kernel.writes_outside(inst) || is_repeatable;
            has_read |= kernel.reads_changing(inst);
            let reads_data =
                inst.opcode == Opcode::Load && kernel.param_kind(inst) != Some(ParamKind::Value);
            let mut operands = inst.operands.iter().filter_map(|operand| operand.inst);
            is_geometric[inst_id] = can_restart[id]
                && !reads_data
                && !matches!(inst.opcode, Opcode::Phi | Opcode::Alloca)
                && operands.all(|id| is_geometric[id]);
        }
    }
    let conditions = cfg.blocks.iter().filter_map(|block| match block.exit {
        Exit::Branch { condition, .. } => condition.inst,
        _ => None,
    });
    conditions.filter(|&id| is_geometric[id]).collect()
}

/// The scope of the work-items of one thread that differ only along some axes.
struct WithinThread<'a, 'c> {
    kernel: &'a KernelFacts<'a, 'c>,
    axes: &'a [usize],
    /// The conditions that the thread takes to be uniform, and confirms as it runs.
    speculated: HashSet<InstId>,
}

impl<'c> WithinThread<'_, 'c> {
    /// A speculation can be confirmed only in a convergent block, so this drops the others until none is left.
    fn analyse(&mut self, module: &Module<'c>) -> Uniformity {
        loop {
            let (cfg, before) = (&self.kernel.cfg, self.speculated.len());
            let uniformity = Uniformity::new(module, cfg, self);
            (self.speculated).retain(|&id| uniformity.waiting(cfg.insts[id].block).is_empty());
            if self.speculated.len() == before {
                return uniformity;
            }
        }
    }
}

impl Scope for WithinThread<'_, '_> {
    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        let varies = match inst.callee {
            Callee::Aptus(intrinsic) => match properties(intrinsic).variance {
                Variance::Operands => return None,
                // The work-items of a thread are in one work-group, and have one lane.
                Variance::WorkGroup | Variance::Lane => return Some(Shape::UNIFORM),
                Variance::Axis(axis) => self.axes.contains(&axis),
                Variance::Linear | Variance::SubGroup | Variance::Exchange | Variance::Unique => {
                    true
                }
            },
            _ if inst.opcode == Opcode::Alloca => true,
            // Loads from memory that can change stay apart here. LLVM merges those that are sure to read the same.
            _ => inst.opcode == Opcode::Load && !self.kernel.is_read_only(inst),
        };
        varies.then_some(Shape::Varying)
    }

    fn speculate(&self, id: InstId, _: &Uniformity) -> Option<Shape> {
        self.speculated.contains(&id).then_some(Shape::UNIFORM)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_facts;
    use super::*;
    use crate::ir::PortableKernel;
    use crate::testing::kernel;

    #[test]
    fn a_value_is_shared_along_each_axis_that_it_does_not_depend_on() {
        let ir = "define void @aptus.kernel(ptr %p, i64 %len) {
              %x = call i64 @aptus.global_id.0()
              %y = call i64 @aptus.global_id.1()
              %twice = add i64 %len, %len
              %both = add i64 %x, %y
              ret void
            }";
        let portable = PortableKernel {
            rank: 2,
            ..kernel(&[ParamKind::Slice])
        };
        with_facts(ir, &portable, |module, kernel| {
            let mut lockstep = Lockstep::new(module, kernel, &[0, 1]);
            lockstep.set_items(&[2, 4]);
            assert_eq!(lockstep.copies(&kernel.cfg), [2, 4, 1, 8]);
            let alike = [0, 1, 2, 3].map(|id| lockstep.first_alike(&kernel.cfg, id, 5));
            assert_eq!(alike, [1, 4, 0, 5]);
        });
    }

    #[test]
    fn only_a_condition_on_the_place_is_speculated_while_the_thread_can_start_again() {
        let speculated = |kind, before: &str, operand: &str| {
            let ir = format!(
                "define void @aptus.kernel(ptr %p, i64 %len) {{
                  %id = call i64 @aptus.global_id.0()
                  {before}
                  %c = icmp ult i64 {operand}, %len
                  br i1 %c, label %then, label %end
                then:
                  br label %end
                end:
                  ret void
                }}"
            );
            with_facts(&ir, &kernel(&[kind]), |_, kernel| {
                speculable_conditions(kernel).len() == 1
            })
        };
        let (load, store) = ("%x = load i64, ptr %p", "store i32 0, ptr %p");
        assert!(speculated(ParamKind::Scatter, "", "%id"));
        assert!(!speculated(ParamKind::Scatter, load, "%x"));
        assert!(!speculated(ParamKind::Scatter, store, "%id"));
        assert!(speculated(ParamKind::Element, store, "%id"));
        assert!(!speculated(
            ParamKind::Element,
            &format!("{load} {store}"),
            "%id"
        ));
    }
}
