//! `call_in`, in a test app.

use async_core::{Inject, Submit, TaskErrorKind, async_task, publish};
use sqlx::{Connection, SqliteConnection};

use crate::events::{Paid, sorted_log, start};
use crate::{Log, log};

#[async_task(durable)]
fn receipt(order: u64, #[inject] log: Inject<Log>) {
    log.add(order);
}

#[async_task]
fn not_durable(#[inject] log: Inject<Log>) {
    log.add("ran");
}

async fn connect() -> SqliteConnection {
    SqliteConnection::connect("sqlite::memory:").await.unwrap()
}

#[tokio::test]
async fn calls_and_events_run_once_the_test_waits() {
    let ((app, _), mut connection) = (start(), connect().await);
    let mut tx = connection.begin().await.unwrap();
    Submit::now()
        .key("k")
        .call_in(&mut tx, || receipt(1))
        .await
        .unwrap();
    let again = Submit::now().key("k").call_in(&mut tx, || receipt(2)).await;
    assert_eq!(again.unwrap_err().kind(), TaskErrorKind::Duplicate);
    Submit::now()
        .call_in(&mut *tx, || publish(Paid(3.0)))
        .await
        .unwrap();
    Submit::now()
        .call_in(&mut tx, || publish("nobody listens"))
        .await
        .unwrap();
    tx.commit().await.unwrap();
    app.idle().await;
    assert_eq!(sorted_log(&app), ["1", "book 3", "count 3", "ship 3"]);
}

#[tokio::test]
async fn what_cannot_be_written_is_an_error_and_no_report() {
    let ((app, reports), mut connection) = (start(), connect().await);
    let earlier = receipt(1);
    for (result, cause) in [
        (
            Submit::now().call_in(&mut connection, not_durable).await,
            "it is not durable",
        ),
        (
            Submit::now().call_in(&mut connection, || earlier).await,
            "submitted already",
        ),
        (
            Submit::now()
                .key("\0")
                .call_in(&mut connection, || receipt(2))
                .await,
            "NUL",
        ),
    ] {
        let text = result.unwrap_err().to_string();
        assert!(text.contains(cause), "{text}");
    }
    app.idle().await;
    assert_eq!((log(&app), reports.all()), (vec!["1".to_owned()], vec![]));
}

#[tokio::test]
async fn only_a_transaction_that_commits_leaves_its_calls() {
    let ((app, _), mut connection) = (start(), connect().await);
    for (order, commits) in [(1, None), (2, Some(true)), (3, Some(false))] {
        let (mut tx, before) = (connection.begin().await.unwrap(), log(&app));
        for _ in 0..2 {
            Submit::now()
                .call_in(&mut tx, || receipt(order))
                .await
                .unwrap();
        }
        app.idle().await;
        assert_eq!(log(&app), before);
        match commits {
            Some(true) => tx.commit().await.unwrap(),
            Some(false) => tx.rollback().await.unwrap(),
            None => drop(tx),
        }
        app.idle().await;
    }
    Submit::now()
        .call_in(&mut connection, || receipt(4))
        .await
        .unwrap();
    app.idle().await;
    assert_eq!(log(&app), ["2", "2", "4"]);
}
