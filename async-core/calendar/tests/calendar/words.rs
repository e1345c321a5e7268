use async_calendar::words::{choose, closest, fold};
use async_calendar::{Misfire, Overlap};

use crate::assert_refused;

#[test]
fn spellings_of_a_name_are_one() {
    for spelling in ["core_size", "core-size", "coreSize", "CORE_SIZE"] {
        assert_eq!(fold(spelling), "coresize");
        assert_eq!(
            choose(spelling, &[("max_size", 1), ("core_size", 2)]),
            Ok(2)
        );
    }
}

#[test]
fn only_a_near_miss_is_suggested() {
    for (word, expected) in [
        ("coreSise", Some("core_size")),
        ("max_szie", Some("max_size")),
        ("corn", Some("cron")),
        ("executor", Some("executors")),
        ("database", None),
        ("", None),
    ] {
        assert_eq!(
            closest(word, ["core_size", "max_size", "cron", "executors"]),
            expected,
            "{word}"
        );
    }
}

#[test]
fn policies_parse_what_they_display() {
    for policy in [Overlap::Queue, Overlap::Skip, Overlap::Allow] {
        assert_eq!(policy.to_string().to_uppercase().parse(), Ok(policy));
    }
    for policy in [Misfire::Once, Misfire::Skip] {
        assert_eq!(policy.to_string().parse(), Ok(policy));
    }
    assert_eq!(
        (Overlap::default(), Misfire::default()),
        (Overlap::Queue, Misfire::Once)
    );
    assert_refused(
        str::parse::<Overlap>,
        &[(
            "alow",
            r#"use "queue", "skip" or "allow"; did you mean "allow"?"#,
        )],
    );
}
