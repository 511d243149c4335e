//! Back ends: each turns a portable kernel into code for one kind of device.

mod block_moves;
mod cpu;
mod cuda;
mod expand;
mod index;
mod overflow;
mod scalars;
mod spirv;

use super::library::Library;
use super::{Options, Program};
use aptus_core::abi::{Param, place_local_memory};
use aptus_core::fitness::Missing;
use aptus_core::record::{Launch, Machine};
use aptus_core::requirements::Extents;
use aptus_llvm::{Context, Function, LlvmError, Module, Type, TypeKind};
use std::fmt;

/// The name of the one function in a portable kernel's module.
pub(crate) const KERNEL: &str = "aptus.kernel";

pub(crate) fn kernel_function<'c>(module: &Module<'c>) -> Function<'c> {
    module.function(KERNEL).expect("no pass removes the kernel")
}

/// A variant of a kernel instance, ready for any back end. See "The portable kernel" in `docs/architecture.md`.
///
/// Nothing here depends on names or source lines, so its hash is a key for the code made from it.
#[derive(Clone, Debug, Hash)]
pub(crate) struct PortableKernel {
    pub(crate) bitcode: Vec<u8>,
    pub(crate) rank: u8,
    pub(crate) params: Vec<Param>,
    pub(crate) work_group_size: Option<Extents>,
    pub(crate) sub_group_size: Option<u32>,
    pub(crate) uses_work_group: bool,
}

impl PortableKernel {
    /// The work-items of a work-group, if the kernel requires a size.
    fn group_items(&self) -> Option<u32> {
        u32::try_from(self.work_group_size?.product()?).ok()
    }

    /// The offset of each `Local` parameter of a fixed size, and the bytes of them all.
    fn fixed_local_memory(&self) -> (Vec<u64>, u64) {
        let mut offsets = vec![0; self.params.len()];
        let bytes = place_local_memory(&self.params, |_| 0, |index, at| offsets[index] = at);
        (offsets, bytes)
    }

    fn load<'c>(&self, context: &'c Context) -> Result<(Module<'c>, Function<'c>), BackendError> {
        let module = context.parse(&self.bitcode)?;
        let function = kernel_function(&module);
        Ok((module, function))
    }
}

/// One kernel compiled for one instruction set.
pub(crate) struct Piece {
    /// The symbol that the runtime looks for.
    pub(crate) entry: String,
    pub(crate) launch: Launch,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) trait Backend: Sync {
    /// Compiles `kernel` for each instruction set of the target. `symbol` is a C identifier that no
    /// other code has, and starts the name of everything that the pieces define.
    fn compile(
        &self,
        context: &Context,
        kernel: &PortableKernel,
        symbol: &str,
        library: &Library,
    ) -> Result<Vec<Piece>, BackendError>;

    /// Joins pieces into the files of an image.
    fn link(&self, pieces: &[&Piece]) -> Result<Vec<Vec<u8>>, BackendError>;

    /// Whether an image can hold several pieces. If not, each is an image, whatever the split mode.
    fn joins_pieces(&self) -> bool {
        true
    }

    /// Fails if an outside program cannot do what this back end will ask of it.
    fn check_tools(&self) -> Result<(), BackendError> {
        Ok(())
    }
}

/// The back end that makes code for `machine`.
pub(super) fn for_machine(
    machine: Machine,
    options: &Options,
) -> Result<Box<dyn Backend>, BackendError> {
    Ok(match machine {
        Machine::Cpu => Box::new(cpu::Cpu::new(options.llvm, &options.triple)?),
        Machine::Ptx(_) | Machine::Cubin(_) => Box::new(cuda::Cuda::new(machine, options)?),
        Machine::Spirv => Box::new(spirv::Spirv::new(None, options)?),
        Machine::IntelGpu(model) => Box::new(spirv::Spirv::new(Some(model), options)?),
    })
}

fn needed(program: &Option<Program>, name: &str) -> Result<Program, BackendError> {
    (program.clone()).ok_or_else(|| BackendError::Tool(format!("the options name no `{name}`")))
}

#[derive(Debug)]
pub(crate) enum BackendError {
    /// The kernel is over a limit of this target. That makes it invalid there, and is no error of the build.
    Lacks(Missing),
    /// The kernel does something that this target cannot. The text completes "the kernel ...".
    Unsupported(String),
    /// A vendor tool is missing or failed.
    Tool(String),
    Llvm(LlvmError),
}

impl From<LlvmError> for BackendError {
    fn from(error: LlvmError) -> Self {
        Self::Llvm(error)
    }
}

impl fmt::Display for BackendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lacks(missing) => write!(f, "the target lacks {missing}"),
            Self::Unsupported(what) => write!(f, "the kernel {what}"),
            Self::Tool(message) => f.write_str(message),
            Self::Llvm(error) => write!(f, "LLVM failed: {error}"),
        }
    }
}

/// A type in the words of a message for users, such as "an array of 5 elements".
fn describe(ty: Type) -> String {
    match ty.kind() {
        TypeKind::Int(1) => "a `bool`".to_owned(),
        TypeKind::Int(bits) => format!("an integer of {bits} bits"),
        TypeKind::Float(bits) => format!("an `f{bits}`"),
        TypeKind::Pointer { .. } => "a pointer".to_owned(),
        TypeKind::Vector(_, lanes) => format!("a SIMD vector of {lanes} lanes"),
        TypeKind::Array(_, len) => format!("an array of {len} elements"),
        TypeKind::Struct => "a struct".to_owned(),
        _ => "a value of an unusual type".to_owned(),
    }
}
