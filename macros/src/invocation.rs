//! What the command line of the rustc that has loaded the macros tells.

use aptus_core::rustc;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

/// As [`rustc::options`] spells them.
pub(crate) static OPTIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let arguments = env::args_os().skip(1).flat_map(|argument| {
        let argument = argument.to_string_lossy();
        // Cargo moves a very long command line into a file.
        match argument.strip_prefix('@').map(fs::read_to_string) {
            Some(Ok(text)) => text.lines().map(str::to_owned).collect(),
            _ => vec![argument.into_owned()],
        }
    });
    rustc::options(arguments)
});

/// The name under which the crate being compiled knows the crate `wanted`, and the name of that one's file.
///
/// Cargo tells only rustc, as `--extern NAME=FOLDER/libCRATE-HASH.EXTENSION`.
fn find_extern(wanted: &str) -> Option<(String, String)> {
    let prefix = format!("lib{wanted}-");
    let externs = rustc::values(&OPTIONS, "--extern=").filter_map(|value| {
        let (name, path) = value.split_once('=')?;
        let file = Path::new(path).file_name()?.to_str()?;
        (file.starts_with(&prefix) && syn::parse_str::<Ident>(name).is_ok())
            .then(|| (name.to_owned(), file.to_owned()))
    });
    externs.min_by_key(|(name, _)| name != wanted)
}

/// Empty if it is not known.
pub(crate) fn library_file_name() -> TokenStream {
    let (_, file) = find_extern("aptus_macros").unwrap_or_default();
    quote!(#file)
}

/// The path of the `aptus` crate, under the name that the user's manifest gives it.
pub(crate) fn runtime() -> TokenStream {
    static NAME: LazyLock<Option<String>> = LazyLock::new(|| Some(find_extern("aptus")?.0));
    let name = Ident::new(NAME.as_deref().unwrap_or("aptus"), Span::call_site());
    quote!(::#name)
}
