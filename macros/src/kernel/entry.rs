//! The entry point of an instance, which only the device pass compiles.

use super::Kernel;
use super::parameter::Form;
use crate::images::{Instance, runtime};
use crate::markers::{describe, mark};
use aptus_core::symbols::ENTRY_PREFIX;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::GenericArgument;

pub(super) fn entry_point(
    kernel: &Kernel,
    arguments: &[GenericArgument],
    instance: &Instance,
) -> TokenStream {
    let aptus = runtime();
    let private = quote!(#aptus::__private);
    let Instance {
        id,
        path,
        signature,
        span,
        ..
    } = instance;
    let name = &kernel.name;

    let mut marks = describe(path, *span);
    marks.extend(mark(
        &quote!(#private::Marker::Rank(#signature.rank)),
        *span,
    ));
    let (mut raw, mut clear, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let marker = quote!(#private::Marker::Param(#signature.params[#index]));
        marks.extend(mark(&marker, parameter.span));
        let address = format_ident!("address_{index}", span = Span::mixed_site());
        let len = format_ident!("len_{index}", span = Span::mixed_site());
        raw.push(quote!(#address: *mut u8, #len: usize));
        let size = quote!(const { #signature.params[#index].size as usize });
        match parameter.form {
            Form::Local(_) => clear.push(quote!(#private::entry::clear(#address, #size);)),
            Form::LocalSlice(_) => {
                clear.push(quote!(#private::entry::clear(#address, #size.wrapping_mul(#len));))
            }
            _ => {}
        }
        values.push(match parameter.form {
            Form::Value(_) => quote!(#private::entry::value(#address)),
            Form::Slice(_) | Form::Atomics(_) => quote!(#private::entry::slice(#address, #len)),
            Form::Element(_) | Form::Row(..) => quote!(#private::entry::element(#address)),
            Form::Scatter(_) => quote!(#private::entry::scatter(#address, #len)),
            Form::Local(_) => quote!(#private::entry::local(#address)),
            Form::LocalSlice(_) => quote!(#private::entry::local_slice(#address, #len)),
        });
    }
    let barrier = (!clear.is_empty()).then(|| quote!(#private::entry::cleared();));
    let call =
        quote_spanned!(*span=> #name::<#(#arguments),*>(#private::entry::item(), #(#values),*));
    quote! {
        #[unsafe(export_name = ::core::concat!(#ENTRY_PREFIX, #id))]
        unsafe extern "C" fn __aptus_entry(#(#raw),*) {
            #marks
            unsafe { #(#clear)* #barrier #call }
        }
    }
}
