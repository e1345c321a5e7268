//! An `impl` block whose methods' bodies stay tokens.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, ImplItem, ItemImpl, Result, braced};

use crate::function::Function;

pub(crate) struct ImplBlock {
    /// The block, without its members.
    pub(crate) header: ItemImpl,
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
        let mut header: ItemImpl = syn::parse2(quote!(#header_tokens {}))?;

        let content;
        header.brace_token = braced!(content in input);
        header.attrs.extend(content.call(Attribute::parse_inner)?);
        let mut members = Vec::new();
        while !content.is_empty() {
            members.push(content.parse()?);
        }
        Ok(Self { header, members })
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
        let mut block = self.header.clone();
        block
            .items
            .extend(self.members.iter().map(|member| match member {
                Member::Function(function) => ImplItem::Verbatim(function.to_token_stream()),
                Member::Other(other) => ImplItem::Verbatim(other.clone()),
            }));
        block.to_tokens(tokens);
    }
}
