//! `#[scheduled]`: registers a function as a job, and leaves it callable.

mod expand;
mod parse;
mod validate;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ItemImpl;

use self::parse::Job;
use crate::errors::Errors;
use crate::function::Function;
use crate::runtime::Runtime;

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    if parse::is_consumed(&options) {
        return item;
    }
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        let mut errors = Errors::default();
        errors.at_attribute(
            "`#[scheduled]` goes on a function, or on a method in a `#[component]` impl; move it to one",
        );
        return quote!(#errors #item);
    };
    let mut attributes = vec![parse::Raw::new(Span::call_site(), options)];
    attributes.extend(parse::consume(&mut function.attrs));
    let registration = register(attributes, &function, None, &Runtime::default());
    quote!(#function #registration)
}

/// Registers a method of a `#[component]`, if it is scheduled.
pub(crate) fn method(
    method: &mut Function,
    block: &ItemImpl,
    runtime: &Runtime,
) -> Option<TokenStream> {
    let attributes = parse::consume(&mut method.attrs);
    (!attributes.is_empty()).then(|| register(attributes, method, Some(block), runtime))
}

/// Gives the registration, or else the mistakes that stand in its way.
fn register(
    attributes: Vec<parse::Raw>,
    function: &Function,
    block: Option<&ItemImpl>,
    runtime: &Runtime,
) -> TokenStream {
    let mut errors = Errors::default();
    let job = Job::parse(attributes, function, block, runtime, &mut errors);
    // An option that could not be read would be called missing.
    if errors.is_empty() {
        validate::options(&job, &mut errors);
    }
    validate::signature(&job, &mut errors);
    if errors.is_empty() {
        expand::registration(&job)
    } else {
        errors.into_token_stream()
    }
}
