//! Adds the `Send + 'static` bounds that a generic task needs, so that users need not write them.

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Signature, Type, TypeImplTrait, TypeParamBound, TypePath, parse_quote};

use crate::types;

/// Types that are `Send` only if what they point to is `Sync`.
const SHARING: &[&str] = &["Arc", "Cow", "Inject", "Weak"];
/// Types that are `Sync` only if what they hold is.
const CONTAINERS: &[&str] = &[
    "BTreeMap", "BTreeSet", "Box", "HashMap", "HashSet", "Option", "RwLock", "Vec", "VecDeque",
];

/// Bounds the type parameters of `sig`, and each `impl Trait` in it and in `output`.
///
/// A whole type is never bounded. `where Type<'static, T>: Send` would shadow the real impl, and no
/// longer match inside a future, whose lifetimes are erased; and an alias can hide the lifetime.
pub(super) fn add(sig: &mut Signature, output: &mut Type) {
    // At our span, so that no lint asks the user to merge these bounds with their own.
    let parameters = Vec::from_iter(sig.generics.type_params().map(|parameter| {
        let mut name = parameter.ident.clone();
        name.set_span(Span::call_site());
        name
    }));
    let mut needs = Needs {
        parameters: &parameters,
        is_shared: false,
        found: Vec::new(),
    };
    let arguments = sig.inputs.iter_mut().filter_map(|input| match input {
        // An argument with attributes may be configured away, along with its type.
        FnArg::Typed(argument) => Some((argument.attrs.is_empty(), &mut *argument.ty)),
        FnArg::Receiver(_) => None,
    });
    for (is_certain, ty) in arguments.chain([(true, output)]) {
        let before = needs.found.len();
        needs.visit_type_mut(ty);
        if !is_certain {
            needs.found.truncate(before);
        }
    }
    if parameters.is_empty() {
        return;
    }

    let mut wanted = Vec::from_iter(parameters.iter().map(|name| (parse_quote!(#name), false)));
    let text = |ty: &Type| ty.to_token_stream().to_string();
    for (ty, is_shared) in needs.found {
        match wanted
            .iter_mut()
            .find(|(known, _)| text(known) == text(&ty))
        {
            Some((_, was_shared)) => *was_shared |= is_shared,
            None => wanted.push((ty, is_shared)),
        }
    }
    let predicates = &mut sig.generics.make_where_clause().predicates;
    for (ty, is_shared) in wanted {
        let sync = is_shared.then(|| quote::quote!(+ ::core::marker::Sync));
        predicates.push(parse_quote!(#ty: ::core::marker::Send #sync + 'static));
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

/// Whether `ty` is one of `parameters`, or an associated type of one.
fn is_rooted(ty: &TypePath, parameters: &[Ident]) -> bool {
    struct Search<'a>(&'a [Ident], bool);

    impl Visit<'_> for Search<'_> {
        fn visit_type_path(&mut self, ty: &TypePath) {
            self.1 |= is_rooted(ty, self.0);
            visit::visit_type_path(self, ty);
        }
    }

    let Some(qself) = &ty.qself else {
        let first = ty.path.segments.first();
        return first.is_some_and(|first| parameters.contains(&first.ident));
    };
    let mut search = Search(parameters, false);
    search.visit_type(&qself.ty);
    search.1
}

/// Bounds each `impl Trait` in place, and collects the other generic parts of a type.
struct Needs<'a> {
    parameters: &'a [Ident],
    /// Whether the type being visited is known to need `Sync`.
    is_shared: bool,
    /// Each part, and whether it needs `Sync`.
    found: Vec<(Type, bool)>,
}

impl VisitMut for Needs<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let is_shared = self.is_shared;
        let is_one_of = |ty: &Type, names: &[&str]| names.iter().any(|it| types::is_named(ty, it));
        self.is_shared = match ty {
            Type::Path(path) if is_rooted(path, self.parameters) => {
                return self.found.push((ty.clone(), is_shared));
            }
            // These are `Sync`, or not, whatever they take and give.
            Type::TraitObject(_) | Type::FnPtr(_) => false,
            Type::ImplTrait(opaque) => {
                require(opaque, parse_quote!(::core::marker::Send));
                require(opaque, parse_quote!('static));
                if is_shared {
                    require(opaque, parse_quote!(::core::marker::Sync));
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
        // After `Fn() -> &'static dyn Trait`, a `+` would be ambiguous.
        match opaque.bounds.last().is_some_and(is_closure) {
            true => opaque.bounds.insert(opaque.bounds.len() - 1, bound),
            false => opaque.bounds.push(bound),
        }
    }
}

fn is_closure(bound: &TypeParamBound) -> bool {
    let TypeParamBound::Trait(bound) = bound else {
        return false;
    };
    let last = bound.path.segments.last();
    last.is_some_and(|last| matches!(last.arguments, syn::PathArguments::Parenthesized(_)))
}
