//! Brings a portable kernel into the small language that the vectoriser reads.

mod coordinates;
mod inductions;
mod liveness;
mod phases;
mod private;

pub(super) use coordinates::Tiling;
pub(super) use phases::{KEEP, NEXT_PHASE, Phase, RECALL};
pub(super) use private::{LANE, LANES};

use crate::backend::block_moves::expand_block_moves;
use crate::backend::expand::{Hardware, expand};
use crate::backend::{BackendError, KERNEL, PortableKernel, scalars};
use crate::library::Library;
use crate::lower;
use crate::uniformity::canonicalise;
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Builder, Context, Module, Type, Value};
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
    context: &'c Context,
    kernel: &PortableKernel,
    library: &Library,
    hardware: Hardware,
) -> Result<Prepared<'c>, BackendError> {
    let (module, function) = kernel.load(context)?;
    let grew = expand(&module, library, hardware)?;
    if coordinates::settle(&module, function, kernel) {
        module.run_passes(&lower::function_passes(), None)?;
    } else if grew {
        module.run_passes(OPTIMISE_LINKED, None)?;
    }
    expand_block_moves(&module)?;
    scalars::split_composites(&module, function)?;
    canonicalise(&module)?;

    let has_barriers = [Intrinsic::Barrier, Intrinsic::VouchedBarrier]
        .into_iter()
        .any(|barrier| !module.calls_to(&barrier.symbol()).is_empty());
    let mut private = PrivateMemory {
        bytes: 0,
        for_group: has_barriers,
    };
    private.place_arrays(&module, function)?;
    let (phases, carried) = match has_barriers {
        true => {
            inductions::share_distances(&module, function, &kernel.params);
            phases::split(&module, function, &kernel.params, &mut private)
        }
        false => (
            vec![Phase {
                function: KERNEL.to_owned(),
                next: Vec::new(),
            }],
            Vec::new(),
        ),
    };
    let (tiling, sub_group_size) = coordinates::lower(&module, kernel);
    if has_barriers {
        module.run_passes(TIDY_PHASES, None)?;
        canonicalise(&module)?;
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
