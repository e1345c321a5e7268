use std::time::Duration;

use async_calendar::{MAX_DURATION, display_duration, parse_duration};

use crate::assert_refused;

#[test]
fn every_spelling_gives_the_exact_length() {
    let cases: [(Duration, &[&str]); 10] = [
        (Duration::ZERO, &["0", "0s", "PT0S", "P0D", " 0.000 ms "]),
        (
            Duration::from_nanos(7),
            &["7ns", "7 nanoseconds", "0.000000007s"],
        ),
        (Duration::from_micros(7), &["7us", "7µs", "7μs", "7 micros"]),
        (
            Duration::from_millis(500),
            &[
                "500ms",
                "500MS",
                ".5s",
                "PT0.5S",
                "pt0,5s",
                "500 milliseconds",
            ],
        ),
        (
            Duration::from_secs(60),
            &["60 s", "60\u{a0}s", "1m", "+1 Minute", "PT1M", "pt60s"],
        ),
        (
            Duration::from_secs(90),
            &["1m30s", "1.5m", "1 min 30 sec", "1M30S", "PT1M30S"],
        ),
        (
            Duration::from_mins(90),
            &["1h 30m", "1H30M", "1 hour, 30 minutes", "1.5h", "PT1.5H"],
        ),
        (
            Duration::from_hours(26),
            &["1d2h", "P1DT2H", "p1dt2h", "26 hours"],
        ),
        (Duration::from_hours(14 * 24), &["2w", "P2W", "14 days"]),
        (MAX_DURATION, &["36525d"]),
    ];
    for (expected, spellings) in cases {
        for text in spellings {
            assert_eq!(parse_duration(text), Ok(expected), "{text}");
        }
    }
}

#[test]
fn a_refusal_gives_its_cause() {
    assert_refused(
        parse_duration,
        &[
            ("", "numbers with units"),
            ("s", "numbers with units"),
            ("1 2s", "numbers with units"),
            ("1,5s", "numbers with units"),
            ("1.2.3s", "numbers with units"),
            ("1s,", "numbers with units"),
            (
                "60",
                r#"60 has no unit; add one, as in "60ms", "60s" or "60m""#,
            ),
            ("1h30", "30 has no unit"),
            ("5 secnds", r#"did you mean "second"?"#),
            ("5ss", r#""ss" is not a unit"#),
            ("1e3s", r#""e" is not a unit"#),
            ("3M", "minutes or months"),
            ("3M 2d", "minutes or months"),
            ("2 months", "no fixed length"),
            ("1y", "no fixed length"),
            ("P1Y", "no fixed length"),
            ("P3M", r#"write "PT3M""#),
            ("P", "ISO 8601"),
            ("PT", "ISO 8601"),
            ("PT5", "ISO 8601"),
            ("P5S", "ISO 8601"),
            ("PT1D", "ISO 8601"),
            ("-5s", "negative"),
            ("PT-5S", "negative"),
            ("1m -5s", "negative"),
            ("1m30m", "each unit once"),
            ("0.5ns", "finer than a nanosecond"),
            ("36525d1ns", "over 100 years"),
            (&format!("{}.5w", "9".repeat(500)), "over 100 years"),
        ],
    );
}

#[test]
fn what_is_displayed_parses_back() {
    for text in [
        "0s",
        "500ms",
        "1m30s",
        "1s500ms",
        "14d",
        "1d2h3m4s5ms6us7ns",
    ] {
        assert_eq!(
            display_duration(parse_duration(text).unwrap()).to_string(),
            text
        );
    }
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let duration =
            Duration::from_nanos_u128(rng.u128(..=MAX_DURATION.as_nanos()) >> rng.u8(..60));
        assert_eq!(
            parse_duration(&display_duration(duration).to_string()),
            Ok(duration)
        );
    }
}
