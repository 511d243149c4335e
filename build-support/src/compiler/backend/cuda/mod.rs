//! The CUDA back end: PTX from LLVM, and cubins from `ptxas`.

mod entry;
mod image;
mod item;
mod memory;
mod panic;

use super::expand::{Hardware, expand};
use super::{Backend, BackendError, Piece, PortableKernel};
use crate::compiler::library::Library;
use crate::llvm::{Context, FileKind, Llvm, Module, TargetMachine};
use aptus_core::record::{CudaCode, Launch, Machine};
use aptus_core::symbols::Intrinsic;
use entry::Entry;
use image::Ptxas;
use std::path::Path;

/// NVPTX's address spaces.
const GLOBAL: u32 = 1;
const SHARED: u32 = 3;

/// Later GPUs add no instruction that kernels use, and not every LLVM knows them.
const NEWEST_CAPABILITY: u16 = 90;

const HARDWARE: Hardware = Hardware {
    cuda: true,
    fma: true,
    rounding: true,
    half: true,
};

pub(crate) struct Cuda {
    llvm: Llvm,
    /// The compute capability that the PTX asks for.
    capability: u16,
    ptxas: Option<Ptxas>,
}

impl Cuda {
    /// A cubin needs `ptxas`, which works in the folder `scratch`.
    pub(crate) fn new(
        llvm: Llvm,
        machine: Machine,
        ptxas: Option<&Path>,
        scratch: &Path,
    ) -> Result<Self, BackendError> {
        let (capability, ptxas) = match machine {
            Machine::Ptx(capability) => (capability, None),
            Machine::Cubin(capability) => {
                (capability, Some(Ptxas::new(ptxas, capability, scratch)?))
            }
            _ => unreachable!("{machine:?} is not for CUDA"),
        };
        Ok(Self {
            llvm,
            capability: capability.min(NEWEST_CAPABILITY),
            ptxas,
        })
    }

    fn target_machine(&self) -> Result<TargetMachine, BackendError> {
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
    fn compile(
        &self,
        context: &Context,
        kernel: &PortableKernel,
        symbol: &str,
        library: &Library,
    ) -> Result<Vec<Piece>, BackendError> {
        entry::check_params(&kernel.params, self.capability)?;
        let machine = self.target_machine()?;
        let (module, _) = kernel.load(context)?;
        expand(&module, library, HARDWARE)?;
        machine.adopt(&module);

        let item = item::create(&module, kernel.rank.into(), self.capability);
        memory::freeze_local_loads(&module, item, &kernel.params);
        memory::fence_ordered_atomics(&module, item);
        let threads = kernel
            .work_group_size
            .filter(|_| kernel.uses_work_group)
            .map(|size| size.axes());
        let entry = Entry::new(&module, kernel, symbol, threads);
        entry.run(item, &entry.place(None));
        drop(entry);

        if let Some(uniform) = module.function(&Intrinsic::GroupUniform.symbol()) {
            uniform
                .calls()
                .into_iter()
                .for_each(|call| call.replace(call.operand(0)));
        }
        module.run_passes("always-inline", None)?;
        for function in module.functions() {
            panic::lower(&module, function);
        }
        module.run_passes("default<O3>", Some(&machine))?;
        name_globals(&module, symbol);
        Ok(vec![Piece {
            entry: symbol.to_owned(),
            launch: Launch::Cuda(CudaCode {
                items_per_thread: 1,
                axis: 0,
            }),
            bytes: image::body(&machine.emit(module, FileKind::Assembly)?),
        }])
    }

    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, BackendError> {
        let ptx = image::join(self.capability, pieces);
        Ok(vec![match (&self.ptxas, pieces) {
            (Some(ptxas), [first, ..]) => ptxas.assemble(&ptx, &first.entry)?,
            _ => ptx,
        }])
    }
}

/// Keeps the globals of one kernel apart from those of the others in its image.
fn name_globals(module: &Module, symbol: &str) {
    for (index, global) in module.globals().into_iter().enumerate() {
        global.value().set_name(&format!("{symbol}_data{index}"));
    }
}
