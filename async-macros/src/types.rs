//! What can be told about a type from how it is written.

use quote::ToTokens;
use syn::{PathSegment, Type};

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

/// Whether the type is called `name`, under any path.
pub(crate) fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
}

/// Whether the type is written `()`.
pub(crate) fn is_unit(ty: &Type) -> bool {
    matches!(peel(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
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
