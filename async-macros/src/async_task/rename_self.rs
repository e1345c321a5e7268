//! Points a body's `self` at the task's own copy of the receiver. `let self = ..` is not Rust, so
//! that copy has another name.

use proc_macro2::{Delimiter, Group, Ident, Spacing, Span, TokenStream, TokenTree};
use syn::LitStr;

use crate::options::is_punct;

const ALIAS: &str = "__self";

/// The name that stands for the `self` at `span`, with its hygiene.
pub(super) fn alias(span: Span) -> Ident {
    Ident::new(ALIAS, span)
}

/// Renames each `self` that means the method's receiver.
pub(super) fn in_body(body: TokenStream) -> TokenStream {
    rename(body, None)
}

/// `format_from` is set in a macro's arguments: the first string literal that is a whole argument,
/// from that argument on, is a format string.
fn rename(tokens: TokenStream, mut format_from: Option<usize>) -> TokenStream {
    let mut tokens = Vec::from_iter(tokens);
    let (mut next, mut argument) = (0, 0);
    while next < tokens.len() {
        let (before, rest) = tokens.split_at_mut(next);
        let verbatim = verbatim_len(rest);
        next += verbatim.max(1);
        let (0, [token, after @ ..]) = (verbatim, rest) else {
            continue;
        };
        let is_comma =
            |neighbour: Option<&TokenTree>| neighbour.is_none_or(|token| is_punct(token, ','));
        if format_from.is_some_and(|from| argument >= from)
            && is_comma(before.last())
            && is_comma(after.first())
            && let Ok(format) = syn::parse2::<LitStr>(token.clone().into())
        {
            format_from = None;
            if let Some(renamed) = in_format_string(&format.value()) {
                *token = LitStr::new(&renamed, format.span()).token().into();
            }
            continue;
        }
        // `#[instrument]` names a field so: `span!(.., self = debug(&self))`.
        let is_key = before.last().is_some_and(|token| is_punct(token, ','))
            && matches!(after.first(), Some(TokenTree::Punct(it)) if it.as_char() == '=' && it.spacing() == Spacing::Alone);
        match token {
            TokenTree::Ident(word) if word == "self" && !is_key => *word = alias(word.span()),
            TokenTree::Punct(punct) if punct.as_char() == ',' => argument += 1,
            TokenTree::Group(group) => {
                let format_from = match before {
                    [.., TokenTree::Ident(name), bang] if is_punct(bang, '!') => {
                        first_format_argument(name)
                    }
                    _ => None,
                };
                let mut renamed =
                    Group::new(group.delimiter(), rename(group.stream(), format_from));
                renamed.set_span(group.span());
                *group = renamed;
            }
            _ => {}
        }
    }
    tokens.into_iter().collect()
}

/// How many of the leading tokens belong to something in which `self` is not our receiver.
fn verbatim_len(tokens: &[TokenTree]) -> usize {
    let through = |is_last: fn(&TokenTree) -> bool| {
        tokens.iter().position(is_last).map_or(0, |last| last + 1)
    };
    let [TokenTree::Ident(word), next, ..] = tokens else {
        return 0;
    };
    match (word.to_string().as_str(), next) {
        // The module, in `self::item`.
        ("self", TokenTree::Punct(colon))
            if colon.as_char() == ':' && colon.spacing() == Spacing::Joint =>
        {
            1
        }
        ("pub", TokenTree::Group(_)) => 2,
        ("stringify", _) if is_punct(next, '!') => 3,
        ("use", _) if !is_punct(next, '<') => through(|token| is_punct(token, ';')),
        // A nested function, as opposed to the type `fn()`, has its own receiver.
        ("fn", _) if !is_group(next, Delimiter::Parenthesis) => {
            through(|token| is_punct(token, ';') || is_group(token, Delimiter::Brace))
        }
        _ => 0,
    }
}

fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == delimiter)
}

/// The first argument of a macro that can be a format string, rather than data.
fn first_format_argument(name: &Ident) -> Option<usize> {
    match name.to_string().as_str() {
        // The keywords are not macros: `if !(..)`.
        "vec" | "concat" | "matches" | "dbg" | "json" | "if" | "while" | "match" | "return" => None,
        name if name.ends_with("_eq") || name.ends_with("_ne") || name.ends_with("_matches") => {
            Some(2)
        }
        _ => Some(0),
    }
}

/// Renames `{self}` and `{self:?}`. `None` if there is neither.
fn in_format_string(format: &str) -> Option<String> {
    let mut renamed = String::new();
    let mut rest = format;
    while let Some((text, after)) = rest.split_once('{') {
        renamed.extend([text, "{"]);
        rest = after;
        if let Some(after) = rest.strip_prefix('{') {
            renamed.push('{');
            rest = after;
        } else if let Some(after) = rest.strip_prefix("self")
            && after.trim_start().starts_with([':', '}'])
        {
            renamed.push_str(ALIAS);
            rest = after;
        }
    }
    renamed.push_str(rest);
    (renamed != format).then_some(renamed)
}

#[cfg(test)]
mod tests {
    use proc_macro2::TokenStream;

    /// In each case `THIS` marks a `self` that is the receiver.
    #[test]
    fn only_the_receiver_is_renamed() {
        for case in [
            "THIS.a(|| [THIS.b])",
            "self::helper(THIS)",
            "use std::io::{self, Read}; THIS",
            "pub(self) struct A; THIS",
            "impl A { fn a(&self) -> [u8; 1] { self.0 } } THIS",
            "trait A { fn a(&self); } THIS",
            "let a: fn(u8) = |_| { THIS.a() };",
            "stringify!(self); dbg!(THIS)",
            "span!(a, self = debug(&THIS), THIS == b); THIS = c;",
            r#"format!("{THIS} {THIS:?} {{self}} {{{THIS}}} {selfish}")"#,
            r#"format!("{}", "{self}")"#,
            r#"write!(THIS.out, "{THIS}")"#,
            r#"info!(target: "{self}", "{THIS}")"#,
            r#"assert_eq!(a, "{self}", "{THIS}")"#,
            r#"assert!(a("{self}"), "{THIS}")"#,
            r#"vec!["{self}"]; a("{self}"); "{self}""#,
        ] {
            let with = |name| case.replace("THIS", name).parse::<TokenStream>().unwrap();
            assert_eq!(
                super::in_body(with("self")).to_string(),
                with(super::ALIAS).to_string()
            );
        }
    }
}
