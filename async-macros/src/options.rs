//! Splits `name = value, name(..), name` into entries, and refuses unknown and repeated names.

use async_calendar::words;
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Error, Expr, Lit, Result};

use crate::errors::Errors;

/// One option that a list may hold.
pub(crate) struct Spec {
    pub(crate) name: &'static str,
    /// A correct use, which messages show.
    pub(crate) example: &'static str,
    /// What Spring calls it, where that is no near spelling of `name`.
    pub(crate) spring: &'static [&'static str],
}

impl Spec {
    pub(crate) const fn new(name: &'static str, example: &'static str) -> Self {
        Self {
            name,
            example,
            spring: &[],
        }
    }

    pub(crate) const fn in_spring(self, spring: &'static [&'static str]) -> Self {
        Self { spring, ..self }
    }
}

/// Names that need more than another spelling, each with an option of the list that it turns up in.
const EXPLAINED: &[(&[&str], &str, &str)] = &[
    (
        &["timeUnit"],
        "cron",
        r#"give each duration its unit instead, as in "5s""#,
    ),
    (
        &["maxRetries"],
        "attempts",
        "write `attempts`, which counts the first try too",
    ),
    (
        &["includes", "excludes", "retryFor", "noRetryFor"],
        "attempts",
        "name a `fn(&E) -> bool` that picks the errors to retry, as in `when = is_transient`",
    ),
    (
        &[
            "multiplier",
            "maxBackoff",
            "attemptTimeout",
            "attempts",
            "backoff",
            "when",
        ],
        "retry",
        "it belongs inside `retry(..)`",
    ),
    (
        &["condition", "classes"],
        "args",
        "a listener gets every event of its parameter's type; test the event in the body",
    ),
    (
        &["cron", "fixedRate", "fixedDelay", "initialDelay"],
        "args",
        "it belongs in a `#[scheduled(..)]`, which may stand beside this attribute",
    ),
    (
        &[
            "corePoolSize",
            "coreSize",
            "maxPoolSize",
            "maxSize",
            "queueCapacity",
        ],
        "executor",
        r#"name a pool with `executor = "mail"`, and size it under [executors.mail] in app.toml"#,
    ),
];

/// One option as the user wrote it. As tokens, all of it.
pub(crate) struct Entry {
    pub(crate) spec: &'static Spec,
    /// The name, or the literal that stands alone.
    pub(crate) key: TokenTree,
    written: Vec<TokenTree>,
}

/// Reads a list of options. A literal that stands alone is the value of the first of `specs`.
///
/// A misspelt name is an error, but its entry is kept, so that no second message calls it missing.
pub(crate) fn parse(
    tokens: TokenStream,
    specs: &'static [Spec],
    errors: &mut Errors,
) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    for written in split_at_commas(tokens) {
        let Some(entry) = read_entry(written, specs, errors) else {
            continue;
        };
        let name = entry.spec.name;
        if entries.iter().any(|earlier| earlier.spec.name == name) {
            errors.at(&entry.key, format!("`{name}` is given twice; remove one"));
        } else {
            entries.push(entry);
        }
    }
    entries
}

/// The non-empty runs of tokens between commas, other than those of a `::<A, B>`.
pub(crate) fn split_at_commas(tokens: TokenStream) -> Vec<Vec<TokenTree>> {
    let tokens = Vec::from_iter(tokens);
    let (mut depth, mut before) = (0_usize, ' ');
    let runs = tokens.split(|token| {
        let symbol = match token {
            TokenTree::Punct(punct) => punct.as_char(),
            _ => ' ',
        };
        match (std::mem::replace(&mut before, symbol), symbol) {
            (before, '<') if before == ':' || depth > 0 => depth += 1,
            (before, '>') if before != '-' => depth = depth.saturating_sub(1),
            _ => {}
        }
        symbol == ',' && depth == 0
    });
    runs.filter(|run| !run.is_empty())
        .map(<[_]>::to_vec)
        .collect()
}

/// Whether `options` begin with `marker`, as those of an attribute that a macro of ours wrote do.
pub(crate) fn is_led_by(options: &TokenStream, marker: &str) -> bool {
    matches!(options.clone().into_iter().next(), Some(TokenTree::Ident(word)) if word == marker)
}

pub(crate) fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn read_entry(
    mut written: Vec<TokenTree>,
    specs: &'static [Spec],
    errors: &mut Errors,
) -> Option<Entry> {
    // `macro_rules!` wraps a `$option:meta` or a `$name:literal` in an invisible group.
    while let [TokenTree::Group(group)] = &written[..]
        && group.delimiter() == Delimiter::None
    {
        written = Vec::from_iter(group.stream());
    }
    let (key, rest) = written.split_first()?;
    let spec = match key {
        TokenTree::Ident(name) => look_up(name, specs, errors)?,
        TokenTree::Literal(_) if rest.is_empty() => specs.first()?,
        _ => {
            let example = specs.first()?.example;
            errors.at(key, format!("expected an option, such as `{example}`"));
            return None;
        }
    };
    Some(Entry {
        spec,
        key: key.clone(),
        written,
    })
}

fn look_up(key: &Ident, specs: &'static [Spec], errors: &mut Errors) -> Option<&'static Spec> {
    let name = key.to_string();
    let named = |name: &str| specs.iter().find(|spec| spec.name == name);
    if let Some(spec) = named(&name) {
        return Some(spec);
    }
    let folded = words::fold(&name);
    let explained = EXPLAINED.iter().find(|(names, beside, _)| {
        named(beside).is_some() && names.iter().any(|name| words::fold(name) == folded)
    });
    if let Some((.., fix)) = explained {
        errors.at(key, format!("unknown option `{name}`; {fix}"));
        return None;
    }
    let meant = specs
        .iter()
        .find(|spec| {
            let mut spellings = spec.spring.iter().chain([&spec.name]);
            spellings.any(|spelling| words::fold(spelling) == folded)
        })
        .or_else(|| named(words::closest(&name, specs.iter().map(|spec| spec.name))?));
    let fix = match meant {
        Some(spec) => format!("did you mean `{}`?", spec.name),
        None => {
            let names = Vec::from_iter(specs.iter().map(|spec| format!("`{}`", spec.name)));
            format!("the options are {}", names.join(", "))
        }
    };
    errors.at(key, format!("unknown option `{name}`; {fix}"));
    meant
}

impl Entry {
    /// What follows `name =`.
    pub(crate) fn value(&self) -> Result<Expr> {
        let tokens = match &self.written[..] {
            alone @ [TokenTree::Literal(_)] => alone,
            [_, equals, value @ ..] if is_punct(equals, '=') => value,
            _ => return Err(self.malformed()),
        };
        let mut value = syn::parse2(quote!(#(#tokens)*)).map_err(|_| self.malformed())?;
        while let Expr::Group(group) = value {
            value = *group.expr;
        }
        Ok(value)
    }

    /// What `name(..)` holds. The name alone is an empty list.
    pub(crate) fn list(&self) -> Result<TokenStream> {
        match &self.written[..] {
            [TokenTree::Ident(_)] => Ok(TokenStream::new()),
            [_, TokenTree::Group(list)] if list.delimiter() == Delimiter::Parenthesis => {
                Ok(list.stream())
            }
            _ => Err(self.malformed()),
        }
    }

    /// `name` alone, or `name = true` or `false`.
    pub(crate) fn flag(&self) -> Result<bool> {
        if matches!(self.written[..], [TokenTree::Ident(_)]) {
            return Ok(true);
        }
        if let Expr::Lit(literal) = self.value()?
            && let Lit::Bool(flag) = literal.lit
        {
            return Ok(flag.value);
        }
        Err(self.malformed())
    }

    /// An error on `tokens` that states `problem` and shows a correct use of the option.
    pub(crate) fn error(&self, tokens: impl ToTokens, problem: &str) -> Error {
        let example = self.spec.example;
        Error::new_spanned(tokens, format!("{problem}; write it like `{example}`"))
    }

    pub(crate) fn malformed(&self) -> Error {
        self.error(self, &format!("malformed `{}`", self.spec.name))
    }
}

impl ToTokens for Entry {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.written.iter().cloned());
    }
}
