//! The CPU back end, which runs work-items side by side in the lanes of vectors. See `docs/cpu.md`.

mod cost;
mod entry;
mod fields;
mod frame;
mod gang;
mod guess;
mod isa;
mod plan;
mod prepare;
mod tallies;
mod wide_masks;

use super::{Backend, Job, Piece};
use crate::analysis::cfg::{Cfg, Inst, Operand};
use crate::analysis::provenance::{Provenance, provenances};
use crate::error::Error;
use crate::ir::PortableKernel;
use crate::pipeline::Pipeline;
use aptus_core::record::{CpuCode, Launch};
use aptus_llvm::{FileKind, Function, Llvm, Module, Opcode};
use entry::Planned;
use fields::Fields;
use isa::Isa;
use prepare::Prepared;

/// Tidies what the vectoriser emits. The portable kernel has had the costly passes already.
const TIDY: &str = "function(mem2reg,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),early-cse<memssa>,dse,adce),globaldce";

/// A work-item that runs alone may still have loops that LLVM can vectorise.
const VECTORISE_LOOPS: &str = "function(loop(loop-rotate,indvars),loop-vectorize,instcombine<no-verify-fixpoint>,\
    simplifycfg,slp-vectorizer,adce)";

pub(crate) struct Cpu {
    llvm: Llvm,
    triple: String,
    isas: &'static [Isa],
}

/// A phase of a prepared kernel, and what the vectoriser knows of it whatever the gang.
struct Source<'a, 'c> {
    module: &'a Module<'c>,
    kernel: &'a PortableKernel,
    prepared: &'a Prepared<'c>,
    isa: &'a Isa,
    cfg: Cfg<'c>,
    provenances: Vec<Provenance>,
    fields: Fields<'c>,
}

impl<'c> Source<'_, 'c> {
    /// The instruction whose result `operand` is, if it has this opcode.
    fn made_by(&self, operand: Operand, opcode: Opcode) -> Option<&Inst<'c>> {
        Some(&self.cfg.insts[operand.inst?]).filter(|inst| inst.opcode == opcode)
    }

    /// The memory that `inst` reads or writes, if it does.
    fn memory_of(&self, inst: &Inst) -> Option<Provenance> {
        Some(Provenance::of(
            inst.operands[inst.address_index()?],
            &self.provenances,
        ))
    }
}

impl Cpu {
    pub(crate) fn new(llvm: Llvm, triple: &str) -> Result<Self, Error> {
        let isas = Isa::of_triple(triple).ok_or_else(|| {
            Error::Failed(format!(
                "the `cpu` target is for x86-64 and AArch64, and Cargo builds for `{triple}`"
            ))
        })?;
        Ok(Self {
            llvm,
            triple: triple.to_owned(),
            isas,
        })
    }

    fn compile_for(
        &self,
        isa: &Isa,
        job: &Job,
        pipeline: &Pipeline,
        prepared: &Prepared,
    ) -> Result<Piece, Error> {
        let (mut module, entry) = (
            prepared.module.clone(),
            format!("{}_{}", job.symbol, isa.name),
        );
        let (ir, machine) = (&mut module, isa.machine(self.llvm, &self.triple)?);
        let (code, has_scalar_loops) = pipeline.try_run("vectorise", ir, |ir| {
            vectorise(ir, job.kernel, prepared, isa, &entry)
        })?;
        machine.adopt(ir);
        ir.verify()?;
        pipeline.llvm("tidy", ir, TIDY, Some(&machine))?;
        if has_scalar_loops {
            pipeline.llvm("vectorise-loops", ir, VECTORISE_LOOPS, Some(&machine))?;
        }
        if !isa.predicates {
            pipeline.try_run("widen-masks", ir, |ir| {
                wide_masks::widen_masks(
                    ir,
                    ir.function(&entry).expect("the entry point is exported"),
                );
                ir.run_passes("function(adce)", None)
            })?;
        }
        Ok(Piece {
            bytes: pipeline.time("generate-code", || machine.emit(module, FileKind::Object))?,
            entry,
            launch: Launch::Cpu(code),
        })
    }
}

/// Replaces the phases with the entry point. Returns what the runtime must know, and whether a phase with loops stayed scalar.
fn vectorise(
    module: &Module,
    kernel: &PortableKernel,
    prepared: &Prepared,
    isa: &Isa,
    entry: &str,
) -> Result<(CpuCode, bool), Error> {
    let functions: Vec<_> = (prepared.phases.iter())
        .map(|phase| {
            module
                .function(&phase.function)
                .expect("a copy has every function")
        })
        .collect();
    let mut phases = Vec::new();
    for &function in &functions {
        let cfg = Cfg::new(module, function);
        let provenances = provenances(&cfg);
        let fields = Fields::new(module, &cfg, &provenances);
        let source = Source {
            module,
            kernel,
            prepared,
            isa,
            cfg,
            provenances,
            fields,
        };
        phases.push(Planned {
            plan: plan::choose(&source)?,
            source,
        });
    }
    let has_scalar_loops =
        |phase: &Planned| phase.plan.not_vectorised.is_some() && phase.source.cfg.has_loops();
    let has_scalar_loops = phases.iter().any(has_scalar_loops);
    let code = describe(&phases, entry::define(&phases, entry));
    functions.into_iter().for_each(Function::erase);
    Ok((code, has_scalar_loops))
}

fn describe(phases: &[Planned], scratch: u64) -> CpuCode {
    let Source { isa, prepared, .. } = phases[0].source;
    let goes_back = |(index, phase): (u32, &prepare::Phase)| {
        phase.next.iter().any(|next| (1..=index).contains(next))
    };
    let has_loops = phases.iter().any(|phase| phase.source.cfg.has_loops())
        || (0..).zip(&prepared.phases).any(goes_back);
    let reason = phases
        .iter()
        .find_map(|phase| phase.plan.not_vectorised.clone());
    let is_partly = phases
        .iter()
        .any(|phase| phase.plan.not_vectorised.is_none());
    CpuCode {
        isa: isa.name,
        lanes: phases
            .iter()
            .map(|phase| phase.plan.lanes())
            .fold(1, u32::max),
        scratch,
        cost: (!has_loops).then(|| {
            phases
                .iter()
                .map(|phase| phase.source.cfg.insts.len() as u32)
                .sum()
        }),
        not_vectorised: reason.map(|reason| {
            if is_partly {
                format!("between two of its barriers, {reason}")
            } else {
                reason
            }
        }),
    }
}

impl Backend for Cpu {
    fn compile(&self, module: Module, job: &Job) -> Result<Vec<Piece>, Error> {
        let mut pieces = Vec::new();
        for alike in self
            .isas
            .chunk_by(|one, next| one.hardware == next.hardware)
        {
            // The passes that these share are dumped with the first of them.
            let shared = job.pipeline.branch(&alike[0].name.to_string());
            let prepared = prepare::prepare(module.clone(), job, &shared, alike[0].hardware)?;
            for isa in alike {
                let pipeline = shared.branch(&format!("{}-code", isa.name));
                pieces.push(self.compile_for(isa, job, &pipeline, &prepared)?);
            }
        }
        Ok(pieces)
    }

    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, Error> {
        Ok(pieces.iter().map(|piece| piece.bytes.clone()).collect())
    }
}
