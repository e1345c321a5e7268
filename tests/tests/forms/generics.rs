//! Generic functions need no `Send + 'static` of their own.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use async_core::async_task;
use futures_util::future::BoxFuture;
use tests::PATIENCE;
use tokio::task::yield_now;

use crate::{start, start_reporting};

#[test]
fn type_parameters_are_bounded() {
    #[async_task]
    async fn collect<I: IntoIterator>(items: I) -> Vec<I::Item> {
        items.into_iter().collect()
    }
    #[async_task]
    fn show<T: Display + ?Sized, const N: usize>(value: Arc<T>) -> String {
        value.to_string().repeat(N)
    }
    #[async_task]
    fn parse<T>(text: String) -> Result<T, T::Err>
    where
        T: FromStr,
    {
        text.parse()
    }

    let _app = start();
    assert_eq!(collect(1..3).wait().unwrap(), [1, 2]);
    assert_eq!(show::<str, 2>("a".into()).wait().unwrap(), "aa");
    assert_eq!(parse::<u8>("7".into()).wait().unwrap(), Ok(7));
}

#[test]
fn impl_trait_is_bounded() {
    #[async_task]
    fn apply(
        text: impl Into<String>,
        shared: Arc<impl Display>,
        edit: impl Fn(&str) -> usize,
    ) -> impl Display {
        format!("{shared}{}", edit(&text.into()))
    }
    #[async_task]
    async fn evens(
        below: u8,
        step: &'static impl Fn() -> usize,
    ) -> impl Iterator<Item = impl Debug> {
        (0..below).step_by(step())
    }

    #[async_task]
    async fn first(mut items: Box<dyn Iterator<Item = impl Debug> + Send>) -> String {
        format!("{:?}", items.next())
    }

    let _app = start();
    assert_eq!(first(Box::new(1..3)).wait().unwrap(), "Some(1)");
    assert_eq!(
        apply("abc", Arc::new('n'), str::len)
            .wait()
            .unwrap()
            .to_string(),
        "n3"
    );
    let evens = Vec::from_iter(evens(5, &|| 2).wait().unwrap());
    assert_eq!(format!("{evens:?}"), "[0, 2, 4]");
}

#[test]
fn an_opaque_error_is_reported() {
    #[async_task(retry(attempts = 2, backoff = 0))]
    async fn fail() -> Result<impl Debug, impl Display> {
        Err::<u8, _>("no luck")
    }

    let (_app, reports) = start_reporting();
    fail();
    assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), "fail |  | no luck");
}

#[test]
fn a_type_with_a_lifetime_may_be_held_across_an_await() {
    type Handler<T> = dyn Fn(T) -> T + Send + Sync;
    type Hidden<R> = BoxFuture<'static, R>;

    #[async_task]
    async fn run<R>(first: BoxFuture<'static, R>, second: Hidden<R>) -> [R; 2] {
        [first.await, second.await]
    }
    #[async_task]
    async fn apply<T: Clone>(
        boxed: Box<dyn Fn(T) -> T + Send>,
        shared: Arc<Handler<T>>,
        one: &'static T,
        many: Cow<'static, [T]>,
    ) -> (T, Cow<'static, [T]>) {
        yield_now().await;
        (shared(boxed(one.clone())), many)
    }

    let _app = start();
    let both = run(Box::pin(async { 1 }), Box::pin(async { 2 }));
    assert_eq!(both.wait().unwrap(), [1, 2]);
    let applied = apply(Box::new(|n| n + 1), Arc::new(|n| n * 2), &3, vec![9].into());
    assert_eq!(applied.wait().unwrap(), (8, vec![9].into()));
}

#[test]
fn only_what_is_shared_must_be_sync() {
    #[async_task]
    async fn count<T, U>(shared: Arc<Vec<(T, u8)>>, locked: Arc<Mutex<Vec<U>>>) -> usize {
        yield_now().await;
        shared.len() + locked.lock().unwrap().len()
    }

    let _app = start();
    let not_sync = Arc::new(Mutex::new(vec![Cell::new(1)]));
    assert_eq!(count(Arc::new(vec![('a', 0)]), not_sync).wait().unwrap(), 2);
}

#[test]
fn a_closure_may_return_a_trait_object() {
    #[async_task]
    fn show(get: impl Fn() -> &'static dyn Display) -> String {
        get().to_string()
    }

    let _app = start();
    assert_eq!(show(|| &7).wait().unwrap(), "7");
}
