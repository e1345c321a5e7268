//! `durable`: a call writes its arguments, and a registration calls the function with them again.

use std::time::Duration;

use async_calendar::job::Retry;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, FnArg, GenericParam, ItemImpl, parse_quote};

use super::inputs::Input;
use super::parse::{Options, Task};
use super::{order, validate};
use crate::errors::Errors;
use crate::function::{Function, ends_in};
use crate::registration::{self, Receiver};
use crate::runtime::{generated_at, relocate};
use crate::types;

/// Without `retry`, a durable call is tried for about 16 hours.
pub(super) const RETRY: Retry = Retry {
    attempts: 25,
    backoff: Duration::from_secs(5),
    multiplier: 2.0,
    max_backoff: Some(Duration::from_secs(3600)),
    ..Retry::DEFAULT
};

const GENERIC: &str = "a durable function cannot be generic, because a stored call does not say which types it had; use concrete ones";

/// The mistakes that leave no way to store a call, or to make it again.
pub(super) fn check(task: &Task, errors: &mut Errors) {
    let sig = &task.function.sig;
    if let Some(parameter) = sig
        .generics
        .params
        .iter()
        .find(|it| !matches!(it, GenericParam::Lifetime(_)))
    {
        errors.at(parameter, GENERIC);
    }
    if types::mentions(task.output.to_token_stream(), &["impl"]) {
        errors.at(&task.output, GENERIC);
    }
    for (written, input) in sig
        .inputs
        .iter()
        .zip(&task.inputs)
        .filter(|(_, it)| it.inject.is_none())
    {
        match written {
            FnArg::Receiver(receiver) if Receiver::of(receiver).is_none() => errors.at(
                receiver,
                "a durable method runs on the shared, managed instance; take `&self` or `self: Arc<Self>`",
            ),
            FnArg::Typed(it) if types::mentions(it.ty.to_token_stream(), &["impl"]) => errors.at(&it.ty, GENERIC),
            FnArg::Typed(it) if input.name.is_none() => errors.at(
                &it.pat,
                "a durable call's arguments are stored by name; give this one a name, and take it apart in the body",
            ),
            _ => {}
        }
    }
    let is_in_block = sig.receiver().is_some() || types::mentions(sig.to_token_stream(), &["Self"]);
    if is_in_block && !task.options.is_registered {
        errors.at(
            &sig.ident,
            "a durable function in an `impl` block needs `#[component]` on the block; a method runs on the instance given to `.manage(..)`",
        );
    }
}

/// The inputs that a caller gives, but for the receiver, each with its name.
fn arguments(task: &Task) -> impl Iterator<Item = (&Input, String, &syn::Type)> {
    let passed = task.inputs.iter().filter(|input| input.inject.is_none());
    passed.filter_map(|input| match &input.declaration {
        FnArg::Typed(typed) => Some((input, input.name.as_ref()?.unraw().to_string(), &*typed.ty)),
        FnArg::Receiver(_) => None,
    })
}

/// The statements that define `__call`, before the arguments move into the body.
pub(super) fn write_call(task: &Task, args: &TokenStream) -> TokenStream {
    let private = task.options.runtime.private();
    let arguments = arguments(task).map(|(Input { variable, cfgs, .. }, name, ty)| {
        quote_spanned!(generated_at(ty.span())=> #(#cfgs)* __call.argument::<#ty>(#name, &#variable);)
    });
    let key = task.options.ordered_by.as_ref().map(|key| {
        let value = order::value(key, &task.inputs, |owned| owned);
        quote_spanned!(generated_at(key.span())=> __call.ordered_by(|| #value);)
    });
    quote! {
        let mut __call = #private::durable::Call::new(&__TASK);
        #(#arguments)*
        #key
        __call.args(|| #args);
    }
}

/// The expression that submits `__call`.
pub(super) fn submit(task: &Task, span: proc_macro2::Span) -> TokenStream {
    let (private, output) = (task.options.runtime.private(), &task.output);
    let method = format_ident!(
        "{}",
        if task.is_async() {
            "asynchronous"
        } else {
            "blocking"
        },
        span = span
    );
    let when = match task.options.retry {
        Some(_) => quote!(__when),
        None => quote!(#private::always),
    };
    let private = relocate(private, output.span());
    let codec = quote_spanned! {generated_at(output.span())=>
        #private::durable::Coded::of(&#private::Probe::<#output>::new()).codec()
    };
    quote_spanned!(span=> __call.#method(__verdict, __attempt, #when, #codec))
}

/// Gives `code` if the runtime has the feature, and else one error.
pub(super) fn if_enabled(task: &Task, code: &TokenStream) -> TokenStream {
    let private = task.options.runtime.private();
    let message = r#"this needs async-core's `durable` feature; add features = ["durable"] to that dependency"#;
    let error = syn::Error::new_spanned(&task.options.durable, message).to_compile_error();
    quote!(#private::if_durable! { { #code } else { #[allow(unreachable_code)] { #error } } })
}

/// Nothing else says that a call may not be stored yet.
pub(super) fn add_must_use(attrs: &mut Vec<Attribute>) {
    if !attrs.iter().any(|attr| attr.path().is_ident("must_use")) {
        attrs.push(parse_quote! {
            #[must_use = "a durable call survives a crash once `.stored().await` has succeeded; to go on without waiting, write `_ = …`"]
        });
    }
}

/// Registers a method of a block, if it is a durable task.
pub(crate) fn method(method: &mut Function, block: &ItemImpl) -> TokenStream {
    let wanted: registration::Wanted = |path, options| {
        ends_in(path, "async_task")
            && Options::parse(options.clone(), &mut Errors::default())
                .durable
                .is_some()
    };
    let attributes = registration::consume(&mut method.attrs, wanted);
    let register = |raw: registration::Raw| {
        let (conditions, item) = (raw.conditions, in_block(raw.options, method, block));
        quote!(#[cfg(all(#(#conditions),*))] const _: () = { #item };)
    };
    attributes.into_iter().map(register).collect()
}

/// The registration of a method whose task will have these options, unless that is not durable.
pub(crate) fn in_block(
    options: TokenStream,
    method: &mut Function,
    block: &ItemImpl,
) -> TokenStream {
    // The attribute itself reports the mistakes in its options and in the signature.
    let mut options = Options::parse(options, &mut Errors::default());
    options.is_registered = true;
    if options.durable.is_none() {
        return TokenStream::new();
    }
    // The attribute has no effect on a trait's method, and the compiler objects to it.
    if block.trait_.is_none() {
        add_must_use(&mut method.attrs);
    }
    if let Some(parameter) = block
        .generics
        .params
        .iter()
        .find(|it| !matches!(it, GenericParam::Lifetime(_)))
    {
        return syn::Error::new_spanned(parameter, GENERIC).to_compile_error();
    }
    let task = Task::new(options, method.clone());
    match validate::signature(&task).is_empty() {
        true => register(&task, Some(block)),
        false => TokenStream::new(),
    }
}

/// Tells the runtime how to call the function from stored arguments.
pub(super) fn register(task: &Task, block: Option<&ItemImpl>) -> TokenStream {
    let (options, sig) = (&task.options, &task.function.sig);
    let (private, owner) = (options.runtime.private(), block.map(|block| &block.self_ty));
    let receiver = sig.receiver().and_then(Receiver::of);
    let need = receiver
        .as_ref()
        .map(|_| quote!(#private::Values::check::<#owner>));
    let find = (receiver.as_ref()).map(|_| {
        quote!(let __instance = __values.get::<#owner>().map_err(|__missing| ::std::string::ToString::to_string(&__missing))?;)
    });
    let instance = receiver.map(|it| it.pass(quote!(__instance))).into_iter();
    let arguments = arguments(task).map(|(Input { cfgs, .. }, name, ty)| {
        let span = generated_at(ty.span());
        let ty = registration::outside(ty.to_token_stream(), block);
        quote_spanned!(span=> #(#cfgs)* #private::durable::Parameter::<#ty>::NEW.take(__arguments, #name)?)
    });
    let (callee, function) = (registration::callee(&sig.ident, block), unraw(&sig.ident));
    let (name, aliases, is_async) = (
        optional(options.name.as_ref()),
        &options.aliases,
        task.is_async(),
    );
    let owner = optional(owner.map(|owner| quote!(::core::any::type_name::<#owner>)));
    let submit = quote! {
        #private::if_durable! { {
            #private::inventory::submit! {
                #private::durable::Invoker {
                    name: #name, owner: #owner, function: #function, aliases: &[#(#aliases),*], is_async: #is_async, needs: &[#need],
                    #[allow(deprecated)]
                    call: |__values, __arguments| {
                        #find
                        ::core::mem::drop(#callee(#(#instance,)* #(#arguments),*));
                        ::core::result::Result::Ok(())
                    },
                }
            }
        } else {} }
    };
    let cfgs = registration::cfgs(&task.function.attrs);
    let item = match block {
        Some(_) => submit,
        None => registration::beside_free(&sig.ident, "durable", &options.runtime, &submit),
    };
    quote!(#(#cfgs)* #item)
}

fn unraw(name: &Ident) -> String {
    name.unraw().to_string()
}

pub(super) fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
