//! An `impl` block whose methods' bodies stay tokens.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, ImplItem, ItemImpl, Result, braced, token};

use crate::function::Function;

pub(crate) struct ImplBlock {
    /// The block, parsed as if it were empty.
    pub(crate) header: ItemImpl,
    header_tokens: TokenStream,
    brace: token::Brace,
    inner_attrs: Vec<Attribute>,
    members: Vec<Member>,
}

enum Member {
    Function(Box<Function>),
    Other(TokenStream),
}

impl ImplBlock {
    pub(crate) fn functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.members.iter_mut().filter_map(|member| match member {
            Member::Function(function) => Some(&mut **function),
            Member::Other(_) => None,
        })
    }
}

impl Parse for ImplBlock {
    fn parse(input: ParseStream) -> Result<Self> {
        // Only the last token is the block: `impl Buffer<{ N }>` has other braces before it.
        let mut header_tokens = TokenStream::new();
        while input
            .cursor()
            .token_tree()
            .is_some_and(|(_, rest)| !rest.eof())
        {
            header_tokens.append(input.parse::<TokenTree>()?);
        }
        let header = syn::parse2(quote!(#header_tokens {}))?;

        let content;
        let brace = braced!(content in input);
        let inner_attrs = content.call(Attribute::parse_inner)?;
        let mut members = Vec::new();
        while !content.is_empty() {
            members.push(content.parse()?);
        }
        Ok(Self {
            header,
            header_tokens,
            brace,
            inner_attrs,
            members,
        })
    }
}

impl Parse for Member {
    fn parse(input: ParseStream) -> Result<Self> {
        let ahead = input.fork();
        let Ok(function) = ahead.parse() else {
            return Ok(Self::Other(input.parse::<ImplItem>()?.into_token_stream()));
        };
        input.advance_to(&ahead);
        Ok(Self::Function(function))
    }
}

impl ToTokens for ImplBlock {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.header_tokens.to_tokens(tokens);
        self.brace.surround(tokens, |tokens| {
            tokens.append_all(&self.inner_attrs);
            for member in &self.members {
                match member {
                    Member::Function(function) => function.to_tokens(tokens),
                    Member::Other(other) => other.to_tokens(tokens),
                }
            }
        });
    }
}
