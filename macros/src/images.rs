//! How generated code reaches what the build helper made.

use aptus_core::aspect::Aspects;
use proc_macro2::{Span, TokenStream};
use quote::quote;

/// A kernel instance, as both passes name it.
pub(crate) struct Instance {
    /// Expands to a string literal that no other instance in the crate has.
    pub(crate) id: TokenStream,
    /// Expands to the Rust path, as a string literal.
    pub(crate) path: TokenStream,
    /// A constant expression of type `aptus::__private::Signature`: the host's view of the parameters.
    pub(crate) signature: TokenStream,
    /// The kernel's name in the source.
    pub(crate) span: Span,
}

/// The path of the `aptus` crate.
pub(crate) fn runtime() -> TokenStream {
    quote!(::aptus)
}

/// An expression of type `&'static LinkedKernel`, which only the host pass compiles.
pub(crate) fn linked_kernel(instance: &Instance) -> TokenStream {
    let Instance {
        id,
        path,
        signature,
        span,
    } = instance;
    let _ = (path, signature, span);
    let aptus = runtime();
    quote!({
        unsafe extern "C" {
            #[link_name = ::core::concat!("aptus.kernel.", #id)]
            safe static LINKED: #aptus::__private::LinkedKernel;
        }
        &LINKED
    })
}

/// The aspects that the build helper lists, with commas, in the environment `variable`.
pub(crate) fn target_aspects(variable: &str) -> Option<Aspects> {
    let names = std::env::var(variable).ok()?;
    Some(
        names
            .split(',')
            .filter_map(|name| name.parse().ok())
            .collect(),
    )
}
