//! The page, in a real browser.

use std::time::Duration;

use tests::Gate;

use crate::browser::{Browser, ENTER, part};
use crate::rig::{Held, Server};
use crate::{CARD, builder, export, fail_to_charge, open_bank};

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn an_operator_sees_progress_and_clears_the_dead_letters() {
    let gate = Gate::default();
    let app = builder(&gate).start_test().unwrap();
    let (server, _held) = (Server::of(&app), Held(gate));
    fail_to_charge(13);
    drop(export(3));
    let browser = Browser::on(&server);
    browser.sees("#findings", "13 dead letters");
    browser.sees("#leased", "3 of 4");
    browser.sees("#letters li", "<b>timeout</b>");
    browser.click("#older");
    browser.sees("#letters li", "order = 3");
    assert!(!browser.text("body").contains(CARD));

    // The second click must not reach the letter that takes the first one's place.
    open_bank(&app);
    browser.double_click("#letters [data-part=retry]");
    browser.sees("#letters li", "order = 2");
    browser.sees(&part("charge", "dead"), "12");

    browser.double_click("#letters [data-part=delete]");
    browser.sees("#confirm", "Delete this call of charge for good?");
    browser.press("#confirm .close", ENTER);
    browser.fill("#dead-error", "declined");
    browser.sees("#letters li", "order = 12");
    browser.press("#delete-all", ENTER);
    browser.sees("#confirm", "with “declined” in an error");
    browser.press("#yes", ENTER);
    browser.sees("#toast", "Deleted 6 dead letters");
    browser.sees("#no-letters", "No dead letter matches.");

    browser.fill("#dead-error", " ");
    browser.press("#retry-all", ENTER);
    browser.press("#yes", ENTER);
    browser.sees("#toast", "Retried 6 dead letters");
    browser.sees(&part("default/charge", "ended"), "7 succeeded");
    browser.awaits("!document.querySelector('#findings [data-key=dead]')");
    browser.sees("#findings", "13 failures in the last 10 minutes");
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn delete_all_spares_a_letter_that_comes_after_the_click() {
    let app = builder(&Gate::default()).start_test().unwrap();
    let server = Server::of(&app);
    fail_to_charge(2);
    let browser = Browser::on(&server);
    browser.sees("#letters li", "order = 2");
    browser.press("#delete-all", ENTER);
    app.advance_blocking(Duration::from_secs(1));
    fail_to_charge(1);
    browser.awaits("document.querySelectorAll('#letters li').length === 3");
    browser.press("#yes", ENTER);
    browser.sees("#toast", "Deleted 2 dead letters");
}
