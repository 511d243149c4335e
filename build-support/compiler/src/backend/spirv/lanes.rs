//! Judges how many work-items a driver for a CPU should run side by side.

use crate::analysis::cfg::Flow;
use crate::analysis::uniformity::Analysis;
use aptus_core::opencl::CPU_LANES;
use aptus_core::record::CpuLanes;
use aptus_core::requirements::Extents;
use aptus_llvm::Opcode;

/// The steps whose gain from vectors is lost to one access that goes lane by lane, under a mask.
const STEPS_FOR_AN_ACCESS: f32 = 20.0;

pub(super) fn choose(flow: &Flow, analysis: &Analysis, group: Option<Extents>) -> CpuLanes {
    let (often, mut is_uneven) = (flow.frequencies(), vec![false; flow.nodes.len()]);
    for nodes in flow.loops().filter(|nodes| analysis.is_uneven(flow, nodes)) {
        is_uneven[nodes].fill(true);
    }
    let (mut steps, mut accesses) = (0.0, 0.0);
    for step in &flow.steps {
        steps += often[step.node];
        let Some(address) = step.address_index().map(|index| step.operands[index]) else {
            continue;
        };
        let is_plain = matches!(step.opcode, Opcode::Load | Opcode::Store);
        if !is_plain || is_uneven[step.node] && !analysis.shape(address).is_uniform() {
            accesses += often[step.node];
        }
    }
    if accesses * STEPS_FOR_AN_ACCESS > steps {
        CpuLanes::One
    } else if group.is_none_or(|size| size.axes()[0] % u64::from(CPU_LANES) == 0) {
        CpuLanes::Wide
    } else {
        CpuLanes::Any
    }
}
