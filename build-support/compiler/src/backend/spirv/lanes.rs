//! Judges how many work-items a driver for a CPU should run side by side.

use crate::analysis::cfg::Cfg;
use crate::analysis::uniformity::Uniformity;
use aptus_core::opencl::CPU_LANES;
use aptus_core::record::CpuLanes;
use aptus_core::requirements::Extents;
use aptus_llvm::Opcode;

/// The instructions whose gain from vectors is lost to one access that goes lane by lane, under a mask.
const STEPS_FOR_AN_ACCESS: f32 = 20.0;

pub(super) fn choose(cfg: &Cfg, analysis: &Uniformity, group: Option<Extents>) -> CpuLanes {
    let (often, mut is_uneven) = (cfg.frequencies(), vec![false; cfg.blocks.len()]);
    for blocks in cfg
        .loops()
        .filter(|blocks| analysis.is_divergent_loop(cfg, blocks))
    {
        is_uneven[blocks].fill(true);
    }
    let (mut insts, mut accesses) = (0.0, 0.0);
    for inst in &cfg.insts {
        insts += often[inst.block];
        let Some(address) = inst.address_index().map(|index| inst.operands[index]) else {
            continue;
        };
        let is_plain = matches!(inst.opcode, Opcode::Load | Opcode::Store);
        if !is_plain || is_uneven[inst.block] && !analysis.shape(address).is_uniform() {
            accesses += often[inst.block];
        }
    }
    if accesses * STEPS_FOR_AN_ACCESS > insts {
        CpuLanes::One
    } else if group.is_none_or(|size| size.axes()[0] % u64::from(CPU_LANES) == 0) {
        CpuLanes::Wide
    } else {
        CpuLanes::Any
    }
}
