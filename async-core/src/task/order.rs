//! The value of a call's `ordered_by`, kept in its cell and compared with its type erased.

use std::any::Any;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

/// Keys are equal if they have one type, and are equal as that.
pub trait OrderKey: Any + Send + Sync {
    /// Worked out once.
    fn hash_code(&self) -> u64;

    /// Whether the two calls take turns.
    fn equals(&self, other: &dyn OrderKey) -> bool;
}

/// A call's key, or `()` if it has none.
pub trait MaybeOrdered: Send + Sync + 'static {
    /// The key.
    fn key(&self) -> Option<&dyn OrderKey> {
        None
    }
}

impl MaybeOrdered for () {}

/// The value of `ordered_by`.
#[derive(Debug)]
pub struct Ordered<T> {
    hash: u64,
    value: T,
}

impl<T: Hash + Eq + Send + Sync + 'static> Ordered<T> {
    /// The key of one call.
    #[inline]
    pub fn new(value: T) -> Self {
        // Keys may come from outside, so they must not be able to choose their hash.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let hash = HASHER.hash_one(&value);
        Self { hash, value }
    }
}

impl<T: Eq + Send + Sync + 'static> MaybeOrdered for Ordered<T> {
    fn key(&self) -> Option<&dyn OrderKey> {
        Some(self)
    }
}

impl<T: Eq + Send + Sync + 'static> OrderKey for Ordered<T> {
    fn hash_code(&self) -> u64 {
        self.hash
    }

    fn equals(&self, other: &dyn OrderKey) -> bool {
        let other = (other as &dyn Any).downcast_ref::<Self>();
        // This runs under the gate's lock, which a panic must not leave half way.
        other.is_some_and(|other| {
            self.hash == other.hash
                && crate::unwind::catch(|| self.value == other.value).unwrap_or(true)
        })
    }
}
