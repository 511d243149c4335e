//! The analysis `choose-cpu-lanes`: judges how many work-items a driver for a CPU should run side by side.
//!
//! Intel's CPU driver vectorises across work-items. It runs an atomic, or a gather or scatter in a loop that work-items
//! leave at different times, lane by lane under a mask. Where those take most of the time, scalar code is faster.
//!
//! It needs canonical control flow, and changes nothing. The result is a hint, which the runtime passes to the driver.
//!
//! ```text
//! out[i] = a * x[i] + y[i]             =>    Wide
//! bins[key[i]].fetch_add(1, Relaxed)   =>    One
//! ```

use crate::analysis::cfg::Cfg;
use crate::analysis::uniformity::analyse_work_group;
use crate::ir::PortableKernel;
use aptus_core::opencl::CPU_LANES;
use aptus_core::record::CpuLanes;
use aptus_llvm::{Module, Opcode};

/// One access that goes lane by lane costs what vectorising this many instructions gains.
const SCALARISED_ACCESS_COST: f32 = 20.0;

pub(super) fn choose_cpu_lanes(module: &Module, kernel: &PortableKernel) -> CpuLanes {
    let cfg = &Cfg::of_kernel(module);
    let uniformity = analyse_work_group(module, cfg, &kernel.params);
    let (frequencies, mut is_masked) = (cfg.frequencies(), vec![false; cfg.blocks.len()]);
    for blocks in cfg.loops() {
        if uniformity.is_divergent_loop(cfg, &blocks) {
            is_masked[blocks].fill(true);
        }
    }
    let (mut all, mut scalarised) = (0.0, 0.0);
    for inst in &cfg.insts {
        all += frequencies[inst.block];
        let Some(address) = inst.address_index().map(|index| inst.operands[index]) else {
            continue;
        };
        let is_atomic = !matches!(inst.opcode, Opcode::Load | Opcode::Store);
        if is_atomic || is_masked[inst.block] && !uniformity.shape(address).is_uniform() {
            scalarised += frequencies[inst.block];
        }
    }
    let group = kernel.work_group_size;
    if scalarised * SCALARISED_ACCESS_COST > all {
        CpuLanes::One
    } else if group.is_none_or(|size| size.axes()[0] % u64::from(CPU_LANES) == 0) {
        CpuLanes::Wide
    } else {
        CpuLanes::Any
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{kernel, with_module};
    use aptus_core::abi::ParamKind;
    use aptus_core::requirements::Extents;

    /// The choice for a kernel that does `access` to its own element `%p`, and requires a `group` of some size.
    fn choice(access: &str, group: u64) -> CpuLanes {
        let ir = format!(
            "define void @aptus.kernel(ptr %data, i64 %len) {{
              %i = call i64 @aptus.global_id.0()
              %p = getelementptr i32, ptr %data, i64 %i
              {access}
              ret void
            }}"
        );
        let mut kernel = kernel(&[ParamKind::Atomics]);
        kernel.work_group_size = Extents::new(&[group]);
        with_module(&ir, |module| choose_cpu_lanes(module, &kernel))
    }

    #[test]
    fn plain_accesses_are_vectorised_if_the_work_group_fills_the_vectors() {
        assert_eq!(choice("store i32 1, ptr %p", 64), CpuLanes::Wide);
        assert_eq!(choice("store i32 1, ptr %p", 10), CpuLanes::Any);
    }

    #[test]
    fn atomics_and_scatters_in_divergent_loops_are_not() {
        let atomic = "%old = atomicrmw add ptr %p, i32 1 monotonic";
        let scatter = "br label %loop
            loop:
              %old = load i32, ptr %p
              %new = lshr i32 %old, 1
              store i32 %new, ptr %p
              %is_zero = icmp eq i32 %new, 0
              br i1 %is_zero, label %done, label %loop
            done:";
        assert_eq!(choice(atomic, 64), CpuLanes::One);
        assert_eq!(choice(scatter, 64), CpuLanes::One);
    }
}
