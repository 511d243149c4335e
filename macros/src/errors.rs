//! Errors pile up, so that one build shows them all.

use proc_macro2::TokenStream;
use quote::ToTokens;
use std::fmt::Display;

/// `if`, `match` and most blocks need a feature of `syn` that would slow every user's first build.
pub(crate) fn is_beyond_the_parser(error: &syn::Error) -> bool {
    error.to_string().starts_with("unsupported expression")
}

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    /// The value, or `None` with the error kept.
    pub(crate) fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        let reword = |error: syn::Error| match is_beyond_the_parser(&error) {
            true => syn::Error::new(
                error.span(),
                "put this expression in a `const`, and use its name here",
            ),
            false => error,
        };
        result.map_err(|error| self.0.push(reword(error))).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}
