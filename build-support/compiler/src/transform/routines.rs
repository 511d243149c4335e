//! Links and inlines the math functions and software routines that a module calls.
//!
//! Their bodies may call further routines and ask about the target, so [`expand`](super::expand) repeats this pass.
//!
//! ```text
//! %y = call float @aptus.soft.floor.f32(float %x)    =>    the body of that routine
//! ```

use crate::error::Result;
use aptus_core::symbols;
use aptus_llvm::{Context, Function, Module};

/// Where the code of `aptus.math.*` and `aptus.soft.*` comes from.
pub(crate) trait Routines {
    /// A module that defines the routine `name` alone.
    ///
    /// Its code is as in a portable kernel, but only tidied, and may call the `aptus.target.*` queries and `aptus.approx.*`.
    fn load<'c>(&self, context: &'c Context, name: &str) -> Result<Module<'c>>;
}

/// Returns whether the module called any routine.
pub(crate) fn inline_routines(module: &mut Module, routines: &dyn Routines) -> Result<bool> {
    let mut used = module.functions();
    used.retain(|function| function.is_declaration() && function.value().is_used());
    let mut names = Vec::from_iter(used.into_iter().map(Function::name));
    names.retain(|name| symbols::is_routine(name));
    for name in &names {
        let source = routines.load(module.context(), name)?;
        source.copy_target(module);
        module.link(source)?;
        let routine = module.function(name).expect("it has just been linked");
        routine.inline_always();
    }
    if !names.is_empty() {
        module.run_passes("always-inline", None)?;
    }
    Ok(!names.is_empty())
}
