//! The CPU back end, which runs work-items side by side in the lanes of vectors. See `docs/cpu.md`.

mod entry;
mod frame;
mod gang;
mod guess;
mod isa;
mod plan;
mod prepare;

use super::{Backend, BackendError, KERNEL, Piece, PortableKernel};
use crate::compiler::library::Library;
use crate::compiler::uniformity::{Flow, Origin, origins};
use crate::llvm::{Context, FileKind, Llvm, Module};
use aptus_core::record::{CpuCode, Launch};
use isa::Isa;
use prepare::Prepared;

/// Tidies what the vectoriser emits. The portable kernel has had the costly passes already.
const TIDY: &str = "function(mem2reg,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),early-cse<memssa>,dse,adce),globaldce";

pub(crate) struct Cpu {
    llvm: Llvm,
    triple: String,
    isas: &'static [Isa],
}

/// A prepared kernel, and what the vectoriser knows of it whatever the gang.
struct Source<'a, 'c> {
    module: &'a Module<'c>,
    kernel: &'a PortableKernel,
    prepared: &'a Prepared<'c>,
    isa: &'a Isa,
    flow: Flow<'c>,
    origins: Vec<Origin>,
}

impl Cpu {
    pub(crate) fn new(llvm: Llvm, triple: &str) -> Result<Self, BackendError> {
        let isas = Isa::of_triple(triple).ok_or_else(|| {
            BackendError::Tool(format!(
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
        kernel: &PortableKernel,
        prepared: &Prepared,
        symbol: &str,
    ) -> Result<Piece, BackendError> {
        let module = prepared.module.clone();
        let function = module.function(KERNEL).expect("a copy has every function");
        let flow = Flow::new(function);
        let source = Source {
            module: &module,
            kernel,
            prepared,
            isa,
            origins: origins(&flow),
            flow,
        };
        let plan = plan::choose(&source)?;
        let entry = format!("{symbol}_{}", isa.name);
        let code = CpuCode {
            isa: isa.name,
            lanes: plan.lanes(),
            scratch: entry::define(&source, &plan, &entry),
            cost: (!source.flow.has_loops()).then_some(source.flow.steps.len() as u32),
            not_vectorised: plan.not_vectorised,
        };
        function.erase();
        let bytes = isa.with_machine(self.llvm, &self.triple, |machine| {
            machine.adopt(&module);
            module.verify()?;
            module.run_passes(TIDY, Some(machine))?;
            machine.emit(module, FileKind::Object)
        })?;
        Ok(Piece {
            entry,
            launch: Launch::Cpu(code),
            bytes,
        })
    }
}

impl Backend for Cpu {
    fn compile(
        &self,
        context: &Context,
        kernel: &PortableKernel,
        symbol: &str,
        library: &Library,
    ) -> Result<Vec<Piece>, BackendError> {
        let mut pieces = Vec::new();
        for alike in self
            .isas
            .chunk_by(|one, next| one.hardware == next.hardware)
        {
            let prepared = prepare::prepare(context, kernel, library, alike[0].hardware)?;
            for isa in alike {
                pieces.push(self.compile_for(isa, kernel, &prepared, symbol)?);
            }
        }
        Ok(pieces)
    }

    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, BackendError> {
        Ok(pieces.iter().map(|piece| piece.bytes.clone()).collect())
    }
}
