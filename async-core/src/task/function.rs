//! What all the calls of one function share.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::error::TaskError;
use super::retry::RetryPolicy;

#[derive(Debug)]
pub(crate) struct Function {
    /// Gives the path of an item declared inside the function, since a macro cannot see `Self`.
    here: fn() -> &'static str,
    /// In place of the name that the path gives.
    pub(crate) given_name: Option<&'static str>,
    name: OnceLock<Arc<str>>,
    /// How few of its calls need be timed. It is kept here, where a caller finds it in one step.
    pub(crate) thinning: AtomicU32,
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<RetryPolicy>,
}

impl Function {
    pub(crate) const fn new(here: fn() -> &'static str) -> Self {
        Self {
            here,
            given_name: None,
            name: OnceLock::new(),
            thinning: AtomicU32::new(0),
            timeout: None,
            retry: None,
        }
    }

    /// `function` or `Type::method`.
    pub(crate) fn name(&self) -> &Arc<str> {
        let derive = || short_name(self.path()).into();
        (self.name).get_or_init(|| self.given_name.map_or_else(derive, Arc::from))
    }

    pub(crate) fn path(&self) -> &'static str {
        let here = (self.here)();
        here.rsplit_once("::")
            .map_or(here, |(function, _)| function)
    }
}

/// What an app's configuration, or a closure's caller, sets in place of the function's own.
#[derive(Debug, Default)]
pub(crate) struct Overrides {
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry: Option<RetryPolicy>,
    /// What each call resolves to, if it cannot run.
    pub(crate) refusal: Option<TaskError>,
}

/// Shortens a function's path, as `type_name` gives it, to `function` or `Type::method`.
pub(crate) fn short_name(path: &str) -> String {
    let Some((owner, function)) = path.rsplit_once("::") else {
        return path.to_owned();
    };
    // The owner is `a::Type<T>`, `<a::Type as a::Trait>`, `a::<impl a::Trait for a::Type>` or a module.
    let owner = match (owner.strip_prefix('<'), owner.split_once("<impl ")) {
        (_, Some((_, header))) => header
            .split_once(" for ")
            .map_or(header, |(_, owner)| owner),
        (Some(qualified), _) => qualified.split(" as ").next().unwrap_or(qualified),
        _ => owner,
    };
    let owner = owner.split(['<', '>']).next().unwrap_or(owner);
    let owner = owner.rsplit("::").next().unwrap_or(owner);
    if owner.starts_with(char::is_uppercase) {
        format!("{owner}::{function}")
    } else {
        function.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn names_keep_the_type_and_drop_the_modules() {
        for (path, name) in [
            ("shop::mail::send", "send"),
            ("shop::main::{{closure}}::send", "send"),
            ("shop::Mailer::send", "Mailer::send"),
            ("shop::Mailer<shop::Smtp>::send", "Mailer::send"),
            ("<shop::Mailer as shop::Notify>::send", "Mailer::send"),
            (
                "<shop::Mailer<_> as shop::Notify<u8>>::send",
                "Mailer::send",
            ),
            ("shop::mail::<impl shop::Mailer>::send", "Mailer::send"),
            (
                "shop::mail::<impl shop::Notify for shop::Mailer<T>>::send",
                "Mailer::send",
            ),
        ] {
            assert_eq!(short_name(path), name, "{path}");
        }
    }
}
