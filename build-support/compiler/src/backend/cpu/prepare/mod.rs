//! Brings a portable kernel into the small language that the vectoriser reads.

mod coordinates;
mod inductions;
mod liveness;
mod phases;
mod private;

pub(super) use coordinates::Tiling;
pub(super) use phases::{KEEP, NEXT_PHASE, Phase, RECALL};
pub(super) use private::{LANE, LANES};

use crate::analysis::cfg::canonicalise;
use crate::backend::Job;
use crate::error::Error;
use crate::ir::{KERNEL, kernel_function};
use crate::pipeline::Pipeline;
use crate::transform::block_moves::expand_block_moves;
use crate::transform::expand::{Hardware, expand};
use crate::transform::optimise::function_passes;
use crate::transform::split_composites::split_composites;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Module, Type, Value};
use private::PrivateMemory;

const OPTIMISE_LINKED: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    simplifycfg,loop-mssa(licm),early-cse,adce)";
const TIDY_PHASES: &str = "function(mem2reg,early-cse,simplifycfg,dse,adce)";

pub(super) struct Prepared<'c> {
    pub(super) module: Module<'c>,
    /// The parts of the kernel between barriers. It starts with the first.
    pub(super) phases: Vec<Phase>,
    /// The types of the values that a whole work-group carries from one phase to another.
    pub(super) carried: Vec<Type<'c>>,
    pub(super) tiling: Tiling,
    /// The size of a sub-group, if the kernel can tell.
    pub(super) sub_group_size: Option<u32>,
    pub(super) private: PrivateMemory,
}

pub(super) fn prepare<'c>(
    mut module: Module<'c>,
    job: &Job,
    pipeline: &Pipeline,
    hardware: Hardware,
) -> Result<Prepared<'c>, Error> {
    let (ir, kernel, function) = (&mut module, job.kernel, kernel_function);
    let grew = expand(pipeline, ir, job.routines, hardware)?;
    if pipeline.run("settle-sizes", ir, |ir| {
        coordinates::settle(ir, function(ir), kernel)
    })? {
        pipeline.llvm("optimise", ir, &function_passes(), None)?;
    } else if grew {
        pipeline.llvm("optimise-routines", ir, OPTIMISE_LINKED, None)?;
    }
    pipeline.try_run("expand-block-moves", ir, expand_block_moves)?;
    pipeline.try_run("split-composites", ir, |ir| {
        split_composites(ir, function(ir))
    })?;
    pipeline.try_run("canonicalise", ir, canonicalise)?;

    let has_barriers = [Intrinsic::Barrier, Intrinsic::VouchedBarrier]
        .into_iter()
        .any(|barrier| !ir.calls_to(&barrier.symbol()).is_empty());
    let mut private = PrivateMemory {
        bytes: 0,
        for_group: has_barriers,
    };
    pipeline.try_run("place-arrays", ir, |ir| {
        private.place_arrays(ir, function(ir))
    })?;
    let (phases, carried) = match has_barriers {
        true => {
            pipeline.run("share-inductions", ir, |ir| {
                inductions::share_distances(ir, function(ir), &kernel.params)
            })?;
            pipeline.run("split-phases", ir, |ir| {
                phases::split(ir, function(ir), &kernel.params, &mut private)
            })?
        }
        false => (
            vec![Phase {
                function: KERNEL.to_owned(),
                next: Vec::new(),
            }],
            Vec::new(),
        ),
    };
    let (tiling, sub_group_size) =
        pipeline.run("derive-ids", ir, |ir| coordinates::lower(ir, kernel))?;
    if has_barriers {
        pipeline.llvm("tidy-phases", ir, TIDY_PHASES, None)?;
        pipeline.try_run("canonicalise", ir, canonicalise)?;
    }
    Ok(Prepared {
        module,
        phases,
        carried,
        tiling,
        sub_group_size,
        private,
    })
}

/// Calls a function whose result the entry point provides.
fn ask<'c>(builder: &Builder<'_, 'c>, name: &str, ty: Type<'c>) -> Value<'c> {
    builder.call_named(name, ty, &[]).with_no_effect()
}
