//! A call that fails for good stays until its user retries or deletes it.

use async_core::{Inject, Outcome, Submit, TaskState, async_task};

use crate::{Log, SECOND, log, start};

#[async_task(durable, retry(attempts = 2, backoff = "0s"), args(order))]
fn charge(order: u64, card: String, #[inject] log: Inject<Log>) -> Result<(), String> {
    let is_mended = log.0.lock().unwrap().contains(&"mended".to_owned());
    is_mended
        .then(|| log.add(&card))
        .ok_or(format!("declined\0{}", async_core::attempt()))
}

#[async_task(durable, retry(attempts = 1))]
fn shout() -> Result<(), String> {
    Err(format!("head{}tail", "é".repeat(100_000)))
}

#[tokio::test]
async fn a_dead_letter_keeps_its_arguments_and_errors_until_it_is_retried() {
    let (app, _) = start("");
    assert!(
        Submit::now()
            .key("k")
            .call(|| charge(7, "4111".into()))
            .await
            .is_err()
    );
    let [letter] = &app.tasks().dead().await.unwrap()[..] else {
        panic!()
    };
    assert_eq!(
        (&*letter.function, letter.key.as_deref(), letter.attempts),
        ("charge", Some("k"), 2)
    );
    assert_eq!(
        (&*letter.arguments, &*letter.args),
        (r#"{"order":7,"card":"4111"}"#, "order = 7")
    );
    assert_eq!(letter.errors, ["declined\x001", "declined\x002"]);
    assert!(!format!("{letter:?}").contains("4111"));

    app.get::<Log>().add("mended");
    Submit::after(SECOND)
        .key("k")
        .call(|| charge(8, "other".into()));
    assert!(
        !app.task("k").retry().await.unwrap(),
        "an unfinished call has the key"
    );
    assert!(app.task("k").cancel().await.unwrap());
    assert!(app.task("k").retry().await.unwrap());
    app.idle().await;
    assert_eq!(log(&app), ["mended", "4111"]);
    assert_eq!(
        app.task("k").status().await.unwrap().unwrap().state,
        TaskState::Ended(Outcome::Succeeded)
    );
    assert!(!letter.retry().await.unwrap() && !app.task("k").delete().await.unwrap());
}

#[tokio::test]
async fn dead_letters_are_paged_retried_and_deleted_by_the_thousand() {
    let (app, _) =
        start("[tasks.charge]\nretry = { attempts = 1 }\n[executors.default]\ncore_size = 1");
    (0..2100).for_each(|order| _ = charge(order, format!("{order:04}")));
    _ = shout();
    app.idle().await;
    let (mut ids, dead) = (vec![i64::MAX], app.tasks().dead());
    while let page @ [_, ..] = &dead
        .clone()
        .limit(700)
        .before(ids[ids.len() - 1])
        .await
        .unwrap()[..]
    {
        ids.extend(page.iter().map(|it| it.id));
    }
    assert!(ids.len() == 2102 && ids.is_sorted_by(|a, b| a > b));

    let error = &dead.clone().function("shout").await.unwrap()[0].errors[0];
    assert!(error.len() < 5000 && error.starts_with("head") && error.ends_with("tail"));
    app.get::<Log>().add("mended");
    assert_eq!(
        dead.clone().function("charge").retry_all().await.unwrap(),
        2100
    );
    app.idle().await;
    assert!(log(&app).len() == 2101 && log(&app)[1..].is_sorted());
    assert_eq!(dead.clone().delete_all().await.unwrap(), 1);
    assert!(dead.await.unwrap().is_empty());
}
