//! Writes the registration that stands beside the function, or beside its `impl` block.

use std::fmt::Debug;

use async_calendar::job::Key;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{FnArg, ReturnType};

use super::parse::Job;
use super::validate::is_future;
use crate::registration::{self, Receiver, cfgs};
use crate::runtime::{self, generated_at, relocate};

pub(super) fn registration(job: &Job<'_>) -> TokenStream {
    let private = job.runtime().private();
    let ident = &job.function.sig.ident;
    let name = registration::name(ident, job.block);
    let callee = registration::callee(ident, job.block);
    let place = runtime::file_and_line(ident);
    let conditions = Vec::from_iter(job.schedules.iter().map(|schedule| {
        let conditions = &schedule.conditions;
        quote!(all(true #(, #conditions)*))
    }));
    let attributes = job.schedules.iter().map(|schedule| {
        let values = schedule.settings.iter().flat_map(|setting| &setting.values);
        let (keys, texts): (Vec<_>, Vec<_>) =
            values.map(|(it, text)| (key(*it, &private), text)).unzip();
        quote!(&[#((#private::jobs::Key::#keys, #texts)),*])
    });
    let bind = bind(job, &callee);
    let cfgs = cfgs(&job.function.attrs);
    let submit = quote! {
        #private::inventory::submit! {
            #private::jobs::Declared {
                function: #name,
                path: || ::core::any::type_name_of_val(&#callee),
                place: (#place),
                attributes: &[#(#[cfg(#conditions)] #attributes),*],
                bind: #bind,
            }
        }
    };
    if job.block.is_some() {
        return quote!(#(#cfgs)* #[cfg(any(false #(, #conditions)*))] #submit);
    }
    let item = registration::beside_free(ident, "scheduled", job.runtime(), &submit);
    quote!(#(#cfgs)* #item)
}

fn key(key: Key, private: &TokenStream) -> TokenStream {
    let name = |key: &dyn Debug| Ident::new(&format!("{key:?}"), Span::call_site());
    match key {
        Key::Retry(key) => {
            let key = name(&key);
            quote!(Retry(#private::jobs::RetryKey::#key))
        }
        key => name(&key).into_token_stream(),
    }
}

/// The pieces that get one call its arguments.
#[derive(Default)]
struct Arguments {
    /// Asks for every source, so that all that are missing are reported.
    ask: TokenStream,
    /// Leaves if one was.
    require: TokenStream,
    /// Takes the values of one run.
    supply: TokenStream,
    pass: TokenStream,
}

fn arguments(job: &Job<'_>) -> Arguments {
    let runtime = job.runtime();
    let mut all = Arguments::default();
    for (index, input) in job.function.sig.inputs.iter().enumerate() {
        let (attrs, place) = match input {
            FnArg::Receiver(receiver) => (&receiver.attrs, receiver.span()),
            FnArg::Typed(input) => (&input.attrs, input.ty.span()),
        };
        let (span, cfgs) = (generated_at(place), Vec::from_iter(cfgs(attrs)));
        let name = Ident::new(&format!("__parameter_{index}"), span);
        // Any other parameter's type is inferred from the call, since it may mention `Self`.
        let (ty, pass) = match (input, job.block) {
            (FnArg::Receiver(receiver), Some(block)) => {
                let owner = &block.self_ty;
                let pass = Receiver::of(receiver)
                    .unwrap_or(Receiver::Borrowed)
                    .pass(&name);
                (quote!(#runtime::Inject<#owner>), pass)
            }
            _ => (quote_spanned!(span=> _), name.to_token_stream()),
        };
        all.ask
            .extend(quote_spanned!(span=> #(#cfgs)* let #name = __binder.parameter::<#ty>();));
        all.require.extend(quote!(#(#cfgs)* let #name = #name?;));
        all.supply
            .extend(quote!(#(#cfgs)* let #name = #name.get(__tick);));
        all.pass.extend(quote!(#(#cfgs)* #pass,));
    }
    all
}

/// The closure that binds the parameters, and gives the job's body.
///
/// An `#[async_task]` may be expanded before or after this attribute, and under any name. So both
/// ways to run the function are written, and the runtime says which applies.
fn bind(job: &Job<'_>, callee: &TokenStream) -> TokenStream {
    let (runtime, sig) = (job.runtime(), &job.function.sig);
    let private = runtime.private();
    let Arguments {
        ask,
        require,
        supply,
        pass,
    } = arguments(job);
    let call = quote!((#callee)(#pass));
    let refusal = refuse_run_options(job);
    // What is not `Send` is reported on the function's name.
    let span = generated_at(sig.ident.span());
    let jobs = relocate(quote!(#private::jobs), sig.ident.span());
    let crossing = relocate(quote!(#private::Crossing), sig.ident.span());
    let verdict = runtime.verdict(&quote!(__probe));
    let when = registration::outside(runtime.when(job.when.as_ref()), job.block);
    let returned = relocate(quote!(#private::Returned), sig.ident.span());
    let retried = job.when.as_ref().map(|when| {
        let private = relocate(&private, when.span());
        quote_spanned!(generated_at(when.span())=> #private::retried(&__probe);)
    });
    // The verdict goes first: after an earlier error it settles the type, which keeps the check quiet.
    let judge = quote_spanned! {span=>
        let __probe = __shape.probe();
        let __verdict = #verdict;
        #returned::of(&__probe).check();
        #retried
    };
    let returns_future = matches!(&sig.output, ReturnType::Type(_, output) if is_future(output));
    let own_body = if sig.asyncness.is_some() || returns_future {
        let sendable = relocate(quote!(#private::sendable), sig.ident.span());
        quote_spanned! {span=>
            #[allow(clippy::async_yields_async)]
            let __call = move |__tick| { #supply #sendable(async move { #crossing(#call.await).returned() }) };
            let __shape = (&#jobs::awaited_from(&__call)).shape();
            #judge
            __shape.async_body(__verdict, __call, #when)
        }
    } else {
        quote_spanned! {span=>
            let __call = move |__tick| { #supply #crossing(#call).returned() };
            let __shape = (&#jobs::returned_by(&__call)).shape();
            #judge
            __shape.body(__verdict, __call, #when)
        }
    };
    quote! {
        |__binder| {
            use #private::jobs::shapes::*;
            #ask
            #require
            ::core::option::Option::Some(if __binder.is_stacked() {
                #private::jobs::Body::stacked(move |__tick| {
                    #supply
                    let __value = #call;
                    let __shape = (&#private::jobs::type_of(&__value)).shape();
                    let __handle = __shape.handle(__value);
                    #refusal
                    __handle
                })
            } else {
                #own_body
            })
        }
    }
}

/// Fails to compile if the function turns out to return a `TaskHandle`.
fn refuse_run_options(job: &Job<'_>) -> Option<TokenStream> {
    let given = ["executor", "timeout", "retry"].map(|name| job.settings(name).next());
    let place: Span = given.into_iter().flatten().next()?.entry.key.span();
    let private = relocate(job.runtime().private(), place);
    Some(quote_spanned!(generated_at(place)=> #private::jobs::runs_itself(__shape);))
}
