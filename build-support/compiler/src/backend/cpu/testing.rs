//! Helpers for the tests of the planner and the vectoriser, which start from the body of a portable kernel.

use super::isa::Isa;
use super::phase::{AnalysedPhase, analyse_phases};
use super::prepare::prepare;
use crate::backend::Job;
use crate::ir::PortableKernel;
use crate::testing::{TextRoutines, kernel, pipeline, printed, with_module};
use aptus_core::abi::ParamKind;
use aptus_core::record::CpuIsa;
use aptus_llvm::Module;

/// A kernel whose parameter `%x` is a slice, and whose parameter `%y` is of this kind.
pub(super) fn kernel_of(y: ParamKind) -> PortableKernel {
    kernel(&[ParamKind::Slice, y])
}

/// Gives `test` the prepared phases of a kernel with this `body`, in which `%i` is the work-item's linear id.
pub(super) fn with_phases<T>(
    kernel: &PortableKernel,
    isa: CpuIsa,
    body: &str,
    test: impl FnOnce(&[AnalysedPhase]) -> T,
) -> T {
    let id = if kernel.uses_work_group {
        "local_linear_id"
    } else {
        "linear_id"
    };
    let ir = format!(
        "define void @aptus.kernel(ptr %x, i64 %x.len, ptr %y, i64 %y.len) {{
        entry:
          %i = call i64 @aptus.{id}()
          {body}
          ret void
        }}"
    );
    let isas = ["x86_64", "aarch64"].into_iter().flat_map(Isa::of_triple);
    let isa = isas.flatten().find(|it| it.name == isa).unwrap();
    let job = Job {
        kernel,
        symbol: "test",
        routines: &TextRoutines(&[]),
        pipeline: &pipeline(),
    };
    with_module(&ir, |module| {
        let prepared = prepare(module.clone(), &job, job.pipeline, isa.hardware).unwrap();
        test(&analyse_phases(&prepared.module, kernel, &prepared, isa))
    })
}

/// What the vectoriser emitted, without its variables, empty blocks and repeated instructions.
pub(super) fn tidied(module: &Module) -> String {
    module.verify().unwrap();
    let mut module = module.clone();
    let merge_blocks = "simplifycfg<no-speculate-blocks;no-simplify-cond-branch>";
    let passes = format!("function(mem2reg,early-cse,{merge_blocks},adce)");
    module.run_passes(&passes, None).unwrap();
    // LLVM 22 moved the alignment of a masked access from an argument to an attribute.
    (printed(&module).replace(", i32 4, <4 x i1>", ", <4 x i1>"))
        .replace("ptr align 4 ", "ptr ")
        .replace("ptr> align 4 ", "ptr> ")
}
