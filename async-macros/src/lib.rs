//! The attributes of `async-core`, which re-exports and documents them.
//!
//! Each attribute has a folder of three stages: parse, validate, expand. The files beside this one
//! are what the attributes share.

mod async_task;
mod component;
mod errors;
mod function;
mod impl_block;
mod listener;
mod options;
mod registration;
mod run_options;
mod runtime;
mod scheduled;
mod text;
mod types;
mod value;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "documented where `async-core` re-exports it")]
#[proc_macro_attribute]
pub fn async_task(options: TokenStream, item: TokenStream) -> TokenStream {
    async_task::attribute(options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where `async-core` re-exports it")]
#[proc_macro_attribute]
pub fn scheduled(options: TokenStream, item: TokenStream) -> TokenStream {
    scheduled::attribute(options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where `async-core` re-exports it")]
#[proc_macro_attribute]
pub fn component(options: TokenStream, item: TokenStream) -> TokenStream {
    component::attribute(options.into(), item.into()).into()
}

#[expect(missing_docs, reason = "documented where `async-core` re-exports it")]
#[proc_macro_attribute]
pub fn listener(options: TokenStream, item: TokenStream) -> TokenStream {
    listener::attribute(options.into(), item.into()).into()
}
