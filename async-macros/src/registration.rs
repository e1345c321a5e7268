//! What `#[scheduled]` and `#[listener]` share: each registers a function for the runtime to call.
//!
//! A registration stands beside the function, or beside its `#[component]` block.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, ItemImpl, Meta, Path, ReceiverKind, Type, parse_quote};

use crate::runtime::{Runtime, generated_at, relocate};
use crate::{options, types};

/// Leads the options of an attribute that has been registered. The attribute stays, so that the
/// user's import of it is still used.
const CONSUMED: &str = "__consumed";

/// An attribute whose options have not been read.
pub(crate) struct Raw {
    pub(crate) span: Span,
    pub(crate) options: TokenStream,
    /// The predicates of each `cfg_attr` around it.
    pub(crate) conditions: Vec<TokenStream>,
}

impl Raw {
    pub(crate) fn new(span: Span, options: TokenStream) -> Self {
        Self {
            span,
            options,
            conditions: Vec::new(),
        }
    }
}

/// The marker, with its comma.
pub(crate) fn consumed() -> TokenStream {
    let marker = format_ident!("{CONSUMED}");
    quote!(#marker,)
}

pub(crate) fn is_consumed(options: &TokenStream) -> bool {
    options::is_led_by(options, CONSUMED)
}

/// Knows an attribute by its path and options.
pub(crate) type Wanted = fn(&Path, &TokenStream) -> bool;

/// Marks each `wanted` attribute as registered, and gives its options.
pub(crate) fn consume(attrs: &mut [Attribute], wanted: Wanted) -> Vec<Raw> {
    let metas = attrs.iter_mut().map(|attr| &mut attr.meta);
    metas.flat_map(|meta| take(meta, wanted)).collect()
}

fn take(meta: &mut Meta, wanted: Wanted) -> Vec<Raw> {
    let options = match meta {
        Meta::List(list) if list.path.is_ident("cfg_attr") => {
            return take_conditional(&mut list.tokens, wanted);
        }
        Meta::List(list) => list.tokens.clone(),
        _ => TokenStream::new(),
    };
    let path = meta.path();
    if is_consumed(&options) || !wanted(path, &options) {
        return Vec::new();
    }
    let (span, marker) = (path.span(), consumed());
    *meta = parse_quote!(#path(#marker #options));
    vec![Raw::new(span, options)]
}

/// The compiler leaves a method's `cfg_attr` unresolved while the block's attribute runs.
fn take_conditional(arguments: &mut TokenStream, wanted: Wanted) -> Vec<Raw> {
    let parts = options::split_at_commas(arguments.clone());
    let mut parts = Vec::from_iter(parts.into_iter().map(TokenStream::from_iter));
    let [condition, attributes @ ..] = &mut parts[..] else {
        return Vec::new();
    };
    let mut taken = Vec::new();
    for attribute in attributes {
        if let Ok(mut meta) = syn::parse2(attribute.clone()) {
            taken.extend(take(&mut meta, wanted));
            *attribute = quote!(#meta);
        }
    }
    for raw in &mut taken {
        raw.conditions.push(condition.clone());
    }
    *arguments = quote!(#(#parts),*);
    taken
}

/// `function` or `Type::method`.
pub(crate) fn name(function: &Ident, block: Option<&ItemImpl>) -> String {
    let owner = block.map(|block| match types::last_segment(&block.self_ty) {
        Some(segment) => format!("{}::", segment.ident.unraw()),
        None => format!("{}::", types::display(&block.self_ty)),
    });
    format!("{}{}", owner.unwrap_or_default(), function.unraw())
}

/// The function's path, from outside its block.
pub(crate) fn callee(function: &Ident, block: Option<&ItemImpl>) -> TokenStream {
    let Some(block) = block else {
        return function.to_token_stream();
    };
    let owner = &block.self_ty;
    let as_trait = block.trait_.iter().map(|(path, _)| quote!(as #path));
    quote!(<#owner #(#as_trait)*>::#function)
}

/// `tokens` from inside a block, as they must be written outside it.
pub(crate) fn outside(tokens: TokenStream, block: Option<&ItemImpl>) -> TokenStream {
    let rewrite = |token| match (token, block.map(|block| &block.self_ty)) {
        (TokenTree::Ident(word), Some(owner)) if word == "Self" => relocate(owner, word.span()),
        (TokenTree::Group(old), _) => {
            let mut new = Group::new(old.delimiter(), outside(old.stream(), block));
            new.set_span(old.span());
            new.into_token_stream()
        }
        (other, _) => other.into(),
    };
    tokens.into_iter().map(rewrite).collect()
}

pub(crate) fn cfgs(attrs: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("cfg"))
}

/// Puts `items` beside a function that must be in no `impl` block. `role` keeps its markers apart.
pub(crate) fn beside_free(
    function: &Ident,
    role: &str,
    runtime: &Runtime,
    items: &TokenStream,
) -> TokenStream {
    // An attribute cannot see that it is in an `impl` block. There the constant's bare name is
    // unknown, so the pattern is a binding, and leaves the number with no type of its own.
    let marker = format_ident!("_{}_is_{role}", function.unraw().to_string());
    let private = relocate(runtime.private(), function.span());
    let check = quote_spanned! {generated_at(function.span())=>
        fn _check() {
            let __number = 0;
            if let #marker = __number {}
            #private::stands_alone(__number);
        }
    };
    quote!(const #marker: u8 = { #check #items 0 };)
}

/// How a method takes the managed instance.
pub(crate) enum Receiver {
    /// `&self` or `&Arc<Self>`.
    Borrowed,
    Arc,
}

impl Receiver {
    pub(crate) fn of(receiver: &syn::Receiver) -> Option<Self> {
        match &receiver.kind {
            ReceiverKind::Reference(_, _, None) => Some(Self::Borrowed),
            ReceiverKind::Typed(_, ty) => match types::peel(ty) {
                Type::Reference(reference) if reference.mutability.is_none() => {
                    Some(Self::Borrowed)
                }
                ty if types::is_named(ty, "Arc") => Some(Self::Arc),
                _ => None,
            },
            _ => None,
        }
    }

    /// The argument, from an `Inject` of the instance.
    pub(crate) fn pass(&self, instance: impl ToTokens) -> TokenStream {
        match self {
            Self::Borrowed => quote!(&#instance),
            Self::Arc => quote!(::std::sync::Arc::clone(&#instance)),
        }
    }
}
