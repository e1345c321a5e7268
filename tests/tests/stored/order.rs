//! Calls with equal `ordered_by` keys run one at a time, in call order.

use async_core::{Inject, Submit, TaskErrorKind, async_task, attempt};

use crate::{Log, SECOND, log, start};

#[async_task(durable, ordered_by = account)]
async fn post(
    account: String,
    entry: u32,
    failures: u32,
    #[inject] log: Inject<Log>,
) -> Result<(), String> {
    log.add(format!("{account} {entry} begins"));
    tokio::task::yield_now().await;
    log.add(format!("{account} {entry} ends"));
    (attempt() > failures).then_some(()).ok_or("busy".into())
}

#[async_task(durable, ordered_by = account)]
async fn waits_for_own_key(account: String) -> String {
    post(account, 0, 0).await.unwrap_err().to_string()
}

#[test]
fn random_calls_keep_their_order_through_retries_delays_and_cancels() {
    for seed in 0..10 {
        let (app, _) = start("");
        let (mut random, mut expected) =
            (fastrand::Rng::with_seed(seed), [const { Vec::new() }; 4]);
        for entry in 0..60 {
            let (account, failures) = (random.usize(..4), random.u32(..8).saturating_sub(5));
            let call = || post(account.to_string(), entry, failures);
            match random.u8(..8) {
                0 => {
                    Submit::after(SECOND).key("gone").call(call);
                    assert!(app.task("gone").cancel_blocking().unwrap());
                    continue;
                }
                1 => _ = Submit::after(random.u32(..60) * SECOND).call(call),
                _ => _ = call(),
            }
            let attempt = ["begins", "ends"].map(|step| format!("{account} {entry} {step}"));
            expected[account].extend((0..=failures).flat_map(|_| attempt.clone()));
        }
        app.advance_blocking(3600 * SECOND);
        for (account, expected) in expected.iter().enumerate() {
            let ran = log(&app)
                .into_iter()
                .filter(|it| it.starts_with(&account.to_string()));
            assert_eq!(&Vec::from_iter(ran), expected, "seed {seed}");
        }
    }
}

#[test]
fn a_line_goes_on_when_its_first_call_is_cancelled_or_dead() {
    let (app, _) = start("[tasks.post]\nretry = { attempts = 1 }");
    Submit::after(SECOND)
        .key("first")
        .call(|| post("a\0".into(), 1, 0));
    let calls = [post("a\0".into(), 2, 1), post("a\0".into(), 3, 0)];
    post("b".into(), 4, 0).wait().unwrap().unwrap();
    assert_eq!(log(&app).len(), 2);
    assert!(app.task("first").cancel_blocking().unwrap());
    assert_eq!(calls.map(|it| it.wait().is_ok()), [false, true]);
}

#[test]
fn a_wait_for_a_later_call_with_the_same_key_is_an_error() {
    let (app, _) = start("");
    let text = waits_for_own_key("a".into()).wait().unwrap();
    assert!(text.contains("the same `ordered_by` key"), "{text}");
    app.idle_blocking();
    assert_eq!(log(&app), [""; 0]);
}

#[test]
fn a_key_that_no_index_holds_is_refused() {
    let (_app, _) = start("");
    let error = post("a".repeat(511), 1, 0).stored_blocking().unwrap_err();
    assert_eq!(error.kind(), TaskErrorKind::Rejected);
}
