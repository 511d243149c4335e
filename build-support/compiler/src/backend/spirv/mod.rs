//! The SPIR-V back end: OpenCL modules from `llc`, and binaries for Intel GPUs from `ocloc`.
//!
//! A kernel gets a [`proof`], an [`entry`] and exact [`division`], is [`legalise`]d, has its [`panics`]
//! lowered, and is then [`rewrite`]n in the small part of LLVM's language that `llc` and the drivers
//! get right.

mod blocks;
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

use super::block_moves::expand_block_moves;
use super::expand::{Family, Hardware, expand};
use super::{Backend, BackendError, Piece, PortableKernel, kernel_function};
use crate::Options;
use crate::library::Library;
use crate::uniformity::{Flow, analyse_work_group, canonicalise};
use aptus_core::opencl::{IntelGpu, SUB_GROUP_SIZE};
use aptus_core::record::{Barriers, CpuLanes, Launch, OpenClCode, SubGroups};
use aptus_core::symbols::Intrinsic;
use aptus_llvm::{Context, Module, Value};
use refusal::unsupported;
use tools::Tools;

const BARRIERS: [Intrinsic; 2] = [Intrinsic::Barrier, Intrinsic::VouchedBarrier];

/// Enough to fold the entry and the math into the kernel. The driver optimises again.
const TIDY: &str = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,adce),globaldce";

/// For the loops over the lanes of a sub-group, whose size is now known.
const UNROLL: &str = "function(loop-mssa(loop-rotate),loop(loop-unroll-full),instcombine<no-verify-fixpoint>,simplifycfg)";

/// How one piece does what work-items do together.
#[derive(Clone, Copy)]
struct Form {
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
    pub(crate) fn new(model: Option<IntelGpu>, options: &Options) -> Result<Self, BackendError> {
        Ok(Self {
            tools: Tools::new(model, options)?,
            model,
        })
    }

    fn piece(
        &self,
        module: Module,
        kernel: &PortableKernel,
        library: &Library,
        symbol: String,
        form: Form,
    ) -> Result<Piece, BackendError> {
        let Form {
            sub_groups,
            sub_group_size,
            barriers,
            ..
        } = form;
        let native_sub_groups = sub_groups == SubGroups::Native;
        canonicalise(&module)?;
        let flow = Flow::new(kernel_function(&module));
        let analysis = analyse_work_group(&module, &flow, &kernel.params);
        let cpu_lanes = match sub_groups {
            SubGroups::Unused => lanes::choose(&flow, &analysis, kernel.work_group_size),
            _ => CpuLanes::Any,
        };
        // The runtime cannot change a native binary.
        let proof = self
            .model
            .is_none()
            .then(|| proof::prove(&module, &flow, kernel));
        if barriers == Barriers::InPlace {
            checkpoints::add(&module, &flow, &analysis);
        }
        let slots = entry::create(&module, kernel, form);
        module.run_passes(TIDY, None)?;
        if native_sub_groups {
            module.run_passes(UNROLL, None)?;
        }
        division::correct(&module, library, self.model.map(IntelGpu::division))?;
        legalise::legalise(&module)?;
        panics::lower(&module, barriers)?;

        let (rewritten, arguments) = rewrite::rewrite(&module, kernel, &slots, &symbol)?;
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
            bytes: self.tools.compile(&rewritten.to_string(), &symbol)?,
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
    fn compile(
        &self,
        context: &Context,
        kernel: &PortableKernel,
        symbol: &str,
        library: &Library,
    ) -> Result<Vec<Piece>, BackendError> {
        let prepare = |combines_in_turn| prepare(context, kernel, library, combines_in_turn);
        let piece = |module: &Module, suffix, form| {
            self.piece(
                module.clone(),
                kernel,
                library,
                format!("{symbol}{suffix}"),
                form,
            )
        };
        let (mut module, mut form) = prepare(false)?;
        let mut pieces = vec![piece(&module, "", form)?];
        if self.model.is_some() {
            return Ok(pieces);
        }
        if form.sub_groups == SubGroups::Native {
            (module, form) = prepare(true)?;
            if form.sub_groups == SubGroups::Unused {
                pieces.push(piece(&module, "_in_turn", form)?);
            }
        }
        if form.barriers != Barriers::Unused {
            form.barriers = Barriers::InOneLoop;
            pieces.push(piece(&module, "_one_loop", form)?);
        }
        Ok(pieces)
    }

    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, BackendError> {
        Ok(pieces.iter().map(|piece| piece.bytes.clone()).collect())
    }

    /// A driver compiles a whole module before it runs any of it, and refuses all for one capability.
    fn joins_pieces(&self) -> bool {
        false
    }

    fn check_tools(&self) -> Result<(), BackendError> {
        self.tools.check()
    }
}

/// The kernel with its math, and the form that it then has. `combines_in_turn` also emulates sub-groups.
fn prepare<'c>(
    context: &'c Context,
    kernel: &PortableKernel,
    library: &Library,
    combines_in_turn: bool,
) -> Result<(Module<'c>, Form), BackendError> {
    let (module, _) = kernel.load(context)?;
    let hardware = Hardware {
        family: Family::OpenCl { combines_in_turn },
        fma: true,
        rounding: true,
        // Drivers may flush subnormal halves.
        half: false,
    };
    expand(&module, library, hardware)?;
    expand_block_moves(&module)?;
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
    let form = Form {
        sub_groups,
        sub_group_size: kernel.sub_group_size.unwrap_or(SUB_GROUP_SIZE),
        barriers,
        combines_in_turn,
    };
    Ok((module, form))
}

/// The calls to any of `intrinsics`.
fn calls<'c>(module: &Module<'c>, intrinsics: &[Intrinsic]) -> Vec<Value<'c>> {
    let calls = |intrinsic: &Intrinsic| module.calls_to(&intrinsic.symbol());
    intrinsics.iter().flat_map(calls).collect()
}
