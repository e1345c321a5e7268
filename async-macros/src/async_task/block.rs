//! The attribute on an `impl` block, where it copies itself onto the methods.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Visibility;

use super::inputs::Input;
use super::parse::Options;
use crate::errors::Errors;
use crate::impl_block::ImplBlock;

pub(super) fn expand(options: &Options, mut block: ImplBlock, errors: &mut Errors) -> TokenStream {
    if let Some(skip) = &options.skip {
        errors.at(
            skip,
            "`skip` exempts one method; move it there, or remove this attribute",
        );
        return block.into_token_stream();
    }

    // A trait's methods are as public as the trait.
    let of_trait = block.header.trait_.is_some();
    let mut inputs = Vec::new();
    for method in block.functions_mut() {
        if method.sig.receiver().is_some() && (of_trait || !is_private(&method.vis)) {
            method.attrs.push(options.hand_down());
            inputs.extend(method.sig.inputs.iter().enumerate().map(Input::new));
        }
    }

    if inputs.is_empty() {
        errors.at_attribute(
            "on an `impl` block, `#[async_task]` applies to the methods that take `self` and are not \
             private, and this block has none; make one `pub`, or put the attribute on the function itself",
        );
    } else {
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
    block.into_token_stream()
}

fn is_private(visibility: &Visibility) -> bool {
    match visibility {
        Visibility::Inherited => true,
        Visibility::Restricted(scope) => scope.path.is_ident("self"),
        Visibility::Public(_) => false,
    }
}
