//! The lists of names and constants that attributes and macros take.

use crate::errors::{Errors, is_beyond_the_parser};
use crate::invocation::runtime;
use aptus_core::aspect::Aspect;
use aptus_core::spelling::UnknownName;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::quote;
use std::str::FromStr;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Token};

/// The expressions of a list with commas, out of the invisible groups that `macro_rules!` adds.
pub(crate) fn list(tokens: TokenStream, errors: &mut Errors) -> Vec<Expr> {
    let list =
        |input: ParseStream| Punctuated::<_, Token![,]>::parse_terminated_with(input, expression);
    let parsed = errors.keep(list.parse2(keep_precedence(tokens)));
    parsed.into_iter().flatten().map(ungroup).collect()
}

/// One that `syn` cannot read ends at the next comma, and is left for rustc to check.
fn expression(input: ParseStream) -> syn::Result<Expr> {
    if !(input.fork().parse::<Expr>()).is_err_and(|error| is_beyond_the_parser(&error)) {
        return input.parse();
    }
    let mut tokens = TokenStream::new();
    while !input.is_empty() && !input.peek(Token![,]) {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    // With no parser to say which `$expression` is an operation, any of several tokens may be.
    let tokens = parenthesise(tokens, |group| group.into_iter().nth(1).is_some());
    Ok(Expr::Verbatim(tokens))
}

/// Puts parentheses around each `$expression` of `macro_rules!` that needs them. rustc ignores its
/// invisible group once a macro has looked at it, which would turn `$a * 2` into `1 + 1 * 2`.
pub(crate) fn keep_precedence(tokens: TokenStream) -> TokenStream {
    parenthesise(tokens, |group| {
        matches!(
            syn::parse2(group),
            Ok(Expr::Binary(_) | Expr::Cast(_) | Expr::Unary(_))
        )
    })
}

fn parenthesise(tokens: TokenStream, is_operation: fn(TokenStream) -> bool) -> TokenStream {
    let regroup = |token| {
        let TokenTree::Group(old) = token else {
            return token;
        };
        let delimiter = match old.delimiter() {
            Delimiter::None if is_operation(old.stream()) => Delimiter::Parenthesis,
            other => other,
        };
        let mut new = Group::new(delimiter, parenthesise(old.stream(), is_operation));
        // Lints leave alone the parentheses that a macro wrote.
        new.set_span(if delimiter == old.delimiter() {
            old.span()
        } else {
            Span::call_site().located_at(old.span())
        });
        new.into()
    };
    tokens.into_iter().map(regroup).collect()
}

fn ungroup(expression: Expr) -> Expr {
    match expression {
        Expr::Group(group) => ungroup(*group.expr),
        other => other,
    }
}

fn bare_name(expression: &Expr) -> Option<&Ident> {
    match expression {
        Expr::Group(group) => bare_name(&group.expr),
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// The value that a bare name stands for. `expected` describes one, with an example.
pub(crate) fn name<T: FromStr<Err = UnknownName>>(
    expression: &Expr,
    expected: &str,
    errors: &mut Errors,
) -> Option<T> {
    match bare_name(expression).map(|name| name.to_string().parse()) {
        Some(Ok(value)) => return Some(value),
        Some(Err(unknown)) => errors.at(expression, unknown),
        None => errors.at(expression, format!("expected {expected}")),
    }
    None
}

/// A constant expression of type `Aspects`, from aspect names and constants of type `Aspect`.
pub(crate) fn aspects(tokens: TokenStream, errors: &mut Errors) -> TokenStream {
    let aptus = runtime();
    let aspects = list(tokens, errors).into_iter().filter_map(|expression| {
        let is_name = match bare_name(&expression).map(Ident::to_string) {
            Some(text) => text.contains(char::is_lowercase) || text.parse::<Aspect>().is_ok(),
            None => matches!(expression, Expr::Lit(_)),
        };
        if !is_name {
            return Some(quote!(#expression));
        }
        let index = name::<Aspect>(&expression, "an aspect, such as `fp64`", errors)? as usize;
        Some(quote!(#aptus::Aspect::ALL[#index]))
    });
    quote!(#aptus::Aspects::of(&[#(#aspects),*]))
}
