//! The value of a call's `ordered_by`, kept in its cell and compared with its type erased.

use std::any::Any;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::SeqCst;

/// Whether a call's turn ends before another call lines up behind it. Each side sets its mark and
/// learns of the other's in one step, so a call with nobody behind it ends without the lock on the lines.
#[derive(Debug, Default)]
pub struct Turn(AtomicU8);

impl Turn {
    const FOLLOWED: u8 = 1;
    const ENDED: u8 = 2;

    /// Gives `false` if the turn has ended alone, and so will be passed to nobody.
    pub(crate) fn follow(&self) -> bool {
        self.0.load(SeqCst) & Self::FOLLOWED != 0
            || self.0.fetch_or(Self::FOLLOWED, SeqCst) != Self::ENDED
    }

    /// Gives whether the turn must be passed on.
    pub(crate) fn end(&self) -> bool {
        self.0.fetch_or(Self::ENDED, SeqCst) & Self::FOLLOWED != 0
    }

    pub(crate) fn has_ended_alone(&self) -> bool {
        self.0.load(SeqCst) == Self::ENDED
    }
}

/// Keys are equal if they have one type, and are equal as that.
pub trait OrderKey: Any + Send + Sync {
    /// Worked out once.
    fn hash_code(&self) -> u64;

    /// Of the call that has this key.
    fn turn(&self) -> &Turn;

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
    turn: Turn,
    value: T,
}

impl<T: Hash + Eq + Send + Sync + 'static> Ordered<T> {
    /// The key of one call.
    #[inline]
    pub fn new(value: T) -> Self {
        // Keys may come from outside, so they must not be able to choose their hash.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let hash = HASHER.hash_one(&value);
        Self {
            hash,
            turn: Turn::default(),
            value,
        }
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

    fn turn(&self) -> &Turn {
        &self.turn
    }

    fn equals(&self, other: &dyn OrderKey) -> bool {
        let other = (other as &dyn Any).downcast_ref::<Self>();
        // This runs under the gate's lock, which a panic must not leave half way.
        other
            .is_some_and(|other| crate::unwind::catch(|| self.value == other.value).unwrap_or(true))
    }
}
