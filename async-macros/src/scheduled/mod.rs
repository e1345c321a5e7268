//! `#[scheduled]`: registers a function as a job, and leaves it callable.

mod expand;
mod parse;
mod validate;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{FnArg, ItemImpl};

use self::parse::Job;
use crate::errors::Errors;
use crate::function::{Function, is_inject};
use crate::registration::{self, Raw};
use crate::runtime::Runtime;
use crate::types;

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    if registration::is_consumed(&options) {
        return item;
    }
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        let mut errors = Errors::default();
        errors.at_attribute(
            "`#[scheduled]` goes on a function, or on a method in a `#[component]` impl; move it to one",
        );
        return quote!(#errors #item);
    };
    let mut attributes = vec![Raw::new(Span::call_site(), options)];
    attributes.extend(parse::consume(&mut function.attrs));
    let registration = register(attributes, &mut function, None, &Runtime::default());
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
    attributes: Vec<Raw>,
    function: &mut Function,
    block: Option<&ItemImpl>,
    runtime: &Runtime,
) -> TokenStream {
    let mut errors = Errors::default();
    let function = as_called(function, block);
    let job = Job::parse(attributes, &function, block, runtime, &mut errors);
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

/// The function as the scheduler calls it. An `#[async_task]` that is still to come takes the
/// `#[inject]` parameters away. Without one, they are like any other of a job.
fn as_called(function: &mut Function, block: Option<&ItemImpl>) -> Function {
    let mut attrs = function
        .attrs
        .iter()
        .chain(block.iter().flat_map(|block| &block.attrs));
    let is_task = attrs.any(|attr| types::mentions(attr.to_token_stream(), &["async_task"]));
    for input in function.sig.inputs.iter_mut().filter(|_| !is_task) {
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|attr| !is_inject(attr));
        }
    }
    let is_passed =
        |input: &&FnArg| !matches!(input, FnArg::Typed(it) if it.attrs.iter().any(is_inject));
    let mut called = function.clone();
    called.sig.inputs = function
        .sig
        .inputs
        .iter()
        .filter(is_passed)
        .cloned()
        .collect();
    called
}
