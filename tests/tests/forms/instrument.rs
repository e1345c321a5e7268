//! `#[instrument]` describes the body, on either side of `#[async_task]`.

use std::sync::Arc;

use async_core::async_task;
use axum::extract::Path;
use tracing_attributes::instrument;

struct Shop(u8);

#[async_task]
impl Shop {
    #[async_task(executor = "mail")]
    #[instrument(skip(self), fields(shop = self.0), ret)]
    pub(crate) fn below_its_own(&self) -> String {
        crate::executor()
    }
}

#[async_task]
#[instrument(skip(secret), err)]
async fn below(Path(order): Path<u8>, secret: u8) -> Result<(), u8> {
    Err(order + secret)
}

#[instrument(err)]
#[async_task]
fn above(order: u8) -> Result<(), u8> {
    Err(order)
}

#[test]
fn the_span_has_the_bodys_arguments_and_result() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = tracing_subscriber::fmt().with_ansi(false).without_time();
    log.with_target(false)
        .with_writer(file.reopen().unwrap())
        .init();
    let _app = crate::start();

    assert_eq!(below(Path(1), 2).wait().unwrap(), Err(3));
    assert_eq!(above(4).wait().unwrap(), Err(4));
    assert_eq!(Arc::new(Shop(5)).below_its_own().wait().unwrap(), "mail");

    let log = std::fs::read_to_string(file).unwrap();
    for line in [
        "below{order=1}: error=3",
        "above{order=4}: error=4",
        r#"below_its_own{shop=5}: return="mail""#,
    ] {
        assert!(log.contains(line), "{line} is not in:\n{log}");
    }
}
