//! The macros that ask about the device, or about the build's targets.

use crate::arguments;
use crate::errors::Errors;
use crate::images;
use crate::invocation::runtime;
use aptus_core::condition::Architecture;
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::quote;
use std::ops::RangeInclusive;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Token, token};

pub(crate) fn if_device_has(input: TokenStream) -> TokenStream {
    chain(input, |condition, errors| {
        let (aptus, aspects) = (runtime(), arguments::aspects(condition, errors));
        quote!(#aptus::__private::device_has(const { #aspects.to_bits() }))
    })
}

pub(crate) fn if_architecture_is(input: TokenStream) -> TokenStream {
    chain(input, |condition, errors| {
        let aptus = runtime();
        let list = |input: ParseStream| {
            Punctuated::<_, Token![,]>::parse_terminated_with(input, architectures)
        };
        let tests = errors
            .keep(list.parse2(condition))
            .into_iter()
            .flatten()
            .map(|ordinals| {
                let (first, last) = ordinals.into_inner();
                quote!(#aptus::__private::architecture_in(#first, #last))
            });
        quote!(false #(| #tests)*)
    })
}

pub(crate) fn targets_have(variable: &str, input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if input.is_empty() {
        errors.at(&input, "expected an aspect, such as `fp64`");
    }
    let listed = images::target_aspects(variable).unwrap_or_else(|| {
        let message = "this crate has no targets; call `aptus_build::compile()` from its build.rs";
        errors.at(TokenStream::new(), message);
        Default::default()
    });
    let (aptus, listed, asked) = (
        runtime(),
        listed.to_bits(),
        arguments::aspects(input, &mut errors),
    );
    quote!({ #errors const { #aptus::Aspects::from_bits(#listed).contains_all(#asked) } })
}

/// Expands `CONDITION { .. } else if CONDITION { .. } else { .. }`, with `test` for each condition.
fn chain(
    input: TokenStream,
    test: impl Fn(TokenStream, &mut Errors) -> TokenStream,
) -> TokenStream {
    let mut errors = Errors::default();
    let arms = |input: ParseStream| {
        let mut arms = TokenStream::new();
        loop {
            if input.peek(token::Brace) || input.is_empty() {
                return Err(input.error("expected a condition, and then a block"));
            }
            let mut condition = TokenStream::new();
            while !input.peek(token::Brace) && !input.is_empty() {
                condition.extend([input.parse::<TokenTree>()?]);
            }
            let (test, then) = (test(condition, &mut errors), block(input)?);
            arms.extend(quote!(if #test #then));
            if input.is_empty() {
                return Ok(arms);
            }
            let keyword: Token![else] = input.parse()?;
            arms.extend(quote!(#keyword));
            if input.parse::<Option<Token![if]>>()?.is_none() {
                let otherwise = block(input)?;
                return Ok(quote!(#arms #otherwise));
            }
        }
    };
    let arms = arms
        .parse2(input)
        .unwrap_or_else(syn::Error::into_compile_error);
    if errors.is_empty() {
        arms
    } else {
        quote!({ #errors #arms })
    }
}

fn block(input: ParseStream) -> syn::Result<Group> {
    if input.peek(token::Brace) {
        input.parse()
    } else {
        Err(input.error("expected a block"))
    }
}

/// The ordinals of one architecture, or of a range of them within a family.
fn architectures(input: ParseStream) -> syn::Result<RangeInclusive<u64>> {
    let span = input.span();
    let bound = || match input.parse::<Option<Ident>>()? {
        Some(name) => (name.to_string().parse::<Architecture>().map(Some))
            .map_err(|unknown| syn::Error::new(name.span(), unknown)),
        None => Ok(None),
    };
    let fail = |message| Err(syn::Error::new(span, message));
    let expected = "expected an architecture, such as `x86_64`, `sm_90` or `sm_80..`";
    let first = bound()?;
    let inclusive = input.parse::<Option<Token![..=]>>()?.is_some();
    if !inclusive && input.parse::<Option<Token![..]>>()?.is_none() {
        return first.map_or(fail(expected), |only| Ok(only.ordinal()..=only.ordinal()));
    }
    let last = bound()?;
    let Some(family) = first.or(last).map(Architecture::family) else {
        return fail(expected);
    };
    if last.is_some_and(|last| !family.contains(&last)) {
        return fail("the ends of this range are of different families");
    }
    let start = first.unwrap_or(*family.start()).ordinal();
    let end = last.map_or(family.end().ordinal() + 1, |last| {
        last.ordinal() + u64::from(inclusive)
    });
    if start < end {
        Ok(start..=end - 1)
    } else {
        fail("this range holds no architecture")
    }
}
