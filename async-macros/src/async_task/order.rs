//! `ordered_by`: the expression that gives a call its key.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Lit};

use super::inputs::Input;
use crate::options::is_punct;
use crate::runtime::{Runtime, generated_at, relocate};

/// Whether `key` reads the variable `name`, which a field or method of that name does not.
pub(super) fn reads(key: &Expr, name: &Ident) -> bool {
    fn any(tokens: TokenStream, name: &Ident) -> bool {
        let tokens = Vec::from_iter(tokens);
        tokens.iter().enumerate().any(|(at, token)| match token {
            TokenTree::Ident(word) => {
                let dots = tokens[..at].iter().rev().take_while(|it| is_punct(it, '.'));
                word.unraw() == name.unraw() && dots.count() != 1
            }
            TokenTree::Group(group) => any(group.stream(), name),
            TokenTree::Literal(text) => ['}', ':']
                .iter()
                .any(|end| text.to_string().contains(&format!("{{{name}{end}"))),
            TokenTree::Punct(_) => false,
        })
    }
    !matches!(key, Expr::Lit(_)) && any(key.to_token_stream(), name)
}

pub(super) fn reads_input(key: &Expr, input: &Input) -> bool {
    input.bindings().iter().any(|name| reads(key, name))
}

/// What was probably meant as an argument's name.
pub(super) fn first_word(key: &Expr) -> String {
    match key {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => text.value(),
        _ => key
            .to_token_stream()
            .into_iter()
            .take(1)
            .map(|it| it.to_string())
            .collect(),
    }
}

/// The members of a tuple, or else the key itself.
pub(super) fn parts(key: &Expr) -> Vec<&Expr> {
    match key {
        Expr::Tuple(tuple) => tuple.elems.iter().flat_map(parts).collect(),
        _ => vec![key],
    }
}

/// The key for the runtime. It takes nothing from the arguments, which the body still needs.
pub(super) fn expand(key: &Expr, inputs: &[Input], runtime: &Runtime) -> TokenStream {
    let (private, span) = (
        relocate(runtime.private(), key.span()),
        generated_at(key.span()),
    );
    value(
        key,
        inputs,
        |owned| quote_spanned!(span=> #private::Keyed(#owned).ordered()),
    )
}

/// A block that gives what `wrap` makes of the key's own copy.
pub(super) fn value(
    key: &Expr,
    inputs: &[Input],
    wrap: impl FnOnce(TokenStream) -> TokenStream,
) -> TokenStream {
    let lent = inputs
        .iter()
        .filter(|input| reads_input(key, input))
        .filter_map(Input::lend);
    let value = wrap(owned(key));
    quote_spanned!(generated_at(key.span())=> { use ::std::borrow::ToOwned as _; #(#lent)* #value })
}

/// As a method, so that a `&str`, a `&String` and a `String` all give one key.
fn owned(key: &Expr) -> TokenStream {
    let Expr::Tuple(tuple) = key else {
        return quote_spanned!(generated_at(key.span())=> (#key).to_owned());
    };
    let members = tuple.elems.iter().map(owned);
    quote!((#(#members,)*))
}
