//! Writes the function that submits the body.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Meta, Signature, Type, parse_quote, parse_quote_spanned};

use super::inputs::{Input, Transfer};
use super::parse::{Options, Task};
use super::{borrows, bounds, durable, order, rename_self};
use crate::function::{Function, block};
use crate::run_options::Retry;
use crate::runtime::{self, generated_at, relocate};
use crate::types;

pub(super) fn task(task: &Task) -> TokenStream {
    let private = task.options.runtime.private();
    let is_durable = task.options.durable.is_some();
    // Each attempt of a durable call reads its own arguments.
    let retries = task.options.retry.is_some() && !is_durable;
    let transfer = transfer(task, retries);
    // What is not `Send` is reported here. For a future the compiler adds where it is held; for a
    // closure it does not, and only an argument or the result can be at fault.
    let sig = &task.function.sig;
    let (place, kind) = if task.is_async() {
        (sig.ident.span(), "async")
    } else {
        (sig.paren_token.span.join(), "blocking")
    };
    let span = generated_at(place);
    let call = relocate(quote!(#private::), place);
    let verb = if retries { "retry" } else { "call" };
    let submit = format_ident!("{verb}_{kind}", span = span);

    let attempt = attempt(task, &transfer, span);
    let (in_call, sent) = (&transfer.in_call, &transfer.sent);
    let sent = task.is_async().then_some(sent);
    let (description, args, verdict) = (description(task), args(task), verdict(task, kind));
    let import_hint = import_hint(task);
    // Naming the result has its own bound checked first, and that one carries the advice.
    let (result, future) = (result(task), task.is_async().then(|| quote!(_)));
    let ordered_by = task.options.ordered_by.as_ref();
    let key = ordered_by.map_or(quote!(()), |key| {
        order::expand(key, &task.inputs, &task.options.runtime)
    });
    let when = retries.then(|| quote!(__when));
    let (before, submit) = match is_durable {
        true => (
            durable::write_call(task, &args),
            durable::submit(task, span),
        ),
        false => (
            quote_spanned!(span=> let __args = #args; let __key = #key;),
            quote_spanned!(span=> #call #submit::<#result, _, _, #future>(&__TASK, __verdict, __args, __attempt, __key, #when)),
        ),
    };
    let mut statements = quote_spanned! {span=>
        #description
        #import_hint
        #before
        #in_call
        #sent
        let __attempt = #attempt;
        #verdict
        #submit
    };
    if is_durable {
        statements = durable::if_enabled(task, &quote!({ #statements }));
    }

    let mut sig = signature(task, retries);
    let mut output = task.output.clone();
    let keys = Vec::from_iter(
        ordered_by
            .into_iter()
            .flat_map(order::parts)
            .map(types::display),
    );
    bounds::add(&mut sig, &mut output, &keys);
    sig.output = returns_handle(task, output);
    let function = with_statements(task, sig, statements);
    // Dropping the handle is how a task is detached.
    quote!(#[allow(clippy::must_use_candidate)] #function)
}

/// Stands in for a function that cannot be a task. Its callers and its body still have their types
/// checked, so the editor keeps working, but nothing is submitted, so no second message follows.
pub(super) fn fallback(task: &Task) -> TokenStream {
    // A getter that a block's attribute swept up is called as the plain method that it is, and a
    // method of an `#[async_trait]` must still match its trait.
    let is_getter = task.options.inherited && borrows::find(&task.output).is_some();
    if is_getter || task.function.is_from_async_trait() {
        return task.function.to_token_stream();
    }
    let mut transfer = transfer(task, false);
    // Borrows are not checked in code that cannot be reached.
    transfer.in_task.extend(quote!(loop {}));
    let (in_call, attempt) = (
        &transfer.in_call,
        attempt(task, &transfer, Span::call_site()),
    );
    let mut sig = signature(task, false);
    sig.output = returns_handle(task, &task.output);
    let statements = quote! {
        #in_call
        #[allow(unreachable_code, unused_variables)]
        let _ = #attempt;
        loop {}
    };
    with_statements(task, sig, statements).into_token_stream()
}

fn transfer(task: &Task, retries: bool) -> Transfer {
    let mut transfer = Transfer::default();
    for input in &task.inputs {
        input.transfer(retries, &task.options.runtime, &mut transfer);
        let is_read = |name: &_| {
            let Options {
                args, ordered_by, ..
            } = &task.options;
            args.iter().any(|it| input.is_called(it))
                || ordered_by.iter().any(|key| order::reads(key, name))
        };
        input.count_as_used(is_read, &mut transfer);
    }
    transfer
}

fn signature(task: &Task, retries: bool) -> Signature {
    let mut sig = task.function.sig.clone();
    (sig.constness, sig.asyncness, sig.abi) = (None, None, None);
    for (input, Input { declaration, .. }) in sig.inputs.iter_mut().zip(&task.inputs) {
        *input = declaration.clone();
        // Each attempt changes its own clone.
        if retries && let FnArg::Receiver(receiver) = input {
            receiver.mutability = None;
        }
    }
    sig
}

fn returns_handle(task: &Task, output: impl ToTokens) -> syn::ReturnType {
    let runtime = &task.options.runtime;
    parse_quote!(-> #runtime::TaskHandle<#output>)
}

/// The function as callers see it, without the injected parameters.
fn with_statements(task: &Task, mut sig: Signature, statements: TokenStream) -> Function {
    let inputs = std::mem::take(&mut sig.inputs)
        .into_iter()
        .zip(&task.inputs);
    sig.inputs = inputs
        .filter_map(|(declaration, input)| input.inject.is_none().then_some(declaration))
        .collect();
    let mut function = task.function.clone();
    function.sig = sig;
    function.body = function.body.map(|body| block(body.span(), statements));
    function
}

/// The static that describes the function to the runtime, and its registration.
fn description(task: &Task) -> TokenStream {
    let options = &task.options;
    let private = options.runtime.private();
    let executor = options.executor.as_deref().unwrap_or("default");
    let place = runtime::file_and_line(&task.function.sig.ident);
    let timeout = options.timeout.map(runtime::duration).into_iter();
    let retry = (options.retry.as_ref().map(|retry| retry.values))
        .or(options.durable.as_ref().map(|_| durable::RETRY));
    let retry = retry.map(|retry| options.runtime.retry(retry)).into_iter();
    let name = durable::optional(options.name.as_ref());
    let durable = options.durable.as_ref().map(|_| quote!(.durable(#name)));
    let ordered = options.ordered_by.is_some().then(|| quote!(.ordered()));
    let needs = Vec::from_iter(task.inputs.iter().filter_map(|input| need(task, input)));
    let needs = (!needs.is_empty()).then(|| quote!(.needs(&[#(#needs),*])));
    quote! {
        // From its path, the runtime derives the name of the function around it.
        fn __here() -> &'static str {
            ::core::any::type_name_of_val(&__here)
        }
        static __TASK: #private::TaskFn =
            #private::TaskFn::new(__here, #executor, #place) #(.timeout(#timeout))* #(.retry(#retry))* #ordered #durable #needs;
        #private::inventory::submit! { #private::Registration(&__TASK) }
    }
}

/// The start-up check for an injected value, unless its type may be generic, which a static cannot
/// name. An `impl` block's parameters are out of sight, so a single capital is taken for one.
fn need(task: &Task, input: &Input) -> Option<TokenStream> {
    fn has_parameter(tokens: TokenStream, generics: &syn::Generics) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Group(group) => has_parameter(group.stream(), generics),
            TokenTree::Ident(word) => {
                matches!(word.to_string().as_bytes(), b"Self" | [b'A'..=b'Z'])
                    || generics.type_params().any(|it| it.ident == word)
                    || generics.const_params().any(|it| it.ident == word)
            }
            _ => false,
        })
    }

    let (ty, cfgs) = (input.injected()?, &input.cfgs);
    let is_marked = !matches!(input.inject.as_ref()?.meta, Meta::Path(_));
    let private = relocate(task.options.runtime.private(), ty.span());
    (!is_marked && !has_parameter(ty.to_token_stream(), &task.function.sig.generics)).then(
        || quote_spanned!(generated_at(ty.span())=> #(#cfgs)* <#ty as #private::Injected>::check),
    )
}

/// An `#[instrument]` that is still there is not imported. The compiler says so, but not the fix.
fn import_hint(task: &Task) -> Option<TokenStream> {
    let attrs = &task.function.attrs;
    let attr = attrs.iter().find(|it| it.path().is_ident("instrument"))?;
    let (private, name) = (task.options.runtime.private(), attr.path());
    Some(quote!(#private::#name();))
}

/// The arguments that a failure report shows.
fn args(task: &Task) -> TokenStream {
    let private = task.options.runtime.private();
    if task.options.args.is_empty() {
        return quote!(#private::Args::none());
    }
    let pairs = task.options.args.iter().filter_map(|name| {
        let Input { variable, cfgs, .. } = task.input(name)?;
        let label = name.unraw().to_string();
        // A missing `Debug` is reported on the name in `args(..)`.
        let mut variable = variable.clone();
        variable.set_span(variable.span().located_at(name.span()));
        let and = syn::Token![&](variable.span());
        Some(quote!(#(#cfgs)* (#label, #and #variable)))
    });
    quote!(#private::Args::new(&[#(#pairs),*]))
}

/// The result's type, with `_` for each `impl Trait`, which a body cannot name.
fn result(task: &Task) -> Type {
    struct Infer;

    impl VisitMut for Infer {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if let Type::ImplTrait(opaque) = ty {
                *ty = parse_quote_spanned!(generated_at(opaque.span())=> _);
            }
            visit_mut::visit_type_mut(self, ty);
        }
    }

    let mut result = task.output.clone();
    Infer.visit_type_mut(&mut result);
    result
}

/// The closure that runs the body once.
fn attempt(task: &Task, transfer: &Transfer, span: Span) -> TokenStream {
    let (per_attempt, in_task) = (&transfer.per_attempt, &transfer.in_task);
    let output = result(task);
    // The body keeps its own braces, and with them its edition's rules. Ours, around it, drop the
    // temporaries of its last expression before the arguments, as a function does.
    let block = task.function.body.as_ref().map(|body| {
        let tokens = match transfer.renames_self {
            true => rename_self::in_body(body.stream()),
            false => body.stream(),
        };
        // The extra statement keeps `unused_braces` off a body of one expression.
        block(body.span(), quote!(let () = (); #tokens))
    });
    if !task.is_async() {
        return quote_spanned!(span=> move || -> #output { #per_attempt #in_task #block });
    }
    // An `async` block cannot declare its type, but takes it from its first `return`.
    quote_spanned! {span=>
        move || {
            #per_attempt
            async move {
                if let ::core::option::Option::Some(__output) = ::core::option::Option::None::<#output> {
                    return __output;
                }
                #in_task
                #block
            }
        }
    }
}

/// The statements that check the result of `__attempt`, and define `__verdict` and `__when`.
fn verdict(task: &Task, kind: &str) -> TokenStream {
    let (options, output) = (&task.options, &task.output);
    let private = relocate(options.runtime.private(), output.span());
    let when = options
        .retry
        .as_ref()
        .map(|retry| options.runtime.when(retry.when.as_ref()));
    let when = when.map(|when| quote!(let __when = #when;));
    // Probing is among the slowest parts to compile.
    if types::is_unit(output) {
        return quote!(let __verdict = #private::verdict::NeverFails; #when);
    }
    let (span, probe) = (generated_at(output.span()), format_ident!("probe_{kind}"));
    // An `impl` block's `retry` applies to the methods that it fits.
    let retried = (options.retry.as_ref().is_some_and(Retry::needs_result) && !options.inherited)
        .then(|| quote_spanned!(span=> #private::retried(&__probe);));
    let verdict = options.runtime.verdict(&quote!(__probe));
    quote_spanned! {span=>
        let __probe = #private::#probe(&__attempt);
        #retried
        #private::Returned::of(&__probe).check();
        let __verdict = #verdict;
        #when
    }
}
