//! What the value of an `ordered_by` must be.

use std::hash::Hash;

use crate::task::{MaybeOrdered, Ordered};

#[diagnostic::on_unimplemented(
    message = "calls cannot be ordered by a `{Self}`",
    label = "not `Hash + Eq + Clone + Send + Sync`",
    note = "order by an id, or add `#[derive(Clone, PartialEq, Eq, Hash)]` to the type"
)]
pub trait Key {
    type Ordered: MaybeOrdered;

    fn into_ordered(self) -> Self::Ordered;
}

#[diagnostic::do_not_recommend]
impl<K: Hash + Eq + Send + Sync + 'static> Key for K {
    type Ordered = Ordered<K>;

    #[inline]
    fn into_ordered(self) -> Ordered<K> {
        Ordered::new(self)
    }
}

/// The key of one call.
#[inline]
pub fn ordered<K: Key>(key: K) -> impl MaybeOrdered + use<K> {
    key.into_ordered()
}
