//! `#[kernel]`: parse and check, and then generate with no failure path.

mod entry;
mod launcher;
mod parameter;
mod parse;

use crate::errors::Errors;
use crate::images::{self, runtime};
use crate::markers::unique_id;
use parameter::Parameter;
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{GenericArgument, Generics, Token, Type, Visibility};

struct Kernel {
    visibility: Visibility,
    unsafety: Option<Token![unsafe]>,
    abi: Option<syn::Abi>,
    name: Ident,
    generics: Generics,
    /// The type of the first parameter.
    item: Type,
    parameters: Vec<Parameter>,
    /// The generic arguments of each instance. A plain kernel has one instance, with none.
    instances: Vec<Vec<GenericArgument>>,
}

/// Each pass gets only its own code, because every token costs time in each rebuild.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Host,
    Device,
}

pub(crate) fn expand(pass: Pass, arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(kernel) = parse::kernel(arguments, item.clone(), &mut errors) else {
        return quote!(#item #errors);
    };
    if !errors.is_empty() {
        let stand_in = launcher::stand_in(&kernel);
        return quote!(#[allow(dead_code)] #item #errors #stand_in);
    }
    let launcher = launcher::launcher(&kernel, pass);
    let instances = kernel.instances.iter().map(|arguments| {
        let instance = kernel.instance(arguments, &item);
        launcher::link(&kernel, arguments, &instance, pass)
    });
    // The host pass need not call the function, and the device pass need not call `launch`.
    quote!(#[allow(dead_code)] #item #launcher #(#instances)*)
}

impl Kernel {
    fn instance(&self, arguments: &[GenericArgument], item: &TokenStream) -> images::Instance {
        let (aptus, name) = (runtime(), &self.name);
        let text = name.unraw().to_string();
        let suffix = arguments.split_first().map(|(first, rest)| {
            quote!("::<", ::core::stringify!(#first), #(", ", ::core::stringify!(#rest),)* ">")
        });
        let path = quote!(::core::concat!(::core::module_path!(), "::", #text, #suffix));
        images::Instance {
            id: unique_id(&path, name, item),
            name: text,
            signature: quote!(<#name<#(#arguments),*> as #aptus::__private::Described>::SIGNATURE),
            path,
            span: name.span(),
        }
    }
}
