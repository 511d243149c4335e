//! Links what some functions reach, and nothing else.

mod archives;
mod cmov;
mod detection;
mod prepare;
mod substitute;
mod volatile;

pub(crate) use archives::Archives;
pub(super) use prepare::is_panic;

use crate::error::Error;
use aptus_core::symbols::{DESCRIBE, HOST_ONLY, MARK};
use aptus_llvm::{Context, Linkage, Module};
use archives::Search;
use std::collections::HashSet;

/// A module of `roots` and all that they reach outside the standard library.
pub(crate) fn from_archives<'c>(
    context: &'c Context,
    archives: &'c Archives,
    roots: &[String],
) -> Result<Module<'c>, Error> {
    let mut module = declaring(context, roots);
    resolve(&module, archives, Search::Crates, roots)?;
    prepare::prepare(&mut module)?;
    keep_only(&module, roots)?;
    Ok(module)
}

/// A module of `root` and all that it reaches in `bitcode`, which was linked before.
pub(crate) fn extract<'c>(
    context: &'c Context,
    bitcode: &'c [u8],
    root: &String,
) -> Result<Module<'c>, Error> {
    let roots = std::slice::from_ref(root);
    let module = declaring(context, roots);
    add(&module, bitcode, roots)?;
    keep_only(&module, roots)?;
    Ok(module)
}

/// Adds what the module still needs from `core`, and returns whether there was any.
///
/// This comes after panics are cut, or all of `core::fmt` would follow their messages.
pub(super) fn add_builtins<'c>(
    module: &mut Module<'c>,
    archives: &'c Archives,
    root: &str,
) -> Result<bool, Error> {
    let added = resolve(module, archives, Search::Builtins, &[])?;
    if added {
        prepare::prepare(module)?;
        keep_only(module, &[root.to_owned()])?;
    }
    Ok(added)
}

fn declaring<'c>(context: &'c Context, roots: &[String]) -> Module<'c> {
    let module = context.module("");
    for root in roots {
        module.declare(root, context.void().function(&[]));
    }
    module
}

fn resolve<'c>(
    module: &Module<'c>,
    archives: &'c Archives,
    search: Search,
    roots: &[String],
) -> Result<bool, Error> {
    let (mut sought, mut added) = (HashSet::new(), false);
    loop {
        let functions = module
            .functions()
            .into_iter()
            .filter(|function| function.is_declaration());
        let globals = module
            .globals()
            .into_iter()
            .filter(|global| global.initializer().is_none());
        let symbols = (functions
            .filter(|&function| !substitute::is_provided(function))
            .map(|function| function.name()))
        .chain(globals.map(|global| global.value().name()));
        let mut sources: Vec<&[u8]> = Vec::new();
        for symbol in symbols {
            let is_ours = [MARK, DESCRIBE, HOST_ONLY].contains(&symbol.as_str());
            if !is_ours
                && sought.insert(symbol.clone())
                && let Some(bitcode) = archives.find(&symbol, search)?
                && !sources.iter().any(|&source| std::ptr::eq(source, bitcode))
            {
                sources.push(bitcode);
            }
        }
        if sources.is_empty() {
            return Ok(added);
        }
        for bitcode in sources {
            add(module, bitcode, roots)?;
        }
        added = true;
    }
}

fn add<'c>(module: &Module<'c>, bitcode: &'c [u8], roots: &[String]) -> Result<(), Error> {
    let source = module.context().parse_lazily(bitcode)?;
    source.offer_definitions();
    // An executable exports nothing, so rustc may have made its entry points internal.
    for root in roots.iter().filter_map(|root| source.function(root)) {
        if root.linkage() == Linkage::Internal {
            root.set_linkage(Linkage::LinkOnceOdr);
        }
    }
    Ok(module.link(source)?)
}

/// Lets passes drop every definition but `roots`.
fn keep_only(module: &Module, roots: &[String]) -> Result<(), Error> {
    for function in module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
    {
        function.set_linkage(Linkage::Internal);
    }
    for global in module
        .globals()
        .into_iter()
        .filter(|global| global.initializer().is_some())
    {
        global.set_linkage(Linkage::Private);
    }
    for root in roots {
        match module
            .function(root)
            .filter(|function| !function.is_declaration())
        {
            Some(function) => function.set_linkage(Linkage::External),
            None => {
                return Err(Error::Failed(format!(
                    "the device pass left no bitcode for `{root}`"
                )));
            }
        }
    }
    Ok(())
}
