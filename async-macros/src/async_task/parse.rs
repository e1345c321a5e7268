//! Reads the attribute's options and the function under it.

use std::time::Duration;

use async_calendar::job::{self, Key};
use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, LitStr, Meta, Result, ReturnType, Token, Type, parse_quote};

use super::inputs::Input;
use crate::errors::Errors;
use crate::function::{Function, is_attribute};
use crate::options::{self, Entry, Spec, is_led_by};
use crate::run_options::{self, EXECUTOR, RETRY, Retry, TIMEOUT};
use crate::runtime::{CRATE, Runtime};
use crate::{registration, text, types, value};

const OPTIONS: &[Spec] = &[
    EXECUTOR,
    TIMEOUT,
    RETRY,
    Spec::new("ordered_by", "ordered_by = account"),
    Spec::new("args", "args(user, order)"),
    Spec::new("durable", "durable"),
    Spec::new("name", r#"name = "send_receipt""#),
    Spec::new("aliases", r#"aliases("old_name")"#),
    Spec::new("skip", "skip"),
    CRATE,
];

/// Leads the options that an `impl` block hands to a method.
const INHERITED: &str = "__inherited";
/// Leads the options of an attribute that has moved itself behind `#[instrument]`.
const MOVED: &str = "__moved";
/// Leads the options that a `#[listener]` hands on.
const LISTENS: &str = "__listens";

#[derive(Default)]
pub(crate) struct Options {
    pub(super) executor: Option<String>,
    pub(super) timeout: Option<Duration>,
    pub(super) retry: Option<Retry>,
    pub(super) ordered_by: Option<Expr>,
    pub(super) args: Vec<Ident>,
    /// The word `durable`.
    pub(crate) durable: Option<TokenTree>,
    pub(super) name: Option<String>,
    pub(super) aliases: Vec<String>,
    /// Whether the function's `impl` block has registered it.
    pub(super) is_registered: bool,
    pub(crate) skip: Option<TokenTree>,
    pub(crate) runtime: Runtime,
    /// Whether they were written on the `impl` block, and so for several methods at once.
    pub(super) inherited: bool,
    pub(super) is_listener: bool,
    is_moved: bool,
    written: TokenStream,
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream, errors: &mut Errors) -> Self {
        let is_registered = registration::is_consumed(&tokens);
        let tokens =
            TokenStream::from_iter(tokens.into_iter().skip(2 * usize::from(is_registered)));
        let (inherited, is_moved) = (is_led_by(&tokens, INHERITED), is_led_by(&tokens, MOVED));
        let is_listener = is_led_by(&tokens, LISTENS);
        let is_copy = inherited || is_moved || is_listener;
        let mut this = Self {
            inherited,
            is_listener,
            is_moved,
            is_registered,
            written: tokens.into_iter().skip(is_copy.into()).collect(),
            ..Self::default()
        };
        // The original has already reported the mistakes in a copy.
        let errors = if is_copy {
            &mut Errors::default()
        } else {
            errors
        };
        let mut entries = options::parse(this.written.clone(), OPTIONS, errors);
        entries.retain(|entry| {
            let read = this.read(entry, errors);
            errors.check(read).is_some()
        });
        let is_moot = |entry: &&Entry| !matches!(entry.spec.name, "skip" | "crate");
        if this.skip.is_some()
            && let Some(moot) = entries.iter().find(is_moot)
        {
            let name = moot.spec.name;
            errors.at(
                moot,
                format!("`skip` leaves the method as it is, so `{name}` has no effect; remove one"),
            );
        }
        for entry in entries
            .iter()
            .filter(|it| matches!(it.spec.name, "name" | "aliases"))
        {
            if this.durable.is_none() {
                let name = entry.spec.name;
                errors.at(entry, format!("`{name}` says what a durable call is stored as; add `durable`, or remove it"));
            }
        }
        this
    }

    fn read(&mut self, entry: &Entry, errors: &mut Errors) -> Result<()> {
        let key = entry.key.clone();
        match entry.spec.name {
            "executor" => self.executor = Some(text::name(entry)?),
            "timeout" => {
                let (mut options, text) = (
                    job::Options::default(),
                    run_options::constant(Key::Timeout, entry)?,
                );
                options
                    .set(Key::Timeout, &text)
                    .map_err(|error| Error::new_spanned(entry, error))?;
                self.timeout = options.timeout;
            }
            "retry" => self.retry = Some(Retry::parse(entry, run_options::constant, errors)?),
            "ordered_by" => self.ordered_by = Some(entry.value()?),
            "args" => self.args = argument_names(entry, errors)?,
            "durable" => self.durable = entry.flag()?.then_some(key),
            "name" => self.name = Some(stored_name(&value::string(entry)?)?),
            "aliases" => {
                let parser = Punctuated::<LitStr, Token![,]>::parse_terminated;
                let written = parser
                    .parse2(entry.list()?)
                    .map_err(|_| entry.malformed())?;
                self.aliases = written.iter().map(stored_name).collect::<Result<_>>()?;
            }
            "skip" => self.skip = entry.flag()?.then_some(key),
            _ => self.runtime = Runtime::parse(entry)?,
        }
        Ok(())
    }

    /// The attribute that gives these options of an `impl` block to one of its methods.
    pub(super) fn hand_down(&self) -> Attribute {
        self.copy(INHERITED)
    }

    /// The attribute that makes a task of a listener with these options.
    pub(crate) fn of_listener(&self) -> Attribute {
        self.copy(LISTENS)
    }

    /// `#[instrument]` means the body's arguments and result, not the handle, so it must go first.
    /// Gives whether this attribute has been put behind one.
    pub(super) fn move_behind_instrument(&self, attrs: &mut Vec<Attribute>) -> bool {
        let last = attrs.iter().rposition(|it| is_attribute(it, "instrument"));
        // One that is still there for a copy is not imported, which the compiler reports.
        let last = last.filter(|_| !self.inherited && !self.is_moved);
        last.inspect(|last| attrs.insert(last + 1, self.copy(MOVED)))
            .is_some()
    }

    fn copy(&self, marker: &str) -> Attribute {
        let (runtime, written) = (&self.runtime, &self.written);
        let marker = quote::format_ident!("{marker}");
        let registered = self.is_registered.then(registration::consumed);
        parse_quote!(#[#runtime::async_task(#registered #marker, #written)])
    }
}

fn stored_name(written: &LitStr) -> Result<String> {
    let name = written.value();
    if name.trim().is_empty() || name.len() > 512 || name.contains('\0') || name.contains("${") {
        let message = "a stored name has 1 to 512 bytes, no NUL character and no placeholder";
        return Err(Error::new_spanned(written, message));
    }
    Ok(name)
}

fn argument_names(entry: &Entry, errors: &mut Errors) -> Result<Vec<Ident>> {
    let parser = |input: ParseStream| input.parse_terminated(Ident::parse_any, Token![,]);
    let written = parser
        .parse2(entry.list()?)
        .map_err(|_| entry.malformed())?;
    if written.is_empty() {
        return Err(entry.error(entry, "`args` names no argument"));
    }
    let mut names = Vec::new();
    for name in written {
        if names.contains(&name) {
            errors.at(&name, format!("`{name}` is given twice; remove one"));
        } else {
            names.push(name);
        }
    }
    Ok(names)
}

/// Removes the `#[async_task]` attributes still to come, which would wrap the function again.
///
/// The block's copy is always the last. That is how a method's own attribute wins even when it is
/// imported under another name, or sits in a `cfg_attr`.
pub(super) fn remove_rivals(attrs: &mut Vec<Attribute>, is_listener: bool, errors: &mut Errors) {
    const TWICE: &str = "`#[async_task]` is given twice; put all the options in one";
    const LISTENER: &str = "a listener is a task already; put all the options in `#[listener(..)]`, and remove `#[async_task]`";
    for rival in attrs.extract_if(.., |attr| is_attribute(attr, "async_task")) {
        let is_inherited =
            |tokens: &TokenStream| Options::parse(tokens.clone(), &mut Errors::default()).inherited;
        if !matches!(&rival.meta, Meta::List(list) if is_inherited(&list.tokens)) {
            errors.at(rival, if is_listener { LISTENER } else { TWICE });
        }
    }
    for rival in attrs.extract_if(.., |attr| is_attribute(attr, "listener")) {
        errors.at(rival, LISTENER);
    }
}

/// A function that is to become a task.
pub(super) struct Task {
    pub(super) options: Options,
    pub(super) function: Function,
    pub(super) inputs: Vec<Input>,
    /// What the handle resolves to.
    pub(super) output: Type,
}

impl Task {
    pub(super) fn new(options: Options, function: Function) -> Self {
        let inputs = function
            .sig
            .inputs
            .iter()
            .enumerate()
            .map(Input::new)
            .collect();
        let output = match &function.sig.output {
            ReturnType::Default => parse_quote!(()),
            // `!` cannot be a type argument.
            ReturnType::Type(_, ty) if matches!(types::peel(ty), Type::Never(_)) => {
                parse_quote!(::core::convert::Infallible)
            }
            ReturnType::Type(_, ty) => (**ty).clone(),
        };
        Self {
            options,
            function,
            inputs,
            output,
        }
    }

    /// The input that `args(name)` means.
    pub(super) fn input(&self, name: &Ident) -> Option<&Input> {
        self.inputs.iter().find(|input| input.is_called(name))
    }

    pub(super) fn is_async(&self) -> bool {
        self.function.sig.asyncness.is_some()
    }
}
