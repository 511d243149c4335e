//! Links and inlines the math functions and software routines that a module calls.

use crate::error::Result;
use aptus_core::symbols;
use aptus_llvm::{Attribute, Context, Function, Linkage, Module, Slot};

/// Where the code of `aptus.math.*` and `aptus.soft.*` comes from.
pub(crate) trait Routines {
    /// A module that defines the routine `name` alone.
    ///
    /// Its code is as in a portable kernel, but only tidied, and may call the `aptus.target.*` queries and `aptus.approx.*`.
    fn load<'c>(&self, context: &'c Context, name: &str) -> Result<Module<'c>>;
}

/// Returns whether the module called any routine.
pub(crate) fn inline_routines(module: &mut Module, routines: &dyn Routines) -> Result<bool> {
    let used = (module.functions().into_iter())
        .filter(|function| function.is_declaration() && function.value().is_used());
    let names: Vec<_> = used
        .map(Function::name)
        .filter(|name| symbols::is_routine(name))
        .collect();
    for name in &names {
        let source = routines.load(module.context(), name)?;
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
