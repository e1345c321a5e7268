//! `#[component]`: registers the `#[scheduled]`, `#[listener]` and durable methods of an `impl` block.
//!
//! A registration stands outside the block and must name the type, which an attribute on a method
//! cannot see.

use proc_macro2::TokenStream;
use quote::quote;

use crate::async_task::durable;
use crate::errors::Errors;
use crate::impl_block::ImplBlock;
use crate::options::{self, Spec};
use crate::runtime::{CRATE, Runtime};
use crate::{listener, scheduled};

const OPTIONS: &[Spec] = &[CRATE];

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let entries = options::parse(options, OPTIONS, &mut errors);
    let runtime = entries
        .first()
        .and_then(|entry| errors.check(Runtime::parse(entry)));
    let Ok(mut block) = syn::parse2::<ImplBlock>(item.clone()) else {
        errors.at_attribute("`#[component]` goes on the `impl` block that has the `#[scheduled]` or `#[listener]` methods; move it there");
        return quote!(#errors #item);
    };
    let (header, runtime) = (block.header.clone(), runtime.unwrap_or_default());
    let registrations: TokenStream = (block.functions_mut())
        .map(|method| {
            let job = scheduled::method(method, &header, &runtime);
            let listener = listener::method(method, &header);
            let durable = durable::method(method, &header);
            quote!(#job #listener #durable)
        })
        .collect();
    quote!(#errors #block #registrations)
}
