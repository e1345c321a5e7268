//! The pieces of generated code that reach `async-core`, and the `crate` option that says where it is.

use std::time::Duration;

use async_calendar::job::Retry;
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Path, Result};

use crate::options::{Entry, Spec};
use crate::value;

pub(crate) const CRATE: Spec = Spec::new("crate", r#"crate = "renamed_dependency""#);

/// The path of `async-core` in the user's crate.
pub(crate) struct Runtime(TokenStream);

impl Default for Runtime {
    fn default() -> Self {
        Self(quote!(::async_core))
    }
}

impl Runtime {
    /// Reads `crate = "path"`. Without the quotes it also takes a `macro_rules!` macro's `$crate`.
    pub(crate) fn parse(entry: &Entry) -> Result<Self> {
        if let Expr::Path(path) = entry.value()? {
            return Ok(Self(path.into_token_stream()));
        }
        let text = value::string(entry)?;
        match text.parse_with(Path::parse_mod_style) {
            Ok(path) => Ok(Self(relocate(path, text.span()))),
            Err(_) => Err(entry.error(text, "`crate` takes a path, with `_` for any `-`")),
        }
    }

    /// The hidden module that generated code calls.
    pub(crate) fn private(&self) -> TokenStream {
        quote!(#self::__private)
    }

    /// An expression that tells the runtime whether a type is a `Result`, and how to show its
    /// error. `probe` is an expression of type `Probe<ThatType>`.
    pub(crate) fn verdict(&self, probe: &TokenStream) -> TokenStream {
        let private = self.private();
        quote!({
            use #private::verdict::*;
            (&&&&&#probe).verdict()
        })
    }

    /// A constant expression for the policy.
    pub(crate) fn retry(&self, retry: Retry) -> TokenStream {
        let Retry {
            attempts,
            multiplier,
            ..
        } = retry;
        let [backoff, jitter] = [retry.backoff, retry.jitter].map(duration);
        let [max, limit] =
            [retry.max_backoff, retry.attempt_timeout].map(|it| it.map(duration).into_iter());
        quote! {
            #self::RetryPolicy::new().attempts(#attempts).backoff(#backoff).multiplier(#multiplier).jitter(#jitter)
                #(.max_backoff(#max))* #(.attempt_timeout(#limit))*
        }
    }

    /// An expression that judges the result that `__probe` stands for, by the user's `when`.
    pub(crate) fn when(&self, when: Option<&Expr>) -> TokenStream {
        let Some(when) = when else {
            let private = self.private();
            return quote!(#private::always);
        };
        let private = relocate(self.private(), when.span());
        quote_spanned!(generated_at(when.span())=> #private::judge(#private::Judged::of(&__probe).when(#when)))
    }
}

impl ToTokens for Runtime {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// The two arguments `file!(), line!()`, for the place where `name` is written.
pub(crate) fn file_and_line(name: &Ident) -> TokenStream {
    quote_spanned!(name.span()=> ::core::file!(), ::core::line!())
}

/// A constant expression for `duration`.
pub(crate) fn duration(duration: Duration) -> TokenStream {
    let (secs, nanos) = (duration.as_secs(), duration.subsec_nanos());
    quote!(::core::time::Duration::new(#secs, #nanos))
}

/// A span for generated code: type errors point at `place`, while lints leave it alone.
pub(crate) fn generated_at(place: Span) -> Span {
    Span::call_site().located_at(place)
}

/// Moves a path to `place`, as generated code.
pub(crate) fn relocate(path: impl ToTokens, place: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        // `$crate` means something only in the macro that wrote it.
        token.set_span(match &token {
            TokenTree::Ident(name) if name == "$crate" => name.span().located_at(place),
            _ => generated_at(place),
        });
        token
    };
    path.into_token_stream().into_iter().map(relocate).collect()
}
