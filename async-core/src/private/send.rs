//! Where generated code meets its `Send` bounds.
//!
//! The compiler quotes the line of a bound that fails, so the comment on each is the user's advice.
//! A trait of ours with its own message would lose the compiler's account of which field is at
//! fault, and of which value is held across which `.await`.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::TaskHandle;
use crate::executor::call;
use crate::registry::TaskFn;
use crate::task::verdict::Verdict;
use crate::task::{Args, Async, Blocking, LARGEST_INLINE, MaybeOrdered, Once, Repeated, Retry};

macro_rules! submit {
    ($name:ident, $closure:ident $(($when:ident))?, $Fn:ident, $kind:ident -> $output:ident $(, $future:ident)?) => {
        /// Submits the body of an annotated function.
        #[inline]
        pub fn $name<R, V, F $(, $future)?>(task: &'static TaskFn, _: V, args: Args, body: F, key: impl MaybeOrdered $(, $when: impl Fn(&R) -> Retry + Send + 'static)?) -> TaskHandle<R>
        where
            R: Send + 'static, // a result crosses threads: write `Box<dyn Error + Send + Sync>`, or `Arc`
            V: Verdict<R>,
            F: $Fn() -> $output + 'static,
            F: Send, // a task runs on another thread: write `Arc` for `Rc`, and `Mutex` for `RefCell`
            $($future: Future<Output = R> + 'static,
            $future: Send, // write `Arc` for `Rc`, or keep the value in a `{ block }` that ends before the `.await`
            )?
        {
            if const { size_of::<F>() > LARGEST_INLINE } {
                call::<_, R, V, _>(task, args, $kind($closure(Box::new(body) $(, $when)?)), key)
            } else {
                call::<_, R, V, _>(task, args, $kind($closure(body $(, $when)?)), key)
            }
        }
    };
}

submit!(call_blocking, Once, FnOnce, Blocking -> R);
submit!(call_async, Once, FnOnce, Async -> Fut, Fut);
submit!(retry_blocking, Repeated(when), FnMut, Blocking -> R);
submit!(retry_async, Repeated(when), FnMut, Async -> Fut, Fut);

/// Checks one run of an `async fn` job.
#[inline]
pub fn sendable<Fut>(run: Fut) -> impl Future<Output = Fut::Output> + Send
where
    Fut: Future,
    Fut: Send, // write `Arc` for `Rc`, or keep the value in a `{ block }` that ends before the `.await`
{
    run
}

/// An argument of an `async fn`, or a job's result, which would fail several bounds.
///
/// Without `Send`, method lookup falls through to `NotSend`. That reports it once, and
/// leaves its type unknown, so that no second message follows.
#[derive(Debug)]
pub struct Crossing<T>(pub T);

impl<T: Send> Crossing<T> {
    /// The argument itself.
    #[inline(always)]
    pub fn sent(self) -> T {
        self.0
    }

    /// The result itself.
    #[inline(always)]
    pub fn returned(self) -> T {
        self.0
    }
}

impl<T> Deref for Crossing<T> {
    type Target = NotSend<T>;

    fn deref(&self) -> &NotSend<T> {
        &NotSend(PhantomData)
    }
}

/// Stands for a value that is not `Send`.
#[derive(Debug)]
pub struct NotSend<T>(PhantomData<T>);

impl<T> NotSend<T> {
    /// Never compiles where it is chosen.
    pub fn sent<Unknown>(&self) -> Unknown
    where
        T: Send, // a task runs on another thread: write `Arc` for `Rc`, and `Mutex` for `RefCell`
    {
        unreachable!("an argument that is `Send` has a method of its own")
    }

    /// Never compiles where it is chosen.
    pub fn returned<Unknown>(&self) -> Unknown
    where
        T: Send, // a result crosses threads: write `Box<dyn Error + Send + Sync>`, or `Arc`
    {
        unreachable!("a result that is `Send` has a method of its own")
    }
}
