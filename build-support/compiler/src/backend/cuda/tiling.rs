//! Register tiling: chooses a tile of work-items for each thread of a kernel with loops.
//!
//! In a loop, neighbouring work-items often load the same values: a row and a column of two matrices, the weights of a
//! filter, the points that each compares itself with. A thread that runs a tile of them [in step](super::lockstep) loads
//! each such value once. The analysis takes the tile that leaves each work-item the least work, and changes nothing.
//!
//! It needs a kernel in canonical form, without block moves, that does not use its work-group.
//! [`tiled_entry`](super::tiled_entry) emits the result.

use super::addresses::Addresses;
use super::facts::KernelFacts;
use super::lockstep::{Lockstep, needs_own_thread};
use super::predicate::{is_check, split_guards};
use super::widen_loads::steps;
use crate::analysis::cfg::Inst;
use crate::analysis::provenance::Provenance;
use crate::analysis::uniformity::{Scope, Shape, Uniformity};
use aptus_core::abi::ParamKind;
use aptus_llvm::{Module, Opcode, TypeKind};

/// The most instructions and registers of a thread, before its loops are unrolled.
const MOST_INSTRUCTIONS: usize = 1600;
const MOST_REGISTERS: u64 = 96;

/// The most bytes of a work-item's arrays in memory. A thread has a copy for each, and all share one cache.
const MOST_PRIVATE_MEMORY: u64 = 128;

/// A larger tile leaves fewer threads, so it must bring the work down to this share.
const WORTHWHILE: f32 = 0.88;

/// The arithmetic instructions that a multiprocessor issues while its cache takes one step.
const STEP: f32 = 4.0;

/// The work-items of a thread along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tile(pub(super) [u64; 3]);

impl Tile {
    /// `None` if no tile is likely to pay.
    pub(super) fn choose<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>) -> Option<Self> {
        let (cfg, rank) = (&kernel.cfg, usize::from(kernel.portable.rank));
        let arrays = cfg.insts.iter().filter(|it| it.opcode == Opcode::Alloca);
        let private: u64 = arrays
            .map(|it| module.size_of(it.value.allocated_type()))
            .sum();
        if cfg.insts.len() > MOST_INSTRUCTIONS
            || private > MOST_PRIVATE_MEMORY
            || !can_repeat_work_items(module, kernel)
        {
            return None;
        }
        let (costs, mut found) = (costs(module, kernel), Vec::new());
        let pairs =
            (0..rank).flat_map(|slower| (0..slower).map(move |faster| vec![faster, slower]));
        for axes in (0..rank).rev().map(|axis| vec![axis]).chain(pairs) {
            let mut lockstep = Lockstep::new(module, kernel, &axes);
            let sizes: &[&[u64]] = match axes[..] {
                [0] => &[&[2], &[4]],
                [_] => &[&[2], &[4], &[8]],
                _ => &[&[2, 2], &[2, 4], &[4, 2], &[4, 4]],
            };
            for items in sizes {
                lockstep.set_items(items);
                if lockstep.instructions(cfg) <= MOST_INSTRUCTIONS
                    && lockstep.registers(module, cfg) <= MOST_REGISTERS
                {
                    let mut tile = Self([1; 3]);
                    axes.iter()
                        .zip(*items)
                        .for_each(|(&axis, &items)| tile.0[axis] = items);
                    let each = lockstep.copies(cfg).into_iter().zip(&costs);
                    let total: f32 = each.map(|(copies, cost)| copies as f32 * cost).sum();
                    found.push((tile, total / tile.count() as f32));
                }
            }
        }
        found.sort_by(|one, other| {
            (one.0.count().cmp(&other.0.count())).then(one.1.total_cmp(&other.1))
        });
        let (mut best, mut least) = (None, costs.iter().sum::<f32>());
        for (tile, cost) in found {
            if cost < least * WORTHWHILE {
                (best, least) = (Some(tile), cost);
            }
        }
        best
    }

    pub(super) fn count(self) -> u64 {
        self.0.iter().product()
    }

    /// The axes along which it has several work-items.
    pub(super) fn axes(self) -> Vec<usize> {
        (0..3).filter(|&axis| self.0[axis] > 1).collect()
    }

    pub(super) fn lockstep<'c>(
        self,
        module: &Module<'c>,
        kernel: &KernelFacts<'_, 'c>,
    ) -> Lockstep {
        let mut lockstep = Lockstep::new(module, kernel, &self.axes());
        lockstep.set_items(&Vec::from_iter(self.0.into_iter().filter(|&it| it > 1)));
        lockstep
    }
}

/// The time that each instruction takes in one work-item, over all the iterations of its loops.
fn costs<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>) -> Vec<f32> {
    let (cfg, frequencies) = (&kernel.cfg, kernel.cfg.frequencies());
    let addresses = Addresses::new(module, cfg, &kernel.portable.params);
    let cost = |inst: &Inst<'c>| match (inst.address_index(), inst.value.ty().kind()) {
        _ if kernel.param_kind(inst) == Some(ParamKind::Value) => 0.0,
        (Some(index), _) => STEP * steps(4, addresses.stride(split_guards(cfg, inst).1[index])),
        _ if inst.opcode == Opcode::Phi => 0.0,
        _ if inst.opcode.is_division() || inst.opcode == Opcode::FDiv => 10.0,
        (_, TypeKind::Float(bits)) => bits.div_ceil(32) as f32,
        // Unrolling folds much of the arithmetic on indices away.
        _ => 0.5,
    };
    (cfg.insts.iter())
        .map(|inst| cost(inst) * frequencies[inst.block])
        .collect()
}

/// Whether a thread can run another thread's work-item again, without its writes, and come to no harm.
///
/// Such a run may read what the true one is changing. So no check, address or branch may depend on that.
pub(super) fn can_repeat_work_items<'c>(module: &Module<'c>, kernel: &KernelFacts<'_, 'c>) -> bool {
    let cfg = &kernel.cfg;
    let is_unknown =
        |inst: &Inst| kernel.writes_outside(inst) && kernel.provenance(inst) == Provenance::Unknown;
    if cfg
        .insts
        .iter()
        .any(|inst| needs_own_thread(inst) || is_unknown(inst))
    {
        return false;
    }
    let is_source = |inst: &Inst| kernel.reads_changing(inst) && inst.value.is_used();
    if !cfg.insts.iter().any(is_source) {
        return true;
    }
    let tainted = Uniformity::new(module, cfg, &Changing(kernel));
    let steers = |inst: &Inst<'c>| {
        let is_decisive = is_check(inst)
            || inst.value.ty().is_pointer()
            || inst.opcode.is_division() && inst.opcode != Opcode::FDiv;
        is_decisive
            && inst
                .operands
                .iter()
                .any(|&it| !tainted.shape(it).is_uniform())
            || inst.value.ty().is_pointer()
                && inst.opcode == Opcode::Load
                && !kernel.is_read_only(inst)
    };
    let mut conditions = cfg.blocks.iter().filter_map(|block| block.exit.condition());
    !cfg.insts.iter().any(steers) && conditions.all(|it| tainted.shape(it).is_uniform())
}

/// A taint analysis, in which "varying" stands for "may come from memory that changes".
struct Changing<'a, 'c>(&'a KernelFacts<'a, 'c>);

impl Scope for Changing<'_, '_> {
    fn shape_of(&self, inst: &Inst, _: &[Shape]) -> Option<Shape> {
        (inst.address_index().is_some() && !self.0.is_read_only(inst)).then_some(Shape::Varying)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::with_facts;
    use super::*;
    use crate::ir::PortableKernel;
    use crate::testing::kernel;

    /// The tile for a loop that sums products of `a[left + k]` and `a[right + k]`, and then does `after`.
    fn chosen(rank: u8, [left, right]: [&str; 2], after: &str) -> Option<[u64; 3]> {
        let ir = format!(
            "define void @aptus.kernel(ptr %a, i64 %n, ptr %out, i64 %m) {{
            entry:
              %x = call i64 @aptus.global_id.0()
              %y = call i64 @aptus.global_id.1()
              br label %loop
            loop:
              %k = phi i64 [ 0, %entry ], [ %next, %loop ]
              %sum = phi float [ 0.0, %entry ], [ %total, %loop ]
              %row = getelementptr float, ptr %a, i64 %k
              %p = getelementptr float, ptr %row, i64 {left}
              %q = getelementptr float, ptr %row, i64 {right}
              %u = load float, ptr %p
              %v = load float, ptr %q
              %total = call float @llvm.fma.f32(float %u, float %v, float %sum)
              %next = add i64 %k, 1
              %more = icmp ult i64 %next, %n
              br i1 %more, label %loop, label %exit
            exit:
              {after}
              ret void
            }}"
        );
        let portable = PortableKernel {
            rank,
            ..kernel(&[ParamKind::Slice, ParamKind::Element])
        };
        with_facts(&ir, &portable, Tile::choose).map(|tile| tile.0)
    }

    #[test]
    fn a_tile_reaches_along_the_axes_that_share_loads() {
        assert_eq!(chosen(2, ["%x", "%y"], ""), Some([4, 4, 1]));
        assert_eq!(chosen(1, ["%x", "0"], ""), Some([4, 1, 1]));
        assert_eq!(chosen(2, ["%x", "%x"], ""), Some([1, 8, 1]));
        assert_eq!(chosen(1, ["%x", "%x"], ""), None);
    }

    #[test]
    fn a_large_private_array_is_not_multiplied() {
        assert!(chosen(2, ["%x", "%y"], "alloca [8 x i32]").is_some());
        assert_eq!(chosen(2, ["%x", "%y"], "alloca [800 x i32]"), None);
    }

    #[test]
    fn what_another_thread_may_be_changing_can_be_stored_but_not_checked() {
        let after = |then: &str| {
            chosen(
                2,
                ["%x", "%y"],
                &format!("%old = load i32, ptr %out\n{then}"),
            )
        };
        assert!(after("store i32 %old, ptr %out").is_some());
        let check = "%ok = icmp ne i32 %old, 0
            call void @aptus.cuda.check(i1 %ok, i32 0)";
        assert_eq!(after(check), None);
        assert_eq!(after("getelementptr i32, ptr %a, i32 %old"), None);
    }
}
