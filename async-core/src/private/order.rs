//! What the value of an `ordered_by` must be.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Deref;

use crate::task::Ordered;

/// As for [`Crossing`](super::Crossing), a value that is unfit falls through, and is reported once.
#[derive(Debug)]
pub struct Keyed<K>(pub K);

impl<K: Hash + Eq + Send + Sync + 'static> Keyed<K> {
    /// The key of one call.
    #[inline]
    pub fn ordered(self) -> Ordered<K> {
        Ordered::new(self.0)
    }
}

impl<K> Deref for Keyed<K> {
    type Target = Unfit<K>;

    fn deref(&self) -> &Unfit<K> {
        &Unfit(PhantomData)
    }
}

/// Stands for a value that cannot be a key.
#[derive(Debug)]
pub struct Unfit<K>(PhantomData<K>);

impl<K> Unfit<K> {
    /// Never compiles.
    pub fn ordered<Unknown>(&self) -> Unknown
    where
        K: Key,
    {
        unreachable!("a key has a method of its own")
    }
}

#[diagnostic::on_unimplemented(
    message = "calls cannot be ordered by a `{Self}`",
    label = "not `Hash + Eq + Clone + Send + Sync`",
    note = "order by an id, or add `#[derive(Clone, PartialEq, Eq, Hash)]` to the type"
)]
pub trait Key {}
