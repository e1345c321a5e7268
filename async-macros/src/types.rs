//! What can be told about a type from how it is written.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericArgument, Ident, PathArguments, PathSegment, Type};

/// The type inside any parentheses, and the invisible group around a `macro_rules!` `$name:ty`.
pub(crate) fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => peel(&inner.elem),
        Type::Paren(inner) => peel(&inner.elem),
        _ => ty,
    }
}

/// The last segment of a type's path: `Arc<T>` for `std::sync::Arc<T>`.
pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match peel(ty) {
        Type::Path(ty) => ty.path.segments.last(),
        _ => None,
    }
}

/// `Result` and `E`, for `Result<T, E>`.
pub(crate) fn last_argument(ty: &Type) -> Option<(&Ident, &Type)> {
    let segment = last_segment(ty)?;
    let PathArguments::AngleBracketed(list) = &segment.arguments else {
        return None;
    };
    match list.args.last()? {
        GenericArgument::Type(argument) => Some((&segment.ident, argument)),
        _ => None,
    }
}

/// Whether the type is called `name`, under any path.
pub(crate) fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
}

/// Whether the type is written `()`.
pub(crate) fn is_unit(ty: &Type) -> bool {
    matches!(peel(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// Whether any of `names` is among `tokens`, at any depth.
pub(crate) fn mentions<Name>(tokens: TokenStream, names: &[Name]) -> bool
where
    Ident: PartialEq<Name>,
{
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => names.iter().any(|name| word == *name),
        TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// A type as a person would space it, for a message.
pub(crate) fn display(ty: impl ToTokens) -> String {
    let tidy = [
        (" <", "<"),
        ("< ", "<"),
        (" >", ">"),
        (" ::", "::"),
        (":: ", "::"),
        (" ,", ","),
        (" ;", ";"),
        ("& ", "&"),
    ];
    let text = ty.to_token_stream().to_string();
    tidy.iter()
        .fold(text, |text, (from, to)| text.replace(from, to))
}
