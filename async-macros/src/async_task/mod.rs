//! `#[async_task]`: makes a function submit its body to an executor and return a handle.

mod block;
pub(crate) mod borrows;
mod bounds;
pub(crate) mod durable;
mod expand;
mod inputs;
mod order;
mod parse;
mod rename_self;
mod validate;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

pub(crate) use self::parse::Options;
use self::parse::Task;
use crate::errors::Errors;
use crate::function::Function;

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let options = Options::parse(options, &mut errors);
    let item = if let Ok(function) = syn::parse2(item.clone()) {
        on_function(options, function, &mut errors)
    } else if let Ok(block) = syn::parse2(item.clone()) {
        block::expand(&options, block, &mut errors)
    } else {
        errors.at_attribute(
            "`#[async_task]` goes on a function, a method or an `impl` block; move it to one",
        );
        item
    };
    quote!(#errors #item)
}

fn on_function(options: Options, mut function: Function, errors: &mut Errors) -> TokenStream {
    if options.move_behind_instrument(&mut function.attrs) {
        return function.into_token_stream();
    }
    parse::remove_rivals(&mut function.attrs, options.is_listener, errors);
    if options.skip.is_some() {
        return function.into_token_stream();
    }
    let mut task = Task::new(options, function);
    let obstacles = validate::signature(&task);
    validate::options(&mut task, errors);
    if obstacles.is_empty() {
        let is_durable = task.options.durable.is_some() && !task.options.is_registered;
        if is_durable {
            durable::add_must_use(&mut task.function.attrs);
        }
        let (function, registration) = (
            expand::task(&task),
            is_durable.then(|| durable::register(&task, None)),
        );
        quote!(#function #registration)
    } else {
        let fallback = expand::fallback(&task);
        quote!(#obstacles #fallback)
    }
}
