//! The CUDA back end: PTX from LLVM, and cubins from `ptxas`.

mod body;
mod coarse;
mod entry;
mod float_atomics;
mod forms;
mod hoist;
mod image;
mod inst;
mod limits;
mod narrow_stores;
mod panic;
mod place;
mod shield;
mod signature;
mod straighten;
mod unroll;

use super::{Backend, Job, Piece};
use crate::analysis::cfg::{Cfg, Inst, canonicalise};
use crate::analysis::provenance::{Provenance, provenances};
use crate::diagnostic::symbols_in;
use crate::error::Error;
use crate::ir::{PortableKernel, kernel_function};
use crate::options::Options;
use crate::transform::expand::{Hardware, expand};
use aptus_core::abi::ParamKind;
use aptus_core::cuda::WARP;
use aptus_core::record::{CudaCode, Launch, Machine};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{FileKind, Llvm, Module, TargetMachine, Value};
use coarse::Coarsening;
use image::Ptxas;

/// NVPTX's address spaces.
const GLOBAL: u32 = 1;
const SHARED: u32 = 3;

/// Later GPUs add no instruction that kernels use, and not every LLVM knows them.
const NEWEST_CAPABILITY: u16 = 90;

const HARDWARE: Hardware = Hardware {
    family: crate::transform::expand::Family::Cuda,
    fma: true,
    rounding: true,
    half: true,
};

/// Unrolls short loops, so that the conditions in them become plain and private arrays become registers.
const PREPARE: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate),\
    loop-unroll<O3;no-partial;no-peeling;no-runtime>,sroa,early-cse,correlated-propagation,\
    instcombine<no-verify-fixpoint>,simplifycfg";

/// The kernel is optimised already, so this only tidies what the entries add and merges what work-items share.
const OPTIMISE: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),\
    gvn,dse,adce,simplifycfg),globaldce";

pub(crate) struct Cuda {
    llvm: Llvm,
    /// The compute capability that the PTX asks for.
    capability: u16,
    ptxas: Option<Ptxas>,
}

impl Cuda {
    pub(crate) fn new(machine: Machine, options: &Options) -> Result<Self, Error> {
        let (capability, ptxas) = match machine {
            Machine::Ptx(capability) => (capability, None),
            Machine::Cubin(capability) => (capability, Some(Ptxas::new(options, capability)?)),
            _ => unreachable!("{machine:?} is not for CUDA"),
        };
        Ok(Self {
            llvm: options.llvm,
            capability: capability.min(NEWEST_CAPABILITY),
            ptxas,
        })
    }

    fn target_machine(&self) -> Result<TargetMachine, Error> {
        let processor = format!("sm_{}", self.capability);
        Ok(TargetMachine::new(
            self.llvm,
            "nvptx64-nvidia-cuda",
            &processor,
            image::PTX_FEATURE,
        )?)
    }
}

impl Backend for Cuda {
    fn compile(&self, mut module: Module, job: &Job) -> Result<Vec<Piece>, Error> {
        let Job {
            kernel,
            symbol,
            routines,
            pipeline,
        } = *job;
        limits::check_arguments(&kernel.params, self.capability)?;
        let (ir, machine) = (&mut module, self.target_machine()?);
        expand(pipeline, ir, routines, HARDWARE)?;
        machine.adopt(ir);
        pipeline.run("settle-sizes", ir, |ir| {
            for call in ir.calls_to(&Intrinsic::SubGroupSize.symbol()) {
                call.replace(call.ty().constant(WARP));
            }
        })?;
        pipeline.llvm(
            "unroll-short-loops",
            ir,
            &format!("function({PREPARE})"),
            Some(&machine),
        )?;
        pipeline.try_run("canonicalise", ir, canonicalise)?;
        // LLVM keeps a shuffle that has no use, since it cannot know that no lane has one.
        pipeline.run("erase-unused-shuffles", ir, |ir| {
            let shuffles = ir.calls_to(&Intrinsic::Shuffle.symbol()).into_iter();
            shuffles
                .filter(|call| !call.is_used())
                .for_each(Value::erase);
        })?;
        pipeline.try_run("if-convert", ir, |ir| {
            straighten::remove_branches(ir, &machine)
        })?;
        pipeline.run("hoist", ir, |ir| {
            hoist::hoist(ir, &Kernel::new(ir, kernel, self.capability))
        })?;
        let code = pipeline.run("coarsen", ir, |ir| {
            let kernel = Kernel::new(ir, kernel, self.capability);
            let coarsening = Coarsening::choose(ir, &kernel);
            forms::define(ir, &kernel, symbol, coarsening.as_ref());
            kernel_function(ir).erase();
            CudaCode {
                items_per_thread: coarsening
                    .as_ref()
                    .map_or(1, |coarsening| coarsening.items as u32),
                axis: coarsening.map_or(0, |coarsening| coarsening.axis as u8),
                starts_early: kernel.starts_early(),
            }
        })?;
        pipeline.llvm("optimise", ir, OPTIMISE, Some(&machine))?;
        pipeline.run("shield", ir, |ir| shield::finish(ir))?;
        check_statics(ir)?;
        name_globals(ir, symbol);
        let ptx = pipeline.time("generate-code", || machine.emit(module, FileKind::Assembly))?;
        limits::check_private_memory(&ptx)?;
        Ok(vec![Piece {
            entry: symbol.to_owned(),
            launch: Launch::Cuda(code),
            bytes: image::body(&ptx),
        }])
    }

    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, Error> {
        let ptx = image::join(self.capability, pieces);
        Ok(vec![match (&self.ptxas, pieces) {
            (Some(ptxas), [first, ..]) => ptxas.assemble(&ptx, &first.entry)?,
            _ => ptx,
        }])
    }
}

/// A kernel that is ready to be emitted, and what is known about it.
struct Kernel<'a, 'c> {
    portable: &'a PortableKernel,
    capability: u16,
    cfg: Cfg<'c>,
    provenances: Vec<Provenance>,
    /// See [`panic::waiting_blocks`].
    may_wait: Vec<bool>,
}

impl<'a, 'c> Kernel<'a, 'c> {
    fn new(module: &'c Module<'c>, portable: &'a PortableKernel, capability: u16) -> Self {
        let cfg = Cfg::new(module, kernel_function(module));
        let mut kernel = Self {
            portable,
            capability,
            provenances: provenances(&cfg),
            cfg,
            may_wait: Vec::new(),
        };
        kernel.may_wait = panic::waiting_blocks(module, &kernel);
        kernel
    }

    /// See [`CudaCode::starts_early`].
    fn starts_early(&self) -> bool {
        self.capability >= 90
    }

    /// The memory that `access` reads or writes.
    fn provenance(&self, access: &Inst) -> Provenance {
        let address = access.address_index().map(|index| access.operands[index]);
        address.map_or(Provenance::Nowhere, |address| {
            Provenance::of(address, &self.provenances)
        })
    }

    fn param_kind(&self, provenance: Provenance) -> Option<ParamKind> {
        match provenance {
            Provenance::Param(index) => Some(self.portable.params[index].kind),
            _ => None,
        }
    }

    fn is_read_only(&self, provenance: Provenance) -> bool {
        provenance == Provenance::Constant
            || matches!(
                self.param_kind(provenance),
                Some(ParamKind::Value | ParamKind::Slice)
            )
    }
}

/// PTX defines a global only after those that it points to, and LLVM aborts if there is no such order.
fn check_statics(module: &Module) -> Result<(), Error> {
    let mut statics = module.globals().into_iter().map(|global| global.value());
    if statics.any(|global| symbols_in(global).contains(&global)) {
        return Err(Error::Unsupported(
            "uses statics that refer to each other in a cycle, which PTX cannot hold; link them by index"
                .to_owned(),
        ));
    }
    Ok(())
}

/// Keeps the globals of one kernel apart from those of the others in its image.
fn name_globals(module: &Module, symbol: &str) {
    for (index, global) in module.globals().into_iter().enumerate() {
        global.value().set_name(&format!("{symbol}_data{index}"));
    }
}
