//! `#[unroll]` on a loop, which `#[kernel]` or `#[loop_hints]` replaces with two marker calls.
//!
//! Bodies are never parsed, so loops are found among the tokens.

use crate::arguments::{self, keep_precedence};
use crate::errors::Errors;
use crate::invocation::runtime;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit};

/// `#[loop_hints]`.
pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    if !arguments.is_empty() {
        errors.at(arguments, "`#[loop_hints]` takes no arguments");
    }
    let item = lower_loop_hints(item);
    quote!(#item #errors)
}

/// An `#[unroll]` that rustc has come to, because no macro around it has taken it away.
pub(crate) fn refuse_stray(item: TokenStream) -> TokenStream {
    let message =
        "`#[unroll]` goes on a loop, in a function that has `#[kernel]` or `#[loop_hints]`";
    let error = syn::Error::new(Span::call_site(), message).to_compile_error();
    match find_body(&Vec::from_iter(item.clone())) {
        Some(_) => quote!({ #error #item }),
        None => quote!(#error #item),
    }
}

/// An item without `#[unroll]` is returned untouched, and so keeps its exact meaning.
pub(crate) fn lower_loop_hints(item: TokenStream) -> TokenStream {
    match has_hint(item.clone()) {
        true => lower(keep_precedence(item)),
        false => item,
    }
}

fn has_hint(tokens: TokenStream) -> bool {
    let tokens = Vec::from_iter(tokens);
    (0..tokens.len()).any(|at| match &tokens[at] {
        TokenTree::Group(group) => has_hint(group.stream()),
        _ => hint(&tokens[at..]).is_some(),
    })
}

/// If `tokens` start with `#[unroll..]` or `#[aptus::unroll..]`: what follows the name.
fn hint(tokens: &[TokenTree]) -> Option<Vec<TokenTree>> {
    let [hash, TokenTree::Group(attribute), ..] = tokens else {
        return None;
    };
    (is_punct(hash, '#') && attribute.delimiter() == Delimiter::Bracket).then_some(())?;
    let mut path = Vec::from_iter(attribute.stream());
    let is_in_path = |it: &&TokenTree| matches!(it, TokenTree::Ident(_)) || is_punct(it, ':');
    let rest = path.split_off(path.iter().take_while(is_in_path).count());
    is_word(path.last()?, "unroll").then_some(rest)
}

fn lower(tokens: TokenStream) -> TokenStream {
    let (tokens, mut lowered) = (Vec::from_iter(tokens), TokenStream::new());
    let mut rest = &tokens[..];
    while let [first, others @ ..] = rest {
        let Some(arguments) = hint(rest) else {
            lowered.extend([map_group(first, lower)]);
            rest = others;
            continue;
        };
        let (attribute, mut errors) = (
            TokenStream::from_iter(rest[..2].to_vec()),
            Errors::default(),
        );
        let count = count(&arguments, &mut errors);
        rest = &rest[2..];
        let Some(body) = find_body(rest) else {
            errors.at(
                attribute,
                "`#[unroll]` goes on a `for`, a `while` or a `loop`",
            );
            lowered.extend(quote!(#errors));
            continue;
        };
        let (aptus, token) = (runtime(), Ident::new("token", Span::mixed_site()));
        let head = lower(rest[..body].iter().cloned().collect());
        let mark = quote!(#aptus::__private::unroll_body(#token, #count););
        let marked = map_group(&visible(&rest[body]), |statements| {
            let statements = lower(statements);
            quote!(#mark #statements)
        });
        lowered.extend(
            quote!({ #errors let #token = #aptus::__private::unroll_begin(); #head #marked }),
        );
        rest = &rest[body + 1..];
    }
    lowered
}

/// A constant for the number of copies, which is 0 if the attribute gives none.
fn count(arguments: &[TokenTree], errors: &mut Errors) -> TokenStream {
    const EXPECTED: &str = "`#[unroll]` takes nothing, or one positive count, as in `#[unroll(4)]`";
    let list = match arguments {
        [] => return quote!(0),
        [TokenTree::Group(list)] => arguments::list(list.stream(), errors),
        _ => Vec::new(),
    };
    match &list[..] {
        [Expr::Lit(literal)] => match &literal.lit {
            Lit::Int(count) if count.base10_parse::<usize>().is_ok_and(|it| it > 0) => {
                return quote!(#count);
            }
            _ => {}
        },
        [count] => {
            return quote_spanned! {count.span()=> const {
                let count: usize = #count;
                ::core::assert!(count > 0, #EXPECTED);
                count
            }};
        }
        _ => {}
    }
    errors.at(TokenStream::from_iter(arguments.to_vec()), EXPECTED);
    quote!(0)
}

/// The position of the body, if `tokens` start with a loop. Other attributes and a label may come first.
fn find_body(tokens: &[TokenTree]) -> Option<usize> {
    let mut at = 0;
    while is_punct(tokens.get(at)?, '#') {
        at += 2;
    }
    if is_punct(&tokens[at], '\'') {
        at += 3;
    }
    let keyword = tokens.get(at)?;
    ["for", "while", "loop"]
        .iter()
        .find(|word| is_word(keyword, word))?;

    // Braces belong to the loop unless a pattern, a keyword or an operator before them has a claim.
    let (mut claims, mut in_pattern) = (0, is_word(keyword, "for"));
    for at in at + 1..tokens.len() {
        let (token, before) = (&tokens[at], &tokens[at - 1]);
        if in_pattern {
            let is_assignment = is_punct(token, '=') && !is_punct(before, '.');
            in_pattern = !is_word(token, "in") && !is_assignment;
        } else if !is_block(token) {
            in_pattern = is_word(token, "let");
            claims += usize::from(is_word(token, "if") || is_word(token, "match"));
        } else if !opens_operand(before) {
            match claims {
                0 => return Some(at),
                _ => claims -= 1,
            }
        }
    }
    None
}

/// Whether a block after `token` is a part of an expression, and cannot end one.
fn opens_operand(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => !"?>.".contains(punct.as_char()),
        _ => ["in", "while", "if", "match", "else", "unsafe", "const"]
            .iter()
            .any(|word| is_word(token, word)),
    }
}

fn is_block(token: &TokenTree) -> bool {
    matches!(visible(token), TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// The token, out of the invisible group that a `$body:block` of `macro_rules!` comes in.
fn visible(token: &TokenTree) -> TokenTree {
    if let TokenTree::Group(group) = token
        && group.delimiter() == Delimiter::None
        && let [only] = &Vec::from_iter(group.stream())[..]
    {
        return visible(only);
    }
    token.clone()
}

fn map_group(token: &TokenTree, map: impl FnOnce(TokenStream) -> TokenStream) -> TokenTree {
    let TokenTree::Group(old) = token else {
        return token.clone();
    };
    let mut new = Group::new(old.delimiter(), map(old.stream()));
    new.set_span(old.span());
    new.into()
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn is_word(token: &TokenTree, wanted: &str) -> bool {
    matches!(token, TokenTree::Ident(word) if word == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_is_told_from_other_braces() {
        for head in [
            "loop",
            "'rows: for row in 0..",
            "#[allow(unused)] for Point { x, y } in points",
            "for k in 0..if wide { 8 } else if tall { 4 } else { 2 }",
            "for k in unsafe { all() }.iter()",
            "for k in list! { 1, 2 }",
            "for k in make::<u8>()?",
            "while { k += 1; k < n }",
            "while let Some(0..=9) | Cell { .. } = match k { _ => next() }",
        ] {
            let tokens = Vec::from_iter(
                format!("{head} {{ body }} {{ after }}")
                    .parse::<TokenStream>()
                    .unwrap(),
            );
            assert_eq!(find_body(&tokens), Some(tokens.len() - 2), "{head}");
        }
        assert_eq!(
            find_body(&Vec::from_iter(quote!(if wide {
                body
            }))),
            None
        );
    }
}
