//! The math and software routines that back ends link into kernels.

use crate::error::Error;
use crate::front::flatten;
use crate::front::link::{self, Archives};
use crate::transform::optimise;
use crate::transform::routines::Routines;
use aptus_core::symbols::{self, Intrinsic};
use aptus_llvm::{Builder, Context, Llvm, LlvmError, Module, Value};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

type Routine = Arc<OnceLock<Result<Vec<u8>, Error>>>;

/// The bitcode of `aptus-math`, and of what it calls.
pub(crate) struct MathLibrary {
    archives: Arc<Archives>,
    /// Each routine is flattened when a kernel first needs it.
    routines: Mutex<HashMap<String, Routine>>,
}

impl MathLibrary {
    pub(super) fn new(archives: Arc<Archives>) -> Self {
        Self {
            archives,
            routines: Mutex::default(),
        }
    }

    fn prepare(&self, llvm: Llvm, name: &str) -> Result<Vec<u8>, Error> {
        let context = Context::new(llvm);
        let mut module = link::from_archives(&context, &self.archives, &[name.to_owned()])?;
        module.strip_debug_info();
        flatten::finish(&mut module, &self.archives, name)?;
        // The routines do not panic, whatever checks the profile has put in them.
        let panics = module.calls_to(&Intrinsic::Panic.symbol());
        panics.into_iter().for_each(Value::erase);
        weigh_branches(&mut module)?;
        optimise::optimise_routine(&mut module)?;
        Ok(module.transplant().to_bitcode())
    }
}

impl Routines for MathLibrary {
    fn load<'c>(&self, context: &'c Context, name: &str) -> Result<Module<'c>, Error> {
        let mut routines = self.routines.lock().expect("no holder of the lock panics");
        let routine = Arc::clone(routines.entry(name.to_owned()).or_default());
        drop(routines);
        let bitcode = routine.get_or_init(|| self.prepare(context.llvm(), name));
        Ok(context.parse(bitcode.as_ref().map_err(Clone::clone)?)?)
    }
}

/// Turns [`symbols::LIKELY`] into branch weights.
fn weigh_branches(module: &mut Module) -> Result<(), LlvmError> {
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
