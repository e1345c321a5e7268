//! Adds the `Send + 'static` bounds that a generic task needs, so that users need not write them.

use std::collections::HashSet;

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, Signature, Type, TypeImplTrait, TypeParamBound, TypePath, WherePredicate, parse_quote,
};

use crate::types;

/// Bounds the type parameters of `sig`, and each `impl Trait` in it and in `output`.
pub(super) fn add(sig: &mut Signature, output: &mut Type) {
    // At our span, so that no lint asks the user to merge these bounds with their own.
    let parameters = Vec::from_iter(sig.generics.type_params().map(|parameter| {
        let mut name = parameter.ident.clone();
        name.set_span(Span::call_site());
        name
    }));
    let mut predicates: Vec<WherePredicate> = Vec::from_iter(
        parameters
            .iter()
            .map(|name| parse_quote!(#name: ::core::marker::Send + 'static)),
    );

    let arguments = sig.inputs.iter_mut().filter_map(|input| match input {
        // An argument with attributes may be configured away, along with its type.
        FnArg::Typed(argument) => Some((argument.attrs.is_empty(), &mut *argument.ty)),
        FnArg::Receiver(_) => None,
    });
    let mut bounded = HashSet::<_>::from_iter(parameters.iter().map(Ident::to_string));
    for (is_certain, ty) in arguments.chain([(true, output)]) {
        BoundOpaque { is_shared: false }.visit_type_mut(ty);
        if !is_certain {
            continue;
        }
        // `T: Send` is not enough for `Arc<T>` or `T::Item`.
        let mut parts = rooted_in(ty, &parameters);
        if !parts.is_empty() && inferred(ty).is_none() {
            parts.push(ty.clone());
        }
        for part in parts {
            if bounded.insert(part.to_token_stream().to_string()) {
                predicates.push(parse_quote!(#part: ::core::marker::Send));
            }
        }
    }
    if !predicates.is_empty() {
        sig.generics
            .make_where_clause()
            .predicates
            .extend(predicates);
    }
}

/// `ty` with `_` for each `impl Trait`, which a body cannot name. `None` if it has none.
pub(super) fn inferred(ty: &Type) -> Option<Type> {
    struct Infer(bool);

    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if let Type::ImplTrait(_) = ty {
                (*ty, self.0) = (parse_quote!(_), true);
            }
            visit_mut::visit_type_mut(self, ty);
        }
    }

    let (mut ty, mut infer) = (ty.clone(), Infer(false));
    infer.visit_type_mut(&mut ty);
    infer.0.then_some(ty)
}

/// The parts of `ty` that are one of `parameters`, or an associated type of one.
fn rooted_in(ty: &Type, parameters: &[Ident]) -> Vec<Type> {
    struct Search<'a>(&'a [Ident], Vec<Type>);

    impl Visit<'_> for Search<'_> {
        fn visit_type_path(&mut self, ty: &TypePath) {
            let is_rooted = match &ty.qself {
                Some(qself) => !rooted_in(&qself.ty, self.0).is_empty(),
                None => ty
                    .path
                    .segments
                    .first()
                    .is_some_and(|first| self.0.contains(&first.ident)),
            };
            if is_rooted {
                self.1.push(Type::Path(ty.clone()));
            } else {
                visit::visit_type_path(self, ty);
            }
        }
    }

    let mut search = Search(parameters, Vec::new());
    search.visit_type(ty);
    search.1
}

struct BoundOpaque {
    /// Whether the type being visited is behind an `Arc` or a reference.
    is_shared: bool,
}

impl VisitMut for BoundOpaque {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::ImplTrait(opaque) = ty {
            require(opaque, parse_quote!(::core::marker::Send));
            require(opaque, parse_quote!('static));
            if self.is_shared {
                require(opaque, parse_quote!(::core::marker::Sync));
            }
        }
        let is_shared = types::is_named(ty, "Arc") || matches!(ty, Type::Reference(_));
        visit_mut::visit_type_mut(&mut Self { is_shared }, ty);
        // `&'static impl A + B` would not parse.
        if self.is_shared && matches!(ty, Type::ImplTrait(_)) {
            *ty = parse_quote!((#ty));
        }
    }
}

fn require(opaque: &mut TypeImplTrait, bound: TypeParamBound) {
    let name = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last().map(|last| last.ident.clone()),
        TypeParamBound::Lifetime(lifetime) => Some(lifetime.ident.clone()),
        _ => None,
    };
    if !opaque
        .bounds
        .iter()
        .any(|written| name(written) == name(&bound))
    {
        opaque.bounds.push(bound);
    }
}
