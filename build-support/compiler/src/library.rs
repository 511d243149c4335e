//! The math and software routines that back ends link into kernels.

use super::backend::BackendError;
use super::link::{self, Archives};
use super::{Failure, flatten, lower};
use aptus_core::symbols::{self, Intrinsic};
use aptus_llvm::{
    Attribute, Builder, Context, Function, Linkage, Llvm, LlvmError, Module, Slot, Value,
};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

type Routine = Arc<OnceLock<Result<Vec<u8>, String>>>;

/// The bitcode of `aptus-math`, and of what it calls.
pub(crate) struct Library {
    archives: Arc<Archives>,
    /// Each routine is flattened when a kernel first needs it.
    routines: Mutex<HashMap<String, Routine>>,
}

impl Library {
    pub(super) fn new(archives: Arc<Archives>) -> Self {
        Self {
            archives,
            routines: Mutex::default(),
        }
    }

    /// Defines every `aptus.math.*` and `aptus.soft.*` function that `module` declares, and inlines them.
    ///
    /// What is inlined is as in a portable kernel, but only tidied, and may call the
    /// `aptus.target.*` queries and `aptus.approx.*`. Returns whether any such function was used.
    pub(crate) fn inline_into(&self, module: &Module) -> Result<bool, BackendError> {
        let used = module
            .functions()
            .into_iter()
            .filter(|function| function.is_declaration() && function.value().is_used());
        let names: Vec<_> = used
            .map(Function::name)
            .filter(|name| symbols::is_routine(name))
            .collect();
        for name in &names {
            let routine = Arc::clone(
                self.routines
                    .lock()
                    .expect("no holder of the lock panics")
                    .entry(name.clone())
                    .or_default(),
            );
            let context = module.context();
            let bitcode = routine.get_or_init(|| {
                self.prepare(context.llvm(), name)
                    .map_err(Failure::into_message)
            });
            let source = context.parse(
                bitcode
                    .as_ref()
                    .map_err(|error| BackendError::Tool(error.clone()))?,
            )?;
            source.copy_target(module);
            module.link(source)?;
            let function = module
                .function(name)
                .expect("the routine has just been linked");
            function.set_linkage(Linkage::Internal);
            function.add_attribute(Slot::Function, Attribute::Flag("alwaysinline"));
        }
        if !names.is_empty() {
            module.run_passes("always-inline", None)?;
        }
        Ok(!names.is_empty())
    }

    fn prepare(&self, llvm: Llvm, name: &str) -> Result<Vec<u8>, Failure> {
        let context = Context::new(llvm);
        let module = link::from_archives(&context, &self.archives, &[name.to_owned()])?;
        module.strip_debug_info();
        flatten::finish(&module, &self.archives, name)?;
        // The routines do not panic, whatever checks the profile has put in them.
        let panics = module.calls_to(&Intrinsic::Panic.symbol());
        panics.into_iter().for_each(Value::erase);
        weigh_branches(&module)?;
        lower::optimise_routine(&module)?;
        Ok(module.transplant().to_bitcode())
    }
}

/// Turns [`symbols::LIKELY`] into branch weights.
fn weigh_branches(module: &Module) -> Result<(), LlvmError> {
    let Some(likely) = module.function(symbols::LIKELY) else {
        return Ok(());
    };
    for call in likely.calls() {
        let arguments = [call.operand(0), call.ty().constant(true)];
        call.replace(Builder::before(module, call).intrinsic(
            "llvm.expect",
            &[call.ty()],
            &arguments,
        ));
    }
    module.run_passes("function(sroa,lower-expect)", None)
}
