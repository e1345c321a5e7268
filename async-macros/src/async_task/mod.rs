//! `#[async_task]`: makes a function submit its body to an executor and return a handle.

mod block;
pub(crate) mod borrows;
mod bounds;
mod expand;
mod inputs;
mod parse;
mod rename_self;
mod validate;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse_quote;

use self::parse::{Options, Task};
use crate::errors::Errors;
use crate::function::{Function, is_attribute};

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let (written, options) = (options.clone(), Options::parse(options, &mut errors));
    let item = if let Ok(mut function) = syn::parse2::<Function>(item.clone()) {
        // `#[instrument]` means the body's arguments and result, not the handle, so it goes first.
        let attrs = &mut function.attrs;
        if let Some(last) = attrs
            .iter()
            .rposition(|attr| is_attribute(attr, "instrument"))
            && errors.is_empty()
        {
            let runtime = &options.runtime;
            attrs.insert(last + 1, parse_quote!(#[#runtime::async_task(#written)]));
            return function.into_token_stream();
        }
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
    parse::remove_rivals(&mut function.attrs, errors);
    if options.skip.is_some() {
        return function.into_token_stream();
    }
    let mut task = Task::new(options, function);
    let obstacles = validate::signature(&task);
    validate::options(&mut task, errors);
    if obstacles.is_empty() {
        expand::task(&task)
    } else {
        let fallback = expand::fallback(&task);
        quote!(#obstacles #fallback)
    }
}
