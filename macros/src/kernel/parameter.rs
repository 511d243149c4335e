//! Sorts a kernel's parameters by the form of their types.
//!
//! The form decides what `launch` takes, which no trait can do: `Pod` could one day cover any
//! foreign type. The runtime's bounds then check that each type is what its form suggests.

use crate::errors::Errors;
use aptus_core::abi::ParamKind;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, GenericArgument, PathArguments, PathSegment, Type};

pub(super) struct Parameter {
    /// Its name in `launch`.
    pub(super) name: Ident,
    /// Its name in messages.
    pub(super) label: String,
    pub(super) form: Form,
    pub(super) span: Span,
}

pub(super) enum Form {
    /// `T`
    Value(Type),
    /// `&[T]`
    Slice(Type),
    /// `&mut T`
    Element(Type),
    /// `&mut [T; N]`
    Row(Type, Expr),
    /// `&[A]`, where `A` is atomic.
    Atomics(Type),
    /// `Scatter<T>`
    Scatter(Type),
    /// `PerGroup<T>`
    PerGroup(Type),
    /// `Local<A>`, where `A` is an array.
    Local(Type),
    /// `Local<[T]>`
    LocalSlice(Type),
}

impl Form {
    pub(super) fn kind(&self) -> ParamKind {
        match self {
            Self::Value(_) => ParamKind::Value,
            Self::Slice(_) => ParamKind::Slice,
            Self::Element(_) | Self::Row(..) => ParamKind::Element,
            Self::Atomics(_) => ParamKind::Atomics,
            Self::Scatter(_) | Self::PerGroup(_) => ParamKind::Scatter,
            Self::Local(_) => ParamKind::Local,
            Self::LocalSlice(_) => ParamKind::LocalSlice,
        }
    }
}

impl Parameter {
    pub(super) fn new(index: usize, pattern: TokenStream, ty: Type, errors: &mut Errors) -> Self {
        let binding = |input: syn::parse::ParseStream| {
            input.parse::<Option<syn::Token![mut]>>()?;
            input.parse::<Ident>()
        };
        let (name, label) = match syn::parse::Parser::parse2(binding, pattern.clone()) {
            Ok(name) => (name.clone(), name.unraw().to_string()),
            Err(_) => (
                format_ident!("argument_{index}", span = Span::mixed_site()),
                pattern.to_string(),
            ),
        };
        let span = ty.span();
        let form = errors.keep(form(&ty)).unwrap_or(Form::Value(ty));
        Self {
            name,
            label,
            form,
            span,
        }
    }
}

fn form(ty: &Type) -> syn::Result<Form> {
    let fail = |message: &str| Err(syn::Error::new_spanned(ty.to_token_stream(), message));
    Ok(match plain(ty) {
        Type::Reference(reference) => {
            match (reference.mutability.is_some(), plain(&reference.elem)) {
                (false, Type::Slice(slice)) if is_atomic(&slice.elem) => {
                    Form::Atomics((*slice.elem).clone())
                }
                (false, Type::Slice(slice)) => Form::Slice((*slice.elem).clone()),
                (false, _) => {
                    return fail(
                        "a shared reference must be to a slice; take a buffer as `&[T]`, and plain data by value",
                    );
                }
                (true, Type::Slice(_)) => {
                    return fail(
                        "all work-items would share this `&mut` slice; take `&mut T` for each one's own element, a slice of atomics, or `Scatter<T>`",
                    );
                }
                (true, Type::Array(array)) => Form::Row((*array.elem).clone(), array.len.clone()),
                (true, element) => Form::Element(element.clone()),
            }
        }
        Type::Ptr(_) => {
            return fail("a kernel takes no pointers; use `Scatter<T>` to write at any index");
        }
        Type::ImplTrait(_) => {
            return fail(
                "a kernel takes no `impl Trait`; name a generic parameter and list its instances",
            );
        }
        other => match last_segment(other).and_then(wrapper) {
            Some((name, element)) if name == "Scatter" => Form::Scatter(element.clone()),
            Some((name, element)) if name == "PerGroup" => Form::PerGroup(element.clone()),
            Some((name, contents)) if name == "Local" => match plain(contents) {
                Type::Slice(slice) => Form::LocalSlice((*slice.elem).clone()),
                array => Form::Local(array.clone()),
            },
            _ => Form::Value(other.clone()),
        },
    })
}

/// Whether a type could be `Item` under some name.
pub(super) fn may_be_item(ty: &Type) -> bool {
    let is_number = |name: &str| name.strip_prefix(['f', 'i', 'u']).is_some_and(is_width);
    matches!(plain(ty), Type::Macro(_))
        || last_segment(ty).is_some_and(|segment| !is_number(&segment.ident.to_string()))
}

/// `AtomicU32` and its like, or an associated type `Atomic`.
fn is_atomic(ty: &Type) -> bool {
    let name = last_segment(ty)
        .map(|segment| segment.ident.to_string())
        .unwrap_or_default();
    name.strip_prefix("Atomic").is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix(['F', 'I', 'U']).is_some_and(is_width)
    })
}

fn is_width(text: &str) -> bool {
    text == "size" || text.parse::<u8>().is_ok()
}

fn plain(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => plain(&group.elem),
        Type::Paren(paren) => plain(&paren.elem),
        other => other,
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match plain(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// The parts of `Name<T>`.
fn wrapper(segment: &PathSegment) -> Option<(&Ident, &Type)> {
    match &segment.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.last()? {
            GenericArgument::Type(ty) => Some((&segment.ident, ty)),
            _ => None,
        },
        _ => None,
    }
}
