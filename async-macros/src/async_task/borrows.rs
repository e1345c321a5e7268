//! Finds the part of a type that borrows, and says what to write instead.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Lifetime, PathArguments, PathSegment, Type, TypeReference};

use crate::types;

pub(crate) struct Borrow {
    pub(crate) tokens: TokenStream,
    /// Completes "write ...".
    pub(crate) instead: String,
}

/// The first part of `ty` that is visibly not `'static`.
pub(crate) fn find(ty: &Type) -> Option<Borrow> {
    let mut finder = Finder(None);
    finder.visit_type(ty);
    finder.0
}

pub(super) fn is_borrow(reference: &TypeReference) -> bool {
    !reference.lifetime.as_ref().is_some_and(is_static)
}

fn is_static(lifetime: &Lifetime) -> bool {
    lifetime.ident == "static"
}

struct Finder(Option<Borrow>);

impl Finder {
    fn found(&mut self, tokens: impl ToTokens, instead: String) {
        let tokens = tokens.into_token_stream();
        self.0.get_or_insert(Borrow { tokens, instead });
    }
}

impl Visit<'_> for Finder {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::Reference(reference) if is_borrow(reference) => {
                self.found(reference, owned(reference))
            }
            // `fn(&str)` borrows only while it is called.
            Type::FnPtr(_) => {}
            _ => visit::visit_type(self, ty),
        }
    }

    fn visit_path_segment(&mut self, segment: &PathSegment) {
        let PathArguments::AngleBracketed(arguments) = &segment.arguments else {
            // The same goes for `Fn(&str)`.
            return;
        };
        if segment.ident == "Cow"
            && let Some(GenericArgument::Type(inner)) = arguments.args.first()
        {
            self.found(
                segment,
                format!("`Cow<'static, {}>`", types::display(inner)),
            );
        }
        visit::visit_path_segment(self, segment);
    }

    fn visit_trait_bound(&mut self, bound: &syn::TraitBound) {
        // And for `for<'a> Trait<'a>`.
        if bound.lifetimes.is_none() {
            visit::visit_trait_bound(self, bound);
        }
    }

    fn visit_lifetime(&mut self, lifetime: &Lifetime) {
        if !is_static(lifetime) {
            self.found(
                lifetime,
                "`'static`, or a type that owns its data".to_owned(),
            );
        }
    }

    // An array's length is no part of its value.
    fn visit_expr(&mut self, _: &syn::Expr) {}
}

fn owned(reference: &TypeReference) -> String {
    const OWNED: [(&str, &str); 4] = [
        ("str", "String"),
        ("Path", "PathBuf"),
        ("OsStr", "OsString"),
        ("CStr", "CString"),
    ];
    let target = types::peel(&reference.elem);
    if let Some((_, owned)) = OWNED.iter().find(|(name, _)| types::is_named(target, name)) {
        return format!("`{owned}`");
    }
    let name = types::display(target);
    match target {
        Type::Slice(slice) => format!("`Vec<{}>`", types::display(&slice.elem)),
        _ if types::is_named(target, "Arc") || types::is_named(target, "Inject") => {
            format!("`{name}`")
        }
        Type::TraitObject(_) if reference.mutability.is_some() => format!("`Box<{name}>`"),
        Type::TraitObject(_) => format!("`Arc<{name}>`"),
        _ if reference.mutability.is_some() => {
            format!("`{name}`, or `Arc<Mutex<{name}>>` to share it")
        }
        _ => format!("`{name}`, or `Arc<{name}>` to share it"),
    }
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn each_borrow_has_an_owned_counterpart() {
        for (ty, instead) in [
            ("&str", Some("`String`")),
            ("Option<&'a std::path::Path>", Some("`PathBuf`")),
            ("&'static [&str]", Some("`String`")),
            ("&[Vec<u8>]", Some("`Vec<Vec<u8>>`")),
            ("&Arc<Db>", Some("`Arc<Db>`")),
            ("&dyn Store", Some("`Arc<dyn Store>`")),
            (
                "&Map<u8, a::B>",
                Some("`Map<u8, a::B>`, or `Arc<Map<u8, a::B>>` to share it"),
            ),
            ("&mut Db", Some("`Db`, or `Arc<Mutex<Db>>` to share it")),
            ("Cow<str>", Some("`Cow<'static, str>`")),
            (
                "impl Display + '_",
                Some("`'static`, or a type that owns its data"),
            ),
            ("&'static str", None),
            ("Cow<'static, str>", None),
            ("fn(&str) -> &str", None),
            ("Box<dyn Fn(&str) -> &str + Send>", None),
            ("impl for<'a> Visitor<'a>", None),
            ("[u8; size_of::<&u8>()]", None),
        ] {
            let borrow = find(&syn::parse_str(ty).unwrap());
            assert_eq!(
                borrow.map(|borrow| borrow.instead).as_deref(),
                instead,
                "{ty}"
            );
        }
    }
}
