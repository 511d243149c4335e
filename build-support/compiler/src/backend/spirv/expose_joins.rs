//! The pass `expose-joins`: shows the driver that a phi varies, where only the way to it does.
//!
//! Intel's CPU driver can miss that work-items reach a join of many edges along different ones. If each edge brings a
//! uniform value, it then gives all work-items the same. One operand that seems to vary is enough to prevent that.
//!
//! It needs canonical control flow. Drivers for GPUs leave [`Switch::CpuDriver`] off, and fold the selects away.
//!
//! ```text
//! x = phi [0, a], [7, b], [7, c]    =>    b: seven = select (CpuDriver && id == -1), 0, 7
//!                                         x = phi [0, a], [seven, b], [7, c]
//! ```

use super::builtins::switch;
use crate::analysis::cfg::Cfg;
use crate::analysis::uniformity::analyse_work_group;
use crate::ir::calls::query;
use aptus_core::abi::Param;
use aptus_core::opencl::Switch;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, IntPredicate, Module, Opcode};

pub(super) fn expose_joins(module: &Module, params: &[Param]) {
    let cfg = Cfg::of_kernel(module);
    let uniformity = analyse_work_group(module, &cfg, params);
    for (id, phi) in cfg.insts.iter().enumerate() {
        let varies_by_edge = phi.opcode == Opcode::Phi
            && !uniformity.inst_shape(id).is_uniform()
            && (phi.operands.iter()).all(|&it| uniformity.shape(it).is_uniform());
        // The fault has not shown at a join of two edges, where a select would spoil each `&&` and `||`.
        if !varies_by_edge || phi.operands.len() < 3 {
            continue;
        }
        let (zero, edges) = (phi.value.ty().zero(), phi.value.incoming());
        if let Some(&(value, from)) = edges.iter().find(|edge| edge.0 != zero) {
            let b = &Builder::before(module, from.last_instruction());
            let id = query(b, &Intrinsic::LinearId.symbol(), b.context().int(64));
            let is_last = b.icmp(IntPredicate::Eq, id, id.ty().constant(-1));
            let never = b.and(switch(b, Switch::CpuDriver), is_last);
            let disguised = b.select(never, zero, value);
            // Both edges of a branch may lead here, and must bring the same value.
            for index in (0..edges.len()).filter(|&index| edges[index].1 == from) {
                phi.value.set_operand(index, disguised);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::after;

    /// The selects that a join of three constants gets, if the edge depends on `chooser`.
    fn selects(chooser: &str) -> usize {
        let ir = format!(
            "define i64 @aptus.kernel() {{
            entry:
              %n = call i64 @aptus.{chooser}()
              %is_small = icmp ult i64 %n, 3
              br i1 %is_small, label %join, label %large
            large:
              %is_huge = icmp ugt i64 %n, 30
              br i1 %is_huge, label %join, label %middle
            middle:
              br label %join
            join:
              %x = phi i64 [ 0, %entry ], [ 7, %large ], [ 7, %middle ]
              ret i64 %x
            }}"
        );
        let ir = after(&ir, |module| expose_joins(module, &[]));
        ir.matches(", i64 0, i64 7").count()
    }

    #[test]
    fn only_a_divergent_join_gets_an_operand_that_seems_to_vary() {
        assert_eq!(selects("global_id.0"), 1);
        assert_eq!(selects("group_id.0"), 0);
    }
}
