//! The SPIR-V back end: OpenCL modules from `llc`, and binaries for Intel GPUs from `ocloc`.
//!
//! A kernel gets a [`proof`], an [`entry`] and exact [`division`], is [`legalise`]d, has its [`panics`]
//! lowered, and is then [`rewrite`]n in the small part of LLVM's language that `llc` and the drivers
//! get right.

mod builtins;
mod checkpoints;
mod division;
mod entry;
mod lanes;
mod legalise;
mod panics;
mod proof;
mod recompute;
mod refusal;
mod rewrite;
mod slots;
mod stops;
mod sub_groups;
mod tools;

use super::{Backend, Job, Piece};
use crate::analysis::cfg::{Cfg, canonicalise};
use crate::analysis::uniformity::analyse_work_group;
use crate::error::Error;
use crate::ir::kernel_function;
use crate::options::Options;
use crate::pipeline::Pipeline;
use crate::transform::block_moves::expand_block_moves;
use crate::transform::expand::{Family, Hardware, expand};
use aptus_core::opencl::{IntelGpu, SUB_GROUP_SIZE};
use aptus_core::record::{Barriers, CpuLanes, Launch, OpenClCode, SubGroups};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Module, Value};
use refusal::unsupported;
use tools::Tools;

const BARRIERS: [Intrinsic; 2] = [Intrinsic::Barrier, Intrinsic::VouchedBarrier];

/// Enough to fold the entry and the math into the kernel. The driver optimises again.
const TIDY: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,adce),globaldce";

/// For the loops over the lanes of a sub-group, whose size is now known.
const UNROLL: &str = "function(loop-mssa(loop-rotate),loop(loop-unroll-full),instcombine<no-verify-fixpoint>,simplifycfg)";

/// How one piece does what work-items do together.
#[derive(Clone, Copy)]
struct GroupLowering {
    sub_groups: SubGroups,
    sub_group_size: u32,
    barriers: Barriers,
    /// Whether one work-item combines the values of its whole group, in place of shuffles.
    combines_in_turn: bool,
}

pub(crate) struct Spirv {
    tools: Tools,
    /// Without one, the code is SPIR-V.
    model: Option<IntelGpu>,
}

impl Spirv {
    /// Without a `model` the code is SPIR-V.
    pub(crate) fn new(model: Option<IntelGpu>, options: &Options) -> Result<Self, Error> {
        Ok(Self {
            tools: Tools::new(model, options)?,
            model,
        })
    }

    fn piece(
        &self,
        mut module: Module,
        job: &Job,
        pipeline: &Pipeline,
        suffix: &str,
        lowering: GroupLowering,
    ) -> Result<Piece, Error> {
        let (ir, kernel, symbol) = (&mut module, job.kernel, format!("{}{suffix}", job.symbol));
        let pipeline = pipeline.branch(&format!("entry{suffix}"));
        let GroupLowering {
            sub_groups,
            sub_group_size,
            barriers,
            ..
        } = lowering;
        let native_sub_groups = sub_groups == SubGroups::Native;
        pipeline.try_run("canonicalise", ir, canonicalise)?;
        let (cpu_lanes, proof) = pipeline.run("mark-checks", ir, |ir| {
            let cfg = Cfg::of_kernel(ir);
            let analysis = analyse_work_group(ir, &cfg, &kernel.params);
            let cpu_lanes = match sub_groups {
                SubGroups::Unused => lanes::choose(&cfg, &analysis, kernel.work_group_size),
                _ => CpuLanes::Any,
            };
            // The runtime cannot change a native binary.
            let proof = self.model.is_none().then(|| proof::prove(ir, &cfg, kernel));
            if barriers == Barriers::InPlace {
                checkpoints::add(ir, &cfg, &analysis);
            }
            (cpu_lanes, proof)
        })?;
        let slots = pipeline.run("create-entry", ir, |ir| entry::create(ir, kernel, lowering))?;
        pipeline.llvm("tidy", ir, TIDY, None)?;
        if native_sub_groups {
            pipeline.llvm("unroll-lane-loops", ir, UNROLL, None)?;
        }
        let division = self.model.map(IntelGpu::division);
        pipeline.try_run("correct-division", ir, |ir| {
            division::correct(ir, job.routines, division)
        })?;
        pipeline.try_run("legalise", ir, legalise::legalise)?;
        pipeline.try_run("lower-panics", ir, |ir| panics::lower(ir, barriers))?;

        let mut arguments = Default::default();
        let rewritten = pipeline.make("rewrite", || {
            let rewritten;
            (rewritten, arguments) = rewrite::rewrite(ir, kernel, &slots, &symbol)?;
            Ok(rewritten)
        })?;
        let function = rewritten.function(&symbol).expect("it has just been made");
        let require = |kind, numbers: &[u64]| {
            let context = module.context();
            let numbers = numbers
                .iter()
                .map(|&number| context.int(32).constant(number));
            let numbers: Vec<_> = numbers.map(Value::as_metadata).collect();
            (function.value()).set_function_metadata(kind, context.metadata_node(&numbers));
        };
        if let Some(size) = kernel.work_group_size.filter(|_| kernel.uses_work_group) {
            let row = [size.axes().iter().product(), 1, 1];
            let size = if native_sub_groups { row } else { size.axes() };
            require("reqd_work_group_size", &size);
        }
        if native_sub_groups {
            require("intel_reqd_sub_group_size", &[sub_group_size.into()]);
        }
        // Every driver that takes SPIR-V takes 1.2. Shuffles and ballots came with 1.3.
        let version = if native_sub_groups { "1.3" } else { "1.2" };
        rewritten.set_triple(&format!("spirv64v{version}-unknown-unknown"));
        rewritten.verify()?;
        Ok(Piece {
            bytes: pipeline.time("generate-code", || {
                self.tools.compile(&rewritten.to_string(), &symbol)
            })?,
            entry: symbol,
            launch: Launch::OpenCl(OpenClCode {
                arguments,
                sub_group_size,
                sub_groups,
                barriers,
                cpu_lanes,
                proof: proof.unwrap_or_default(),
            }),
        })
    }
}

impl Backend for Spirv {
    fn compile(&self, portable: Module, job: &Job) -> Result<Vec<Piece>, Error> {
        let mut pipeline = job.pipeline.branch("native");
        let (mut module, mut lowering) = prepare(portable.clone(), job, &pipeline, false)?;
        let mut pieces = vec![self.piece(module.clone(), job, &pipeline, "", lowering)?];
        if self.model.is_some() {
            return Ok(pieces);
        }
        if lowering.sub_groups == SubGroups::Native {
            pipeline = job.pipeline.branch("emulated");
            (module, lowering) = prepare(portable, job, &pipeline, true)?;
            if lowering.sub_groups == SubGroups::Unused {
                pieces.push(self.piece(module.clone(), job, &pipeline, "_in_turn", lowering)?);
            }
        }
        if lowering.barriers != Barriers::Unused {
            lowering.barriers = Barriers::InOneLoop;
            pieces.push(self.piece(module, job, &pipeline, "_one_loop", lowering)?);
        }
        Ok(pieces)
    }

    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, Error> {
        Ok(pieces.iter().map(|piece| piece.bytes.clone()).collect())
    }

    /// A driver compiles a whole module before it runs any of it, and refuses all for one capability.
    fn joins_pieces(&self) -> bool {
        false
    }

    fn check_tools(&self) -> Result<(), Error> {
        self.tools.check()
    }
}

/// The kernel with its math, and the form that it then has. `combines_in_turn` also emulates sub-groups.
fn prepare<'c>(
    mut module: Module<'c>,
    job: &Job,
    pipeline: &Pipeline,
    combines_in_turn: bool,
) -> Result<(Module<'c>, GroupLowering), Error> {
    let hardware = Hardware {
        family: Family::OpenCl { combines_in_turn },
        fma: true,
        rounding: true,
        // Drivers may flush subnormal halves.
        half: false,
    };
    expand(pipeline, &mut module, job.routines, hardware)?;
    pipeline.try_run("expand-block-moves", &mut module, expand_block_moves)?;
    let sub_groups = match calls(&module, &[Intrinsic::Shuffle, Intrinsic::Ballot])[..] {
        [] => SubGroups::Unused,
        _ if combines_in_turn => SubGroups::Emulated,
        _ => SubGroups::Native,
    };
    let barriers = match calls(&module, &BARRIERS)[..] {
        _ if sub_groups == SubGroups::Emulated => Barriers::InOneLoop,
        [] => Barriers::Unused,
        _ => Barriers::InPlace,
    };
    let lowering = GroupLowering {
        sub_groups,
        sub_group_size: job.kernel.sub_group_size.unwrap_or(SUB_GROUP_SIZE),
        barriers,
        combines_in_turn,
    };
    Ok((module, lowering))
}

/// The calls to any of `intrinsics`.
fn calls<'c>(module: &Module<'c>, intrinsics: &[Intrinsic]) -> Vec<Value<'c>> {
    let calls = |intrinsic: &Intrinsic| module.calls_to(&intrinsic.symbol());
    intrinsics.iter().flat_map(calls).collect()
}
