//! The crate as its users see it.

mod any_text;
mod brute_force;
mod cron;
mod cron_errors;
mod crontab;
mod duration;
mod machine;
mod model;
mod reference;
mod spring_habits;
mod template;
mod words;
mod zone;

use async_calendar::ParseError;

/// Checks that `parse` refuses each text with a message that has the words beside it.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(
    parse: impl Fn(&str) -> Result<T, ParseError>,
    cases: &[(&str, &str)],
) {
    for (text, words) in cases {
        let message = parse(text).expect_err(text).to_string();
        assert!(message.contains(words), "{text:?} gave: {message}");
    }
}
