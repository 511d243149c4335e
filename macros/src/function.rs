//! The item under an attribute. A body stays tokens, so it costs no parsing and an editor keeps
//! working while it is half written.

use crate::arguments::keep_precedence;
use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Visibility};

/// The tokens of an item, out of the invisible groups that `$item:item` and `$body:block` add.
pub(crate) fn item_tokens(item: TokenStream) -> Vec<TokenTree> {
    let mut tokens: Vec<_> = item.into_iter().collect();
    while let Some(TokenTree::Group(last)) = tokens.last()
        && last.delimiter() == Delimiter::None
    {
        let inner = last.stream();
        tokens.pop();
        tokens.extend(inner);
    }
    tokens
}

/// What kind of item an attribute is on.
pub(crate) enum Item {
    Function(Function),
    /// A function that ends in `;`, with its name.
    Declaration(Ident),
    /// A struct, enum or union, with its name.
    Type(Ident),
    /// Anything else, with the token to blame.
    Other(TokenStream),
}

pub(crate) struct Function {
    /// Everything before the body.
    pub(crate) head: TokenStream,
    body: Group,
}

impl Item {
    pub(crate) fn parse(item: TokenStream) -> Self {
        let mut tokens = item_tokens(item);
        let keyword_and_name = |input: ParseStream| {
            input.call(Attribute::parse_outer)?;
            input.parse::<Visibility>()?;
            let rest: Vec<_> = input.parse::<TokenStream>()?.into_iter().collect();
            let is_qualifier = |token: &&TokenTree| {
                matches!(token, TokenTree::Literal(_))
                    || ["const", "async", "unsafe", "safe", "extern"].contains(&&*token.to_string())
            };
            let mut words = rest.iter().skip_while(is_qualifier);
            let keyword = words.next().map(ToString::to_string).unwrap_or_default();
            let name = words
                .next()
                .and_then(|name| syn::parse2::<Ident>(name.to_token_stream()).ok());
            Ok((keyword, name, rest.first().to_token_stream()))
        };
        let Ok((keyword, name, first)) = keyword_and_name.parse2(tokens.iter().cloned().collect())
        else {
            return Self::Other(tokens.into_iter().collect());
        };
        match (keyword.as_str(), name, tokens.pop()) {
            ("fn", _, Some(TokenTree::Group(body))) if body.delimiter() == Delimiter::Brace => {
                let head = tokens.into_iter().collect();
                Self::Function(Function { head, body })
            }
            ("fn", Some(name), _) => Self::Declaration(name),
            ("struct" | "enum" | "union", Some(name), _) => Self::Type(name),
            _ => Self::Other(first),
        }
    }
}

impl Function {
    pub(crate) fn is_generic(&self) -> bool {
        let mut from_keyword = self
            .head
            .clone()
            .into_iter()
            .skip_while(|token| token.to_string() != "fn");
        from_keyword
            .nth(2)
            .is_some_and(|token| token.to_string() == "<")
    }

    /// The function with `statements` at the top of its body.
    pub(crate) fn with_prologue(&self, statements: TokenStream) -> TokenStream {
        let body = self.body.stream();
        let inner_attributes = |input: ParseStream| {
            Ok((
                input.call(Attribute::parse_inner)?,
                input.parse::<TokenStream>()?,
            ))
        };
        let starts_with_hash =
            body.clone().into_iter().next().is_some_and(
                |first| matches!(first, TokenTree::Punct(hash) if hash.as_char() == '#'),
            );
        // A body that is not taken apart keeps its exact meaning.
        let contents = match starts_with_hash
            .then(|| inner_attributes.parse2(keep_precedence(body.clone())))
        {
            Some(Ok((attributes, rest))) if !attributes.is_empty() => {
                quote!(#(#attributes)* #statements #rest)
            }
            _ => quote!(#statements #body),
        };
        let mut body = Group::new(Delimiter::Brace, contents);
        body.set_span(self.body.span());
        let head = &self.head;
        quote!(#head #body)
    }
}
