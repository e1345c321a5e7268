//! How each argument, and the receiver, travels from the call into the task.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, FnArg, Pat, PatIdent, PatType, Receiver, ReceiverKind, Type, parse_quote,
    parse_quote_spanned,
};

use super::{borrows, rename_self};
use crate::function::is_inject;
use crate::runtime::{Runtime, generated_at, relocate};
use crate::types;

pub(super) struct Input {
    /// The input as the new signature declares it.
    pub(super) declaration: FnArg,
    /// The variable that holds it during the call.
    pub(super) variable: Ident,
    /// Its `#[cfg]` attributes, which every mention of it needs.
    pub(super) cfgs: Vec<Attribute>,
    /// Its own name, unless it is a pattern.
    pub(super) name: Option<Ident>,
    /// Its `#[inject]`, if the app fills it and callers leave it out.
    pub(super) inject: Option<Attribute>,
    kind: Kind,
}

enum Kind {
    /// A `self` that the task can own.
    OwnedSelf {
        mutability: Option<syn::Token![mut]>,
    },
    /// `&self` or `self: &Arc<Self>`. The task owns a clone of the `Arc`.
    SharedSelf,
    Argument {
        pattern: Box<Pat>,
        lints: Vec<Attribute>,
    },
}

/// The statements that bring the inputs into the task, by where they go.
#[derive(Default)]
pub(super) struct Transfer {
    /// In the call, before the task is made.
    pub(super) in_call: TokenStream,
    /// Then, for an `async fn`: they report an input that is not `Send` once, on its name.
    pub(super) sent: TokenStream,
    /// Before each attempt, when there can be several.
    pub(super) per_attempt: TokenStream,
    /// Right before the body. They make the task own each input whole, used or not.
    pub(super) in_task: TokenStream,
    /// Whether the body must reach `self` under another name.
    pub(super) renames_self: bool,
}

impl Input {
    pub(super) fn new((position, input): (usize, &FnArg)) -> Self {
        match input {
            FnArg::Receiver(receiver) => Self::receiver(receiver),
            FnArg::Typed(argument) => Self::argument(position, argument),
        }
    }

    fn receiver(receiver: &Receiver) -> Self {
        let Receiver {
            attrs,
            mutability,
            self_token,
            ..
        } = receiver;
        let mut declaration = FnArg::Receiver(receiver.clone());
        let kind = match type_of(receiver) {
            Type::Reference(reference)
                if reference.mutability.is_none() && borrows::is_borrow(&reference) =>
            {
                if types::is_named(&reference.elem, "Self") {
                    let (span, lifetime) = (generated_at(self_token.span), &reference.lifetime);
                    declaration = parse_quote_spanned!(span=>
                        #(#attrs)* #self_token: &#lifetime ::std::sync::Arc<Self>
                    );
                }
                Kind::SharedSelf
            }
            _ => Kind::OwnedSelf {
                mutability: *mutability,
            },
        };
        let variable = Ident::from(*self_token);
        Self {
            declaration,
            name: Some(variable.clone()),
            variable,
            cfgs: Vec::new(),
            inject: None,
            kind,
        }
    }

    fn argument(position: usize, argument: &PatType) -> Self {
        let name = match &*argument.pat {
            Pat::Ident(binding) => Some(binding.ident.clone()),
            _ => None,
        };
        let hidden = Span::mixed_site().located_at(argument.pat.span());
        let variable = match &name {
            // Clippy objects to a use of the user's own `_name`.
            Some(name) if name.to_string().starts_with('_') => {
                Ident::new(&name.to_string(), hidden)
            }
            // Documentation and other attributes see the name that the user wrote.
            Some(name) => name.clone(),
            None => format_ident!("__arg{position}", span = hidden),
        };
        let is =
            |attr: &Attribute, names: &[&str]| names.iter().any(|name| attr.path().is_ident(name));
        let (lints, attrs): (Vec<_>, Vec<_>) =
            (argument.attrs.iter().filter(|it| !is_inject(it)).cloned())
                .partition(|attr| is(attr, &["allow", "expect", "warn", "deny"]));
        let (colon, ty) = (argument.colon_token, &argument.ty);
        Self {
            declaration: parse_quote!(#(#attrs)* #variable #colon #ty),
            variable,
            cfgs: attrs
                .into_iter()
                .filter(|attr| is(attr, &["cfg"]))
                .collect(),
            name,
            inject: argument.attrs.iter().find(|it| is_inject(it)).cloned(),
            kind: Kind::Argument {
                pattern: argument.pat.clone(),
                lints,
            },
        }
    }

    pub(super) fn is_called(&self, wanted: &Ident) -> bool {
        self.name
            .as_ref()
            .is_some_and(|name| name.unraw() == wanted.unraw())
    }

    /// Its type, if it is injected.
    pub(super) fn injected(&self) -> Option<&Type> {
        match &self.declaration {
            FnArg::Typed(argument) => self.inject.as_ref().map(|_| &*argument.ty),
            FnArg::Receiver(_) => None,
        }
    }

    /// The names that it gives the body.
    pub(super) fn bindings(&self) -> Vec<Ident> {
        match &self.kind {
            Kind::Argument { pattern, .. } => Bindings::of(pattern).1,
            _ => vec![self.variable.clone()],
        }
    }

    /// Lends those names to the call, where a pattern has not been matched yet.
    pub(super) fn lend(&self) -> Option<TokenStream> {
        let (Self { variable, cfgs, .. }, Kind::Argument { pattern, .. }) = (self, &self.kind)
        else {
            return None;
        };
        let is_at_hand = matches!(&**pattern, Pat::Ident(it) if it.subpat.is_none() && !it.ident.to_string().starts_with('_'));
        let (pattern, mut names) = Bindings::of(pattern);
        names.retain(|name| !name.to_string().starts_with('_'));
        let uses = names.iter().map(|name| quote!(#(#cfgs)* let _ = &#name;));
        (!is_at_hand).then(|| quote!(#(#cfgs)* let #pattern = &#variable; #(#uses)*))
    }

    /// Keeps `unused_variables` off the names that only an option reads.
    pub(super) fn count_as_used(&self, is_read: impl Fn(&Ident) -> bool, transfer: &mut Transfer) {
        let (cfgs, names) = (&self.cfgs, self.bindings());
        for name in names.iter().filter(|name| is_read(name)) {
            if name != "self" && !name.to_string().starts_with('_') {
                transfer.in_task.extend(quote!(#(#cfgs)* let _ = &#name;));
            }
        }
    }

    /// Adds what this input needs. With `retries`, each attempt gets a clone.
    pub(super) fn transfer(&self, retries: bool, runtime: &Runtime, transfer: &mut Transfer) {
        let Self { variable, cfgs, .. } = self;
        let span = generated_at(variable.span());
        let owner = Ident::new("__owner", span);
        let alias = rename_self::alias(variable.span());

        if let Some(ty) = self.injected() {
            let private = relocate(runtime.private(), ty.span());
            let value = match types::peel(ty) {
                // That has been reported.
                Type::Reference(_) => quote!(::core::option::Option::<#ty>::None.unwrap()),
                _ => quote_spanned!(generated_at(ty.span())=> <#ty as #private::Injected>::get()),
            };
            transfer
                .in_task
                .extend(quote!(#(#cfgs)* let #variable = #value;));
        }
        let mut held = variable;
        transfer.in_task.extend(match &self.kind {
            Kind::OwnedSelf { .. } if !retries => quote!(let _ = &#variable;),
            Kind::OwnedSelf { mutability } => {
                held = &owner;
                transfer.in_call.extend(quote!(let #owner = #variable;));
                quote!(let #mutability #alias = #owner;)
            }
            Kind::SharedSelf => {
                held = &owner;
                transfer.in_call.extend(
                    quote_spanned!(span=> let #owner = ::std::sync::Arc::clone(#variable);),
                );
                quote!(let #alias = &#owner;)
            }
            Kind::Argument { pattern, lints } => {
                // The pattern is the user's, so Clippy would blame them for the `let`.
                let rebinding = quote!(
                    clippy::no_effect_underscore_binding,
                    clippy::shadow_reuse,
                    clippy::shadow_same
                );
                let bind = quote!(#(#cfgs)* #[allow(#rebinding)] #(#lints)* let #pattern);
                match &**pattern {
                    Pat::Ident(plain) if plain.by_ref.is_none() && plain.subpat.is_none() => {
                        quote!(#bind = #variable;)
                    }
                    // A pattern may move only a part, or nothing.
                    _ => quote!(#(#cfgs)* let mut __whole = #variable; #bind = __whole;),
                }
            }
        });
        if self.inject.is_some() {
            return;
        }
        transfer.renames_self |= *held == owner;
        // `self` cannot be bound again.
        if held != "self" {
            let private = relocate(runtime.private(), variable.span());
            transfer.sent.extend(quote_spanned!(span=>
                #(#cfgs)* #[allow(clippy::shadow_reuse)] let #held = #private::Crossing(#held).sent();
            ));
        }
        if retries {
            transfer.per_attempt.extend(quote_spanned!(span=>
                #(#cfgs)* #[allow(clippy::shadow_reuse)] let #held = ::core::clone::Clone::clone(&#held);
            ));
        }
    }
}

struct Bindings(Vec<Ident>);

impl Bindings {
    /// `pattern` as it matches a reference, and the names that it binds.
    fn of(pattern: &Pat) -> (Pat, Vec<Ident>) {
        let (mut pattern, mut found) = (pattern.clone(), Self(Vec::new()));
        found.visit_pat_mut(&mut pattern);
        (pattern, found.0)
    }
}

impl VisitMut for Bindings {
    fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
        (binding.by_ref, binding.mutability) = (None, None);
        self.0.push(binding.ident.clone());
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}

/// The receiver's type, with the shorthands written out.
pub(super) fn type_of(receiver: &Receiver) -> Type {
    match &receiver.kind {
        ReceiverKind::Reference(and, lifetime, mutability) => {
            parse_quote!(#and #lifetime #mutability Self)
        }
        ReceiverKind::Typed(_, ty) => types::peel(ty).clone(),
        _ => parse_quote!(Self),
    }
}
