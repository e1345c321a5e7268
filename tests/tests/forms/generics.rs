//! Generic functions need no `Send + 'static` of their own.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::Arc;

use async_core::async_task;
use tests::PATIENCE;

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

    let _app = start();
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
