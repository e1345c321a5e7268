//! What `#[scheduled]` records about a function.
//!
//! Options stay text, since any of them may hold a placeholder. The attribute has checked what it
//! could with the parsers that read them here.

use super::body::Body;
use super::parameter::Binder;
use crate::config::Place;

/// An annotated function.
#[derive(Debug)]
pub struct Declared {
    /// `function` or `Type::method`.
    pub function: &'static str,
    /// Gives the function's full path, which tells whether it is an `#[async_task]` too.
    pub path: fn() -> &'static str,
    /// The file and line of its name.
    pub place: (&'static str, u32),
    /// The options of each of its attributes.
    pub attributes: &'static [&'static [(Key, &'static str)]],
    /// Finds the function's parameters. `None` if one is missing.
    pub bind: fn(&mut Binder<'_>) -> Option<Body>,
}

inventory::collect!(Declared);

macro_rules! keys {
    ($($key:ident = $name:literal),+ $(,)?) => {
        /// An option of `#[scheduled]`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Key {
            $(#[doc = $name] $key),+
        }

        impl Key {
            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$key => $name),+ }
            }
        }
    };
}

keys! {
    Cron = "cron",
    Zone = "zone",
    FixedRate = "fixed_rate",
    FixedDelay = "fixed_delay",
    InitialDelay = "initial_delay",
    Jitter = "jitter",
    Misfire = "misfire",
    Name = "name",
    Overlap = "overlap",
    Executor = "executor",
    Timeout = "timeout",
    Attempts = "attempts",
    Backoff = "backoff",
    Cluster = "cluster",
}

/// Options as written.
pub(super) type Written = &'static [(Key, &'static str)];

pub(super) fn option(written: Written, key: Key) -> Option<&'static str> {
    (written.iter()).find_map(|&(found, text)| (found == key).then_some(text))
}

impl Declared {
    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>()
    }

    /// An option of the whole job, which any of the attributes may give.
    pub(super) fn shared(&self, key: Key) -> Option<&'static str> {
        self.attributes
            .iter()
            .find_map(|written| option(written, key))
    }

    pub(super) fn place(&self) -> Place {
        Place::function(self.function, self.place.0, self.place.1)
    }
}
