//! A function whose body stays tokens, so that a half-typed one does not break the editor.

use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{AttrStyle, Attribute, Path, Result, Signature, Token, Visibility, braced};

/// A free function, an associated function or a method.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) vis: Visibility,
    pub(crate) sig: Signature,
    /// `None` for a declaration in a trait.
    pub(crate) body: Option<Group>,
}

impl Function {
    /// Whether `#[async_trait]` has turned it from an `async fn` into a `fn` that gives a boxed future.
    pub(crate) fn is_from_async_trait(&self) -> bool {
        let mut lifetimes = self.sig.generics.lifetimes();
        lifetimes.any(|parameter| parameter.lifetime.ident == "async_trait")
    }
}

/// Whether `attr` is `#[name]` under any path.
pub(crate) fn is_attribute(attr: &Attribute, name: &str) -> bool {
    ends_in(attr.path(), name)
}

pub(crate) fn ends_in(path: &Path, name: &str) -> bool {
    path.segments.last().is_some_and(|last| last.ident == name)
}

/// Whether `attr` marks a parameter that the app fills.
pub(crate) fn is_inject(attr: &Attribute) -> bool {
    attr.path().is_ident("inject")
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut function = Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            sig: input.parse()?,
            body: None,
        };
        if input.parse::<Option<Token![;]>>()?.is_none() {
            let content;
            let brace = braced!(content in input);
            // They mean the same outside, and the body may move into a closure.
            for mut attr in content.call(Attribute::parse_inner)? {
                attr.style = AttrStyle::Outer;
                function.attrs.push(attr);
            }
            function.body = Some(block(brace.span.join(), content.parse()?));
        }
        Ok(function)
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self {
            attrs,
            vis,
            sig,
            body,
        } = self;
        let semicolon = body.is_none().then(|| quote!(;));
        tokens.extend(quote!(#(#attrs)* #vis #sig #body #semicolon));
    }
}

/// `statements`, in braces that stand at `span`.
pub(crate) fn block(span: Span, statements: TokenStream) -> Group {
    let mut block = Group::new(Delimiter::Brace, statements);
    block.set_span(span);
    block
}
