//! `#[listener]`: makes a function an `#[async_task]`, and registers it for its event's type.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, ItemImpl, PatType, parse_quote};

use crate::async_task::{Options, borrows, durable};
use crate::errors::Errors;
use crate::function::{Function, ends_in, is_attribute, is_inject};
use crate::registration::{self, Receiver};
use crate::runtime::{self, generated_at, relocate};
use crate::types;

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        errors.at_attribute("`#[listener]` goes on a function, or on a method in a `#[component]` impl; move it to one");
        return quote!(#errors #item);
    };
    let is_registered = registration::is_consumed(&options);
    let options = Options::parse(options, &mut errors);
    if let Some(skip) = &options.skip {
        errors.at(skip, "a listener is always a task; remove `skip`");
    }
    for rival in function
        .attrs
        .extract_if(.., |attr| is_attribute(attr, "listener"))
    {
        errors.at(
            rival,
            "`#[listener]` is given twice; put all the options in one",
        );
    }
    let registration = (!is_registered).then(|| register(&function, None, &options));
    mark_injected(&mut function);
    function.attrs.insert(0, options.of_listener());
    quote!(#errors #function #registration)
}

/// The app fills every parameter but the event.
fn mark_injected(function: &mut Function) {
    let event = event(function).map(|(position, _)| position);
    for (position, input) in function.sig.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(input) = input
            && Some(position) != event
            && !input.attrs.iter().any(is_inject)
        {
            input.attrs.push(parse_quote!(#[inject]));
        }
    }
}

/// Registers a method of a `#[component]`, if it is a listener.
pub(crate) fn method(method: &mut Function, block: &ItemImpl) -> TokenStream {
    let attributes = registration::consume(&mut method.attrs, |path, _| ends_in(path, "listener"));
    let register = |raw: registration::Raw| {
        // The attribute itself reports the mistakes in its options.
        let options = Options::parse(raw.options.clone(), &mut Errors::default());
        let (conditions, item) = (raw.conditions, register(method, Some(block), &options));
        mark_injected(method);
        let durable = durable::in_block(raw.options, method, block);
        quote!(#[cfg(all(#(#conditions),*))] const _: () = { #item #durable };)
    };
    attributes.into_iter().map(register).collect()
}

/// The first parameter that the app does not fill, and its position.
fn event(function: &Function) -> Option<(usize, &PatType)> {
    let mut inputs = function.sig.inputs.iter().enumerate();
    inputs.find_map(|(position, input)| match input {
        FnArg::Typed(it)
            if !it.attrs.iter().any(is_inject) && !types::is_named(&it.ty, "Inject") =>
        {
            Some((position, it))
        }
        _ => None,
    })
}

/// Gives the registration, or else the mistake that stands in its way.
fn register(function: &Function, block: Option<&ItemImpl>, options: &Options) -> TokenStream {
    let sig = &function.sig;
    let refuse = |tokens: &dyn ToTokens, message: &str| {
        syn::Error::new_spanned(tokens, message).to_compile_error()
    };
    if block.is_none()
        && (sig.receiver().is_some() || types::mentions(sig.to_token_stream(), &["Self"]))
    {
        return refuse(
            &sig.ident,
            "a listener in an `impl` block needs `#[component]` on the block; a method runs on the instance given to `.manage(..)`",
        );
    }
    let Some((_, event)) = event(function) else {
        return refuse(
            &sig.ident,
            "a listener takes its event, as in `fn on_order(event: OrderPlaced)`; add that parameter",
        );
    };
    const GENERIC: &str = "a listener cannot be generic, because nobody calls it to choose the types; use concrete ones";
    let mut generics = block
        .iter()
        .flat_map(|block| &block.generics.params)
        .chain(&sig.generics.params);
    if let Some(parameter) = generics.find(|it| !matches!(it, GenericParam::Lifetime(_))) {
        return refuse(parameter, GENERIC);
    }
    if types::mentions(event.ty.to_token_stream(), &["impl"]) {
        return refuse(&event.ty, GENERIC);
    }
    let (private, owner) = (options.runtime.private(), block.map(|block| &block.self_ty));
    let (instance, need) = match sig.receiver().map(|it| (it, Receiver::of(it))) {
        None => (None, None),
        Some((_, Some(receiver))) => (
            Some(receiver.pass(quote!(__instance))),
            Some(quote!(#private::Values::check::<#owner>)),
        ),
        // The task reports a borrow.
        Some((written, None)) if types::display(written).contains('&') => {
            return TokenStream::new();
        }
        Some((written, None)) => {
            return refuse(
                written,
                "a listener runs on the shared, managed instance; take `&self` or `self: Arc<Self>`",
            );
        }
    };
    if borrows::find(&event.ty).is_some() || function.body.is_none() {
        return TokenStream::new();
    }

    let (name, callee) = (
        registration::name(&sig.ident, block),
        registration::callee(&sig.ident, block),
    );
    let (place, instance) = (runtime::file_and_line(&sig.ident), instance.into_iter());
    // An event that is not `Clone` is reported on its type.
    let at_event = relocate(&private, event.ty.span());
    let find = need
        .as_ref()
        .map(|_| quote!(let __instance = __values.get::<#owner>()?;));
    let call = quote!(#callee(#(#instance,)* __event));
    let bind = quote_spanned! {generated_at(event.ty.span())=>
        #at_event::Delivery::new(|__values, __event| { #find ::core::result::Result::Ok(#call) })
    };
    let is_durable = options.durable.is_some();
    let submit = quote! {
        #private::inventory::submit! {
            #private::Listener { name: #name, place: (#place), needs: &[#need], is_durable: #is_durable, bind: || #bind }
        }
    };
    let cfgs = registration::cfgs(&function.attrs);
    let item = match block {
        Some(_) => submit,
        None => registration::beside_free(&sig.ident, "listener", &options.runtime, &submit),
    };
    quote!(#(#cfgs)* #item)
}
