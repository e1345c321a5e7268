//! An argument or a result comes back as it went in, or is refused.

use std::collections::BTreeMap;

use async_core::{FailureKind, Submit, TaskErrorKind, async_task};
use serde::{Deserialize, Serialize};

use crate::start;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Awkward {
    text: String,
    wide: (u128, i128, u64),
    float: Option<f64>,
    nested: Option<Option<u8>>,
    by_pair: BTreeMap<(u8, u8), u8>,
    deep: serde_json::Value,
}

#[async_task(durable)]
fn echo(value: Awkward) -> Awkward {
    value
}

#[async_task(durable)]
fn divide(a: f64, b: f64) -> f64 {
    a / b
}

#[test]
fn awkward_values_come_back_whole() {
    let (_app, _) = start("");
    let mut random = fastrand::Rng::with_seed(7);
    let floats =
        std::iter::repeat_with(|| f64::from_bits(random.u64(..))).filter(|it| it.is_finite());
    for float in floats
        .take(200)
        .chain([f64::MAX, f64::MIN_POSITIVE, 5e-324])
    {
        let value = Awkward {
            text: "a\0b \"q\" \\ \u{2028} 🦀 '; DROP TABLE x; --".into(),
            wide: (u128::MAX, i128::MIN, u64::MAX),
            float: Some(float),
            nested: Some(Some(1)),
            ..Awkward::default()
        };
        assert_eq!(echo(value.clone()).wait().unwrap(), value);
    }
}

#[test]
fn what_json_cannot_hold_is_refused_with_the_cause() {
    let (app, reports) = start("");
    let deep = (0..200).fold(serde_json::Value::Null, |inner, _| {
        serde_json::json!([inner])
    });
    let plain = Awkward::default;
    for (value, cause) in [
        (
            Awkward {
                float: Some(f64::NAN),
                ..plain()
            },
            "NaN or an infinity",
        ),
        (
            Awkward {
                float: Some(f64::NEG_INFINITY),
                ..plain()
            },
            "NaN or an infinity",
        ),
        (
            Awkward {
                nested: Some(None),
                ..plain()
            },
            "`Some` of a null",
        ),
        (
            Awkward {
                by_pair: [((1, 2), 3)].into(),
                ..plain()
            },
            "key must be a string",
        ),
        (Awkward { deep, ..plain() }, "recursion limit"),
        (
            Awkward {
                text: "x".repeat(1 << 20),
                ..plain()
            },
            "1 MiB",
        ),
    ] {
        let error = echo(value).stored_blocking().unwrap_err();
        assert_eq!(error.kind(), TaskErrorKind::Rejected);
        let text = error.to_string();
        assert!(
            text.contains("argument `value`") && text.contains(cause),
            "{text}"
        );
    }
    app.idle_blocking();
    assert_eq!(reports.all(), []);
}

#[test]
fn a_refusal_reaches_the_caller_or_else_the_failure_handler() {
    let (app, reports) = start("");
    assert!(divide(f64::NAN, 1.0).wait().is_err());
    let stored = divide(f64::NAN, 2.0).stored();
    assert!(futures_executor::block_on(stored).is_err());
    assert_eq!(reports.all(), []);
    drop(divide(f64::NAN, 3.0));
    drop(divide(f64::NAN, 4.0).stored());
    drop(Submit::now().key("k").call(|| divide(f64::NAN, 5.0)));
    app.idle_blocking();
    assert_eq!(reports.kinds(), [FailureKind::Rejected; 3]);
}

#[test]
fn a_result_that_cannot_be_stored_does_not_run_the_call_again() {
    let (app, _) = start("");
    let error = Submit::now()
        .key("k")
        .call(|| divide(1.0, 0.0))
        .wait()
        .unwrap_err();
    assert!(error.to_string().contains("it succeeded, but"), "{error}");
    let status = app.task("k").status_blocking().unwrap().unwrap();
    assert_eq!(status.attempts, 1);
    assert!(status.last_error.unwrap().contains("NaN or an infinity"));
}

#[test]
fn a_key_that_no_store_holds_is_refused() {
    let (app, _) = start("");
    for key in ["a\0b".to_owned(), "k".repeat(513)] {
        let call = Submit::now().key(key).call(|| divide(1.0, 1.0));
        assert_eq!(
            call.stored_blocking().unwrap_err().kind(),
            TaskErrorKind::Rejected
        );
    }
    assert_eq!(app.task("a\0b").status_blocking().unwrap(), None);
}
