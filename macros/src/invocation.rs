//! What the command line of the rustc that has loaded the macros tells.

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

pub(crate) static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let arguments = env::args_os().skip(1).flat_map(|argument| {
        let argument = argument.to_string_lossy();
        // Cargo moves a very long command line into a file.
        match argument.strip_prefix('@').map(fs::read_to_string) {
            Some(Ok(text)) => text.lines().map(str::to_owned).collect(),
            _ => vec![argument.into_owned()],
        }
    });
    arguments.collect()
});

/// The name that the user's manifest gives the `aptus` crate.
///
/// Cargo tells only rustc, as `--extern NAME=FOLDER/libaptus-HASH.EXTENSION`.
fn runtime_name() -> Option<&'static str> {
    let externs = ARGUMENTS.windows(2).filter(|pair| pair[0] == "--extern");
    let names = externs.filter_map(|pair| {
        let (name, path) = pair[1].split_once('=')?;
        let file = Path::new(path).file_name()?.to_str()?;
        (file.starts_with("libaptus-") && syn::parse_str::<Ident>(name).is_ok()).then_some(name)
    });
    names.min_by_key(|&name| name != "aptus")
}

/// The path of the `aptus` crate.
pub(crate) fn runtime() -> TokenStream {
    static NAME: LazyLock<Option<&str>> = LazyLock::new(runtime_name);
    let name = Ident::new(NAME.unwrap_or("aptus"), Span::call_site());
    quote!(::#name)
}
