//! Thread coarsening: decides whether a thread should run several work-items, and which.
//!
//! That keeps more loads in flight, shares the loads and arithmetic that the work-items have in common, and pays for each
//! block and barrier once. It costs registers and code. This analysis changes nothing; [`body`](super::body) emits the result.
//!
//! Neighbouring work-items mostly agree on a condition that depends only on their place, so the thread *speculates* that
//! they do. If they do not, it starts again and runs them one by one.

use super::facts::KernelFacts;
use super::predicate::{is_check, split_guards};
use crate::analysis::cfg::{BlockId, Callee, Cfg, Exit, Inst, InstId};
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use crate::ir::intrinsics::{Variance, properties};
use aptus_core::abi::ParamKind;
use aptus_core::cuda::{FREE_BLOCK, WARP};
use aptus_llvm::{Module, Opcode, Ordering, TypeKind};
use std::collections::HashSet;

/// The most instructions that a coarsened thread may have.
const MOST_INSTRUCTIONS: usize = 3000;

/// The most registers that the values of a thread's work-items may need at once, by estimate.
const MOST_REGISTERS: u64 = 128;

/// With this much local memory on a multiprocessor, its work-groups should have this many threads.
const LOCAL_MEMORY_AND_THREADS: (u64, u64) = (100 << 10, 384);

pub(super) struct Coarsening {
    /// The work-items of a thread.
    pub(super) items: u64,
    /// The axis along which they lie.
    pub(super) axis: usize,
    /// The distance from each to the next.
    pub(super) stride: u64,
    /// Which values and branches differ between the work-items of a thread.
    pub(super) uniformity: Uniformity,
}

impl Coarsening {
    /// `None` if each thread should run one work-item.
    pub(super) fn choose<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>) -> Option<Self> {
        let (cfg, portable) = (&kernel.cfg, kernel.portable);
        if cfg.insts.iter().any(|inst| rules_out_coarsening(cfg, inst)) {
            return None;
        }
        let group = match portable.uses_work_group {
            true => Some(portable.work_group_size?.axes()),
            false => None,
        };
        let axis = match group {
            Some(group) => group.iter().rposition(|&extent| extent > 1)?,
            // In one dimension, a kernel with a loop has little to share, and needs all its threads.
            None if portable.rank == 1 && cfg.has_loops() => return None,
            None => usize::from(portable.rank > 1),
        };
        let speculated = match group {
            Some(_) => HashSet::new(),
            None => speculable_conditions(kernel),
        };
        let scope = WithinThread {
            kernel,
            axis,
            speculated,
        };
        let mut coarsening = Self {
            items: 1,
            axis,
            stride: 1,
            uniformity: scope.analyse(module),
        };

        // A serialised loop gains nothing, and a serialised barrier would be wrong.
        for (id, block) in cfg.blocks.iter().enumerate() {
            let must_converge =
                block.loop_header == Some(id) || matches!(block.exit, Exit::Barrier(_));
            if must_converge && !coarsening.is_convergent(id) {
                return None;
            }
        }
        let insts = coarsening.insts_for_each_item(cfg);
        let registers = coarsening.registers_for_each_item(module, cfg);
        let fits = |&items: &u64| {
            items as usize * insts <= MOST_INSTRUCTIONS && items * registers <= MOST_REGISTERS
        };
        if let Some(group) = group {
            let divides = |&items: &u64| divides_group(kernel, group, axis, items);
            coarsening.items = [8, 4, 2].into_iter().filter(fits).find(divides)?;
            coarsening.stride = group[axis] / coarsening.items;
        } else {
            coarsening.items = [4, 2].into_iter().find(fits)?;
            // Neighbouring threads keep neighbouring work-items, so accesses coalesce as before.
            coarsening.stride = if axis == 0 { FREE_BLOCK.into() } else { 1 };
        }
        Some(coarsening)
    }

    /// Whether no work-item of the thread can be elsewhere while one is at `block`.
    pub(super) fn is_convergent(&self, block: BlockId) -> bool {
        self.uniformity.waiting(block).is_empty()
    }

    pub(super) fn is_uniform(&self, inst: InstId) -> bool {
        self.uniformity.inst_shape(inst).is_uniform()
    }

    /// The instructions that each further work-item adds to the thread.
    fn insts_for_each_item(&self, cfg: &Cfg) -> usize {
        let mut count = 0;
        for start in (0..cfg.blocks.len()).filter(|&block| self.is_convergent(block)) {
            let insts = cfg.blocks[start].insts.clone();
            count += insts.filter(|&id| !self.is_uniform(id)).count();
            // Each way into the serialised blocks gets its own copy of all that follow.
            let (mut pending, mut seen) = (cfg.blocks[start].exit.successors(), HashSet::new());
            while let Some(block) = pending.pop() {
                if !self.is_convergent(block) && seen.insert(block) {
                    count += cfg.blocks[block].insts.len() + 1;
                    pending.extend(cfg.blocks[block].exit.successors());
                }
            }
        }
        count
    }

    /// The most 32-bit words of varying values that are alive at once. Addresses and indices count
    /// for nothing, as those of one work-item mostly follow from another's.
    fn registers_for_each_item<'c>(&self, module: &Module<'c>, cfg: &Cfg<'c>) -> u64 {
        let mut last_use: Vec<_> = (0..cfg.insts.len()).collect();
        let mut holds_data = vec![false; cfg.insts.len()];
        for (id, inst) in cfg.insts.iter().enumerate() {
            let kind = inst.value.ty().scalar().kind();
            holds_data[id] = matches!(inst.opcode, Opcode::Load | Opcode::Phi)
                || matches!(kind, TypeKind::Float(_) | TypeKind::Int(..64));
            for operand in inst.operands.iter().filter_map(|operand| operand.inst) {
                last_use[operand] = last_use[operand].max(id);
                holds_data[id] |= holds_data[operand];
            }
        }
        let mut change = vec![0i64; cfg.insts.len()];
        for (id, inst) in cfg.insts.iter().enumerate() {
            if holds_data[id] && last_use[id] > id && !self.is_uniform(id) {
                let words = module.store_size_of(inst.value.ty()).div_ceil(4) as i64;
                change[id] += words;
                change[last_use[id]] -= words;
            }
        }
        let alive = change.into_iter().scan(0, |alive, change| {
            *alive += change;
            Some(*alive as u64)
        });
        alive.max().unwrap_or(0)
    }
}

fn rules_out_coarsening<'c>(cfg: &Cfg<'c>, inst: &Inst<'c>) -> bool {
    use Ordering::{NotAtomic, Relaxed, Unordered};
    match inst.opcode {
        // Each work-item would need its own copy of a private array.
        Opcode::Alloca => true,
        // `ptxas` branches around a guarded atomic, and then moves the loads of the work-items apart again.
        Opcode::AtomicRmw | Opcode::Call if !split_guards(cfg, inst).0.is_empty() => true,
        // These can make a lock, which work-items that run in step could not hand to each other.
        Opcode::CmpXchg | Opcode::Fence => true,
        Opcode::Load | Opcode::AtomicRmw => {
            !matches!(inst.value.ordering(), NotAtomic | Unordered | Relaxed)
        }
        _ => false,
    }
}

/// Whether a work-group leaves enough threads, in whole warps, so that sub-groups stay as they are.
fn divides_group(kernel: &KernelFacts, group: [u64; 3], axis: usize, items: u64) -> bool {
    let threads = group.iter().product::<u64>() / items;
    let (_, local_memory) = kernel.portable.fixed_local_memory();
    let (available, wanted) = LOCAL_MEMORY_AND_THREADS;
    group[axis].is_multiple_of(items)
        && threads.is_multiple_of(WARP.into())
        && available / local_memory.max(1) * threads >= wanted
}

/// The branch conditions that depend on nothing but a work-item's place, such as a test for the edge of a grid,
/// and that come before any effect, so that the thread can start again.
fn speculable_conditions(kernel: &KernelFacts) -> HashSet<InstId> {
    let cfg = &kernel.cfg;
    let mut is_geometric = vec![false; cfg.insts.len()];
    let mut can_restart = vec![false; cfg.blocks.len()];
    for (id, block) in cfg.blocks.iter().enumerate() {
        can_restart[id] = block.predecessors.iter().all(|&before| can_restart[before]);
        for inst_id in block.insts.clone() {
            let inst = &cfg.insts[inst_id];
            can_restart[id] &= !has_effect(inst);
            let reads_data =
                inst.opcode == Opcode::Load && kernel.param_kind(inst) != Some(ParamKind::Value);
            let mut operands = inst.operands.iter().filter_map(|operand| operand.inst);
            is_geometric[inst_id] = can_restart[id]
                && !reads_data
                && inst.opcode != Opcode::Phi
                && operands.all(|id| is_geometric[id]);
        }
    }
    let conditions = cfg.blocks.iter().filter_map(|block| match block.exit {
        Exit::Branch { condition, .. } => condition.inst,
        _ => None,
    });
    conditions.filter(|&id| is_geometric[id]).collect()
}

fn has_effect(inst: &Inst) -> bool {
    inst.value.ty().kind() == TypeKind::Void && !is_check(inst)
        || inst.opcode != Opcode::Load && inst.address_index().is_some()
}

/// The scope of the work-items of one thread.
struct WithinThread<'a, 'c> {
    kernel: &'a KernelFacts<'a, 'c>,
    axis: usize,
    /// The conditions that the thread takes to be uniform, and confirms as it runs.
    speculated: HashSet<InstId>,
}

impl<'c> WithinThread<'_, 'c> {
    /// A speculation can be confirmed only in a convergent block, so this drops the others until none is left.
    fn analyse(mut self, module: &Module<'c>) -> Uniformity {
        loop {
            let (cfg, before) = (&self.kernel.cfg, self.speculated.len());
            let uniformity = Uniformity::new(module, cfg, &self);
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
                Variance::Axis(axis) => axis == self.axis,
                Variance::Linear | Variance::SubGroup | Variance::Exchange | Variance::Unique => {
                    true
                }
            },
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
    use super::super::testing::{group_kernel, with_facts};
    use super::*;
    use crate::ir::PortableKernel;
    use crate::testing::kernel;

    /// The work-items of a thread, their axis and their stride.
    fn chosen(portable: &PortableKernel, body: &str) -> Option<(u64, usize, u64)> {
        let ir = format!(
            "define void @aptus.kernel(ptr %p, i64 %len) {{
              %id = call i64 @aptus.global_id.0()
              {body}
              ret void
            }}"
        );
        let coarsening = with_facts(&ir, portable, Coarsening::choose)?;
        Some((coarsening.items, coarsening.axis, coarsening.stride))
    }

    const SCATTER: &[ParamKind] = &[ParamKind::Scatter];

    #[test]
    fn work_items_lie_a_block_apart_or_in_consecutive_rows() {
        let mut portable = kernel(SCATTER);
        assert_eq!(chosen(&portable, ""), Some((4, 0, FREE_BLOCK.into())));
        portable.rank = 2;
        assert_eq!(chosen(&portable, ""), Some((4, 1, 1)));
    }

    #[test]
    fn a_work_group_of_a_known_size_keeps_whole_warps() {
        let of_size = |size| chosen(&group_kernel(SCATTER, size), "");
        assert_eq!(of_size(Some(512)), Some((8, 0, 64)));
        assert_eq!(of_size(Some(64)), Some((2, 0, 32)));
        assert_eq!(of_size(Some(32)), None);
        assert_eq!(of_size(None), None);
    }

    #[test]
    fn many_live_values_leave_room_for_fewer_work_items() {
        let words = MOST_REGISTERS / 2;
        let body = format!("%x = load <{words} x i32>, ptr %p store <{words} x i32> %x, ptr %p");
        assert_eq!(chosen(&kernel(SCATTER), &body).unwrap().0, 2);
    }

    #[test]
    fn private_arrays_locks_and_guarded_atomics_rule_it_out() {
        let portable = kernel(SCATTER);
        assert!(chosen(&portable, "atomicrmw add ptr %p, i32 1 monotonic").is_some());
        for body in [
            "alloca [4 x i32]",
            "cmpxchg ptr %p, i32 0, i32 1 monotonic monotonic",
            "load atomic i32, ptr %p acquire, align 4",
            "%q = call ptr @aptus.guard(i1 true, ptr %p) atomicrmw add ptr %q, i32 1 monotonic",
        ] {
            assert_eq!(chosen(&portable, body), None, "{body}");
        }
    }

    #[test]
    fn a_loop_that_work_items_leave_apart_rules_it_out() {
        let until = |end: &str| {
            let body = format!(
                "br label %loop
                loop:
                  %i = phi i64 [ 0, %0 ], [ %next, %loop ]
                  %next = add i64 %i, 1
                  %more = icmp ult i64 %next, {end}
                  br i1 %more, label %loop, label %exit
                exit:"
            );
            chosen(&group_kernel(SCATTER, Some(64)), &body)
        };
        assert!(until("%len").is_some());
        assert_eq!(until("%id"), None);
    }

    #[test]
    fn only_a_condition_on_the_place_before_any_effect_is_speculated() {
        let speculated = |before: &str, operand: &str| {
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
            with_facts(&ir, &kernel(SCATTER), |_, kernel| {
                speculable_conditions(kernel).len()
            })
        };
        assert_eq!(speculated("", "%id"), 1);
        assert_eq!(speculated("store i32 0, ptr %p", "%id"), 0);
        assert_eq!(speculated("%x = load i64, ptr %p", "%x"), 0);
    }
}
