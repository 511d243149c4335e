//! How generated code reaches what the build helper made.

use crate::invocation::{OPTIONS, runtime};
use crate::refresh;
use aptus_core::aspect::Aspects;
use aptus_core::host::SYMBOL_PREFIX;
use aptus_core::index::{self, Index, Role};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;
use std::{env, fs};

const NO_BUILD_SCRIPT: &str = "this package's build.rs does not compile kernels. Add `aptus-build` to \
    [build-dependencies], and call `aptus_build::compile()` in the `main` of build.rs";

const DOCTEST: &str = "the kernels of a doctest cannot be compiled. Mark the doctest `no_run`, or launch a \
    kernel of the library from it";

const OTHER_LAYOUT: &str = "has another argument layout in its device code than on the host. Make its \
    parameter types the same whether or not `aptus_device` or `test` is set";

/// A kernel instance, as both passes name it.
pub(crate) struct Instance {
    /// Expands to a string literal that no other instance in the crate has. It ends in a slash and `name`.
    pub(crate) id: TokenStream,
    /// The kernel's own name.
    pub(crate) name: String,
    /// Expands to the Rust path, as a string literal.
    pub(crate) path: TokenStream,
    /// A constant expression of type `aptus::__private::Signature`: the host's view of the parameters.
    pub(crate) signature: TokenStream,
    /// The kernel's name in the source.
    pub(crate) span: Span,
}

/// An expression of type `&'static LinkedKernel`, which only the host pass compiles.
///
/// It is a compile error unless the build helper made code for this instance and for these parameters.
pub(crate) fn linked_kernel(instance: &Instance) -> TokenStream {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let without_code = |index| reference(instance, &index);
    if is_set("UNSTABLE_RUSTDOC_TEST_PATH") {
        return without_code(Index::Deferred(DOCTEST.to_owned()));
    }
    if let Some(said) = refresh::failure(own_index_file) {
        let reason = format!("the build helper could not make it fit this run of rustc\n{said}");
        return without_code(Index::Deferred(reason));
    }
    let crate_index = |unit_tests| read_index(crate_index_file(unit_tests)?);
    let other = || read_index(index_folder()?.join(index::OTHER_CRATES));
    let Some(index) = crate_index(false).or_else(other) else {
        let kind = if is_set(index::SKIP_VARIABLE) {
            Index::Deferred
        } else {
            Index::Refused
        };
        return without_code(kind(NO_BUILD_SCRIPT.to_owned()));
    };
    let plain = reference(instance, &index);
    let Some(tested) = crate_index(true).map(|index| reference(instance, &index)) else {
        return plain;
    };
    quote!({
        #[cfg(test)]
        let linked = #tested;
        #[cfg(not(test))]
        let linked = #plain;
        linked
    })
}

fn reference(instance: &Instance, index: &Index) -> TokenStream {
    let Instance {
        id,
        name,
        path,
        signature,
        span,
    } = instance;
    let aptus = runtime();
    let core = quote!(#aptus::__private::core);
    let absent = |reason: &str| format!("has no device code: {reason}");
    let (callee, arguments) = match index {
        Index::Linked {
            stamp,
            absence,
            kernels,
        } => {
            let prefix = format!("{SYMBOL_PREFIX}{stamp}.");
            let start = span.unwrap();
            let location = format!("{}:{}:{}", start.file(), start.line(), start.column());
            let compiled = kernels
                .get(name)
                .into_iter()
                .flatten()
                .map(|(id, layout)| quote!((#id, #layout)));
            let absent = absent(absence);
            let arguments = quote!(#prefix, #id, #path, #location, #signature, &[#(#compiled),*], #absent, #OTHER_LAYOUT);
            (quote!(#core::linked_kernel!), arguments)
        }
        Index::Refused(reason) => {
            let absent = absent(reason);
            (
                quote!(::core::compile_error!),
                quote!(::core::concat!("kernel `", #path, "` ", #absent)),
            )
        }
        Index::Deferred(reason) => {
            static DETAILS_SHOWN: AtomicBool = AtomicBool::new(false);
            let absent = absent(match reason.split_once('\n') {
                Some((summary, _)) if DETAILS_SHOWN.swap(true, Ordering::Relaxed) => summary,
                _ => reason,
            });
            (quote!(#core::unlinked_kernel!), quote!(#path, #absent))
        }
    };
    // Errors point at the kernel's name, while lints still know that a macro wrote the call.
    let span = Span::call_site().located_at(*span);
    let callee = callee.into_iter().map(|mut token| {
        token.set_span(span);
        token
    });
    quote_spanned!(span=> #(#callee)*(#arguments))
}

/// The index that this run of rustc links to.
fn own_index_file() -> Option<PathBuf> {
    let is_test = (OPTIONS.iter()).any(|option| option == "--test" || option == "--cfg=test");
    (crate_index_file(true).filter(|file| is_test && file.exists())).or(crate_index_file(false))
}

fn crate_index_file(unit_tests: bool) -> Option<PathBuf> {
    let role = match ["CARGO_BIN_NAME", "CARGO_TARGET_TMPDIR"].map(env::var_os) {
        [Some(_), _] => Role::Program,
        [None, Some(_)] => Role::Test,
        [None, None] => Role::Library,
    };
    let name = index::file_name(role, &env::var("CARGO_CRATE_NAME").ok()?, unit_tests);
    Some(index_folder()?.join(name))
}

/// Named after the package, because the variable may be inherited from a test that runs Cargo.
fn index_folder() -> Option<PathBuf> {
    Some(Path::new(&env::var_os(index::VARIABLE)?).join(env::var_os("CARGO_PKG_NAME")?))
}

/// Parses each file once. An editor keeps the macros loaded from one build to the next, hence the time.
fn read_index(path: PathBuf) -> Option<Rc<Index>> {
    thread_local!(static READ: RefCell<HashMap<PathBuf, (SystemTime, Rc<Index>)>> = RefCell::default());
    let modified = path.metadata().ok()?.modified().ok()?;
    READ.with_borrow_mut(|read| {
        if read.get(&path).is_none_or(|(time, _)| *time != modified) {
            let index = Index::parse(&fs::read_to_string(&path).ok()?)?;
            read.insert(path.clone(), (modified, Rc::new(index)));
        }
        Some(read[&path].1.clone())
    })
}

/// The aspects that the build helper lists, with commas, in the environment `variable`.
pub(crate) fn target_aspects(variable: &str) -> Option<Aspects> {
    let names = env::var(variable).ok()?;
    Some(
        names
            .split(',')
            .filter_map(|name| name.parse().ok())
            .collect(),
    )
}
