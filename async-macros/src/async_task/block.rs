//! The attribute on an `impl` block, where it copies itself onto the methods.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{FnArg, Ident, Visibility, parse_quote};

use super::inputs::Input;
use super::parse::Options;
use super::{durable, order};
use crate::errors::Errors;
use crate::function::{Function, is_attribute, is_inject};
use crate::impl_block::ImplBlock;
use crate::types;

pub(super) fn expand(options: &Options, mut block: ImplBlock, errors: &mut Errors) -> TokenStream {
    if let Some(skip) = &options.skip {
        errors.at(
            skip,
            "`skip` exempts one method; move it there, or remove this attribute",
        );
        return block.into_token_stream();
    }

    if options.name.is_some() || !options.aliases.is_empty() {
        errors.at_attribute("a stored name belongs to one function; put `name` and `aliases` in the method's own attribute");
    }

    // A trait's methods are as public as the trait.
    let of_trait = block.header.trait_.is_some();
    let generics = Vec::from_iter(
        block
            .header
            .generics
            .type_params()
            .map(|it| it.ident.clone()),
    );
    let (mut inputs, mut registrations) = (Vec::new(), TokenStream::new());
    let header = block.header.clone();
    for method in block.functions_mut() {
        let has_own = (method.attrs.iter())
            .any(|it| is_attribute(it, "async_task") || is_attribute(it, "listener"));
        registrations.extend(durable::method(method, &header));
        if method.sig.receiver().is_some() && (of_trait || !is_private(&method.vis)) {
            method.attrs.push(options.hand_down());
            if !has_own {
                registrations.extend(durable::method(method, &header));
            }
            mark_generic(method, &generics);
            inputs.extend(method.sig.inputs.iter().enumerate().map(Input::new));
        }
    }

    if inputs.is_empty() {
        errors.at_attribute(
            "on an `impl` block, `#[async_task]` applies to the methods that take `self` and are not \
             private, and this block has none; make one `pub`, or put the attribute on the function itself",
        );
    } else {
        if let Some(key) = &options.ordered_by
            && !inputs.iter().any(|input| order::reads_input(key, input))
        {
            errors.at(key, "`ordered_by` names no argument of a task in this block; name one, or a field of `self`");
        }
        for name in &options.args {
            if !inputs.iter().any(|input| input.is_called(name)) {
                errors.at(
                    name,
                    format!(
                        "no task in this block has an argument `{name}`; name one, or remove it"
                    ),
                );
            }
        }
    }
    quote!(#block #registrations)
}

/// A method's attribute cannot see the block's type parameters.
fn mark_generic(method: &mut Function, generics: &[Ident]) {
    for input in &mut method.sig.inputs {
        if let FnArg::Typed(input) = input
            && types::mentions(input.ty.to_token_stream(), generics)
            && let Some(attr) = input.attrs.iter_mut().find(|attr| is_inject(attr))
        {
            *attr = parse_quote!(#[inject(generic)]);
        }
    }
}

fn is_private(visibility: &Visibility) -> bool {
    match visibility {
        Visibility::Inherited => true,
        Visibility::Restricted(scope) => scope.path.is_ident("self"),
        Visibility::Public(_) => false,
    }
}
