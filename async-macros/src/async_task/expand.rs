//! Writes the function that submits the body.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, Signature, parse_quote};

use super::inputs::{Input, Transfer};
use super::parse::Task;
use super::{borrows, bounds, rename_self};
use crate::function::Function;
use crate::runtime::{self, generated_at, relocate};
use crate::types;

pub(super) fn task(task: &Task) -> TokenStream {
    let private = task.options.runtime.private();
    let retries = task.options.retry.is_some();
    let Transfer {
        mut in_call,
        taken,
        per_attempt,
        in_task,
        renames_self,
    } = transfer(task, retries);
    if task.is_async() {
        in_call.extend(taken.iter().map(|(cfgs, variable)| {
            let private = relocate(&private, variable.span());
            quote_spanned! {generated_at(variable.span())=>
                #(#cfgs)* #[allow(clippy::shadow_reuse)] let #variable = #private::Crossing(#variable).sent();
            }
        }));
    }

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
    let (submit, retry) = (
        format_ident!("call_{kind}", span = span),
        format_ident!("retry_{kind}", span = span),
    );

    let attempt = attempt(task, &per_attempt, &in_task, renames_self, span);
    let (attempt, verdict) = verdict(task, attempt, span);
    let work = if retries {
        quote_spanned!(span=> move || #call #retry(__verdict, #attempt))
    } else {
        attempt
    };
    let (description, args, fallible) = (description(task), args(task), assert_fallible(task));
    // Naming the result has its own bound checked first, and that one carries the advice.
    let (result, future) = (result(task), task.is_async().then(|| quote!(_)));
    let statements = quote_spanned! {span=>
        #description
        #fallible
        let __args = #args;
        #in_call
        #verdict
        #call #submit::<#call Returned<#result>, _, _, #future>(&__TASK, __verdict, __args, #work)
    };

    let mut sig = signature(task, retries);
    let mut output = task.output.clone();
    bounds::add(&mut sig, &mut output);
    sig.output = returns_handle(task, output);
    let function = with_statements(task, sig, statements);
    // Dropping the handle is how a task is detached.
    quote!(#[allow(clippy::must_use_candidate)] #function)
}

/// Stands in for a function that cannot be a task. Its callers and its body still have their types
/// checked, so the editor keeps working, but nothing is submitted, so no second message follows.
pub(super) fn fallback(task: &Task) -> TokenStream {
    // A getter that a block's attribute swept up is called as the plain method that it is.
    if task.options.inherited && borrows::find(&task.output).is_some() {
        return task.function.to_token_stream();
    }
    let Transfer {
        in_call,
        in_task,
        renames_self,
        ..
    } = transfer(task, false);
    // Borrows are not checked in code that cannot be reached.
    let in_task = quote!(#in_task loop {});
    let attempt = attempt(
        task,
        &TokenStream::new(),
        &in_task,
        renames_self,
        Span::call_site(),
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
        input.transfer(retries, &mut transfer);
        if task.options.args.iter().any(|name| input.is_called(name)) {
            input.count_as_used(&mut transfer);
        }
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

fn with_statements(task: &Task, sig: Signature, statements: TokenStream) -> Function {
    let mut function = Function {
        sig,
        ..task.function.clone()
    };
    if let Some(body) = &mut function.body {
        body.tokens = statements;
    }
    function
}

/// The static that describes the function to the runtime, and its registration.
fn description(task: &Task) -> TokenStream {
    let options = &task.options;
    let private = options.runtime.private();
    let here = runtime::here();
    let executor = options.executor.as_deref().unwrap_or("default");
    let place = runtime::file_and_line(&task.function.sig.ident);
    let timeout = options.timeout.map(runtime::duration).into_iter();
    let retry = options
        .retry
        .iter()
        .map(|(_, retry)| options.runtime.retry(*retry));
    quote! {
        #here
        static __TASK: #private::TaskFn =
            #private::TaskFn::new(__here, #executor, #place) #(.timeout(#timeout))* #(.retry(#retry))*;
        #private::inventory::submit! { #private::Registration(&__TASK) }
    }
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

/// The result's type, as a body can name it.
fn result(task: &Task) -> syn::Type {
    bounds::inferred(&task.output).unwrap_or_else(|| task.output.clone())
}

/// The closure that runs the body once.
fn attempt(
    task: &Task,
    per_attempt: &TokenStream,
    in_task: &TokenStream,
    renames_self: bool,
    span: Span,
) -> TokenStream {
    let output = result(task);
    // The body keeps its own braces, and with them its edition's rules. Ours, around it, drop the
    // temporaries of its last expression before the arguments, as a function does.
    let mut block = TokenStream::new();
    if let Some(body) = &task.function.body {
        let tokens = body.tokens.clone();
        let tokens = if renames_self {
            rename_self::in_body(tokens)
        } else {
            tokens
        };
        // The extra statement keeps `unused_braces` off a body of one expression.
        body.brace.surround(&mut block, |block| {
            block.extend(quote!(let () = (); #tokens))
        });
    }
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

/// Gives the expression for `attempt` from here on, and the statements that define `__verdict`.
fn verdict(task: &Task, attempt: TokenStream, span: Span) -> (TokenStream, TokenStream) {
    let runtime = &task.options.runtime;
    let private = runtime.private();
    // Probing is among the slowest parts to compile.
    if types::is_unit(&task.output) {
        return (
            attempt,
            quote!(let __verdict = #private::verdict::NeverFails;),
        );
    }
    if bounds::inferred(&task.output).is_none() {
        let verdict = runtime.verdict(&runtime.probe(&task.output));
        return (attempt, quote!(let __verdict = #verdict;));
    }
    // What an `impl Trait` stands for is known only once the body has been checked.
    let returned = if task.is_async() {
        quote!(<F as ::core::future::IntoFuture>::Output)
    } else {
        quote!(F)
    };
    let bound = task
        .is_async()
        .then(|| quote!(: ::core::future::IntoFuture));
    let verdict = runtime.verdict(&quote!(__probe(&__attempt)));
    let statements = quote! {
        fn __probe<F #bound>(_: &impl ::core::ops::FnOnce() -> F) -> #private::Probe<#returned> {
            #private::Probe::new()
        }
        let __attempt = #attempt;
        let __verdict = #verdict;
    };
    (quote_spanned!(span=> __attempt), statements)
}

/// Refuses a function's own `retry` unless it returns a `Result`, which an alias can hide from us.
fn assert_fallible(task: &Task) -> Option<TokenStream> {
    let (options, output) = (&task.options, &task.output);
    if options.retry.is_none() || options.inherited || bounds::inferred(output).is_some() {
        return None;
    }
    Some(quote_spanned! {generated_at(output.span())=>
        {
            #[diagnostic::on_unimplemented(
                message = "only a returned `Err` is retried, and `{Self}` is not a `Result`",
                label = "return a `Result`, or remove `retry`"
            )]
            trait __Retried {
                fn check() {}
            }
            #[diagnostic::do_not_recommend]
            impl<T, E> __Retried for ::core::result::Result<T, E> {}
            <#output as __Retried>::check();
        }
    })
}
