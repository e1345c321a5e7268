//! Whatever the text, a parser gives a value or a one-line message.

use async_calendar::{Cron, MAX_TEXT_LEN, Overlap, ParseError, Template, Zone, parse_duration};
use chrono::DateTime;
use fastrand::Rng;

type Parser = fn(&str) -> Result<(), ParseError>;

/// Each parser, with texts to damage.
const PARSERS: [(Parser, &[&str]); 5] = [
    (
        cron_that_fires,
        &[
            "*/5 1-9/2 3,4 L-3,15W JAN-jun FRI#2,1L",
            "0 0 0 29 2 ?",
            "* * * * * *",
            "@daily",
        ],
    ),
    (
        |text| parse_duration(text).map(drop),
        &["1d 2h30.5m", "P1DT2H0.5S"],
    ),
    (
        |text| text.parse::<Zone>().map(drop),
        &["GMT+08:30", "-0330"],
    ),
    (
        |text| Template::parse(text)?.resolve(|_| None).map(drop),
        &["a${b.c:${d:e}}f"],
    ),
    (|text| text.parse::<Overlap>().map(drop), &["queue"]),
];

const PIECES: &str = "0|1|7|31|60|64|4294967295|99999999999999999999999999999999999999999|*|?|/|-|+|,|.|:|#|@|L|W|\
                      P|T|M|s|SUN|${|}| |\n|\0|\u{a0}|é|−|İ|🕰";

fn cron_that_fires(text: &str) -> Result<(), ParseError> {
    let cron: Cron = text.parse()?;
    assert!(
        cron.next_after(&DateTime::UNIX_EPOCH).is_some(),
        "{text:?} never fires"
    );
    assert_eq!(cron.to_string().parse(), Ok(cron));
    Ok(())
}

#[test]
fn damaged_text_never_panics() {
    let pieces: Vec<_> = PIECES.split('|').collect();
    let mut rng = Rng::with_seed(1);
    for (parse, samples) in PARSERS {
        for _ in 0..200 * samples.len().pow(2) {
            let mut chars: Vec<_> = rng.choice(samples).unwrap().chars().collect();
            for _ in 0..rng.u8(1..4) {
                let start = rng.usize(..=chars.len());
                let end = chars.len().min(start + rng.usize(..3));
                chars.splice(start..end, rng.choice(&pieces).unwrap().chars());
            }
            let text = String::from_iter(chars);
            if let Err(error) = parse(&text) {
                assert!(
                    !error.to_string().contains(char::is_control),
                    "{text:?} gave {error}"
                );
            }
        }
    }
}

#[test]
fn text_past_the_limit_is_refused_unread() {
    for (parse, samples) in PARSERS {
        assert_eq!(parse(&format!("{:MAX_TEXT_LEN$}", samples[0])), Ok(()));
        for len in [MAX_TEXT_LEN + 1, 10_000_000] {
            let message = parse(&"1".repeat(len)).unwrap_err().to_string();
            assert!(
                message.contains("at most 1024") && message.len() < 200,
                "{message}"
            );
        }
    }
}
