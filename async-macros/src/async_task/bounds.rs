//! Adds the `Send + 'static` bounds that a generic task needs, so that users need not write them.

use proc_macro2::{Ident, Span};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, Signature, Type, TypeImplTrait, TypeParamBound, TypePath, WherePredicate, parse_quote,
};

use crate::runtime::relocate;
use crate::types;

/// Types that are `Send` only if what they point to is `Sync`.
const SHARING: &[&str] = &["Arc", "Cow", "Inject", "Weak"];
/// Types that are `Sync` only if what they hold is.
const CONTAINERS: &[&str] = &[
    "BTreeMap", "BTreeSet", "Box", "HashMap", "HashSet", "Option", "RwLock", "Vec", "VecDeque",
];

/// Bounds the type parameters of `sig`, and each `impl Trait` in it and in `output`. The arguments
/// named in `keys` order the calls, so threads share them.
///
/// A whole type is never bounded. `where Type<'static, T>: Send` would shadow the real impl, and no
/// longer match inside a future, whose lifetimes are erased; and an alias can hide the lifetime.
pub(super) fn add(sig: &mut Signature, output: &mut Type, keys: &[String]) {
    let parameters = Vec::from_iter(sig.generics.type_params().map(|it| it.ident.clone()));
    let mut needs = Needs {
        parameters: &parameters,
        is_shared: false,
        found: Vec::new(),
    };
    let arguments = sig.inputs.iter_mut().filter_map(|input| match input {
        // An argument with attributes may be configured away, along with its type.
        FnArg::Typed(argument) => Some((
            argument.attrs.is_empty(),
            keys.contains(&types::display(&argument.pat)),
            &mut *argument.ty,
        )),
        FnArg::Receiver(_) => None,
    });
    for (is_certain, is_key, ty) in arguments.chain([(true, false, output)]) {
        needs.is_shared = is_key;
        let before = needs.found.len();
        needs.visit_type_mut(ty);
        if !is_certain {
            needs.found.truncate(before);
        }
    }
    let mut predicates = needs.found;
    predicates.extend(parameters.iter().map(|name| predicate(name, false)));
    // They show in the function's documentation.
    predicates.sort_by_key(|it| types::display(it));
    predicates.dedup_by_key(|it| types::display(it));
    sig.generics
        .make_where_clause()
        .predicates
        .extend(predicates);
}

fn predicate(ty: impl ToTokens, is_shared: bool) -> WherePredicate {
    // As generated code, so that no lint asks the user to merge these bounds with their own.
    let ty = relocate(ty, Span::call_site());
    let sync = is_shared.then(|| quote!(+ ::core::marker::Sync));
    parse_quote!(#ty: ::core::marker::Send #sync + 'static)
}

/// Whether `ty` is one of `parameters`, or an associated type of one.
fn is_rooted(ty: &TypePath, parameters: &[Ident]) -> bool {
    match (&ty.qself, ty.path.segments.first()) {
        (Some(qself), _) => types::mentions(qself.ty.to_token_stream(), parameters),
        (None, first) => first.is_some_and(|first| parameters.contains(&first.ident)),
    }
}

/// Bounds each `impl Trait` in place, and collects bounds for the other generic parts of a type.
struct Needs<'a> {
    parameters: &'a [Ident],
    /// Whether the type being visited is known to need `Sync`.
    is_shared: bool,
    found: Vec<WherePredicate>,
}

impl VisitMut for Needs<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let is_shared = self.is_shared;
        let is_one_of = |ty: &Type, names: &[&str]| names.iter().any(|it| types::is_named(ty, it));
        self.is_shared = match ty {
            Type::Path(path) if is_rooted(path, self.parameters) => {
                return self.found.push(predicate(path, is_shared));
            }
            // These are `Sync`, or not, whatever they take and give.
            Type::TraitObject(_) | Type::FnPtr(_) => false,
            Type::ImplTrait(opaque) => {
                require(opaque, "'static", parse_quote!('static));
                require(opaque, "Send", parse_quote!(::core::marker::Send));
                if is_shared {
                    require(opaque, "Sync", parse_quote!(::core::marker::Sync));
                }
                false
            }
            Type::Reference(reference) => is_shared || reference.mutability.is_none(),
            Type::Path(_) => is_one_of(ty, SHARING) || (is_shared && is_one_of(ty, CONTAINERS)),
            _ => is_shared,
        };
        visit_mut::visit_type_mut(self, ty);
        self.is_shared = is_shared;
        // `&'static impl A + B` would not parse.
        if let Type::Reference(reference) = ty
            && let opaque @ Type::ImplTrait(_) = &mut *reference.elem
        {
            *opaque = parse_quote!((#opaque));
        }
    }
}

fn require(opaque: &mut TypeImplTrait, name: &str, bound: TypeParamBound) {
    let is_it = |written| types::display(written).rsplit("::").next() == Some(name);
    if !opaque.bounds.iter().any(is_it) {
        // Not last, since after `Fn() -> &'static dyn Trait` a `+` would be ambiguous.
        opaque.bounds.insert(0, bound);
    }
}
