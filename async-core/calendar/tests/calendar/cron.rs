use std::collections::HashSet;

use async_calendar::{Cron, Zone};
use chrono::{DateTime, Utc};

fn cron(text: &str) -> Cron {
    text.parse().unwrap()
}

/// Up to `count` fires, each shown in `format`.
fn fires(text: &str, zone: &str, after: &str, count: usize, format: &str) -> String {
    let (cron, zone): (_, Zone) = (cron(text), zone.parse().unwrap());
    let instants =
        std::iter::successors(Some(after.parse().unwrap()), |&at| cron.next_in(zone, at));
    let shown: Vec<_> = instants
        .skip(1)
        .take(count)
        .map(|at| zone.at(at).format(format).to_string())
        .collect();
    shown.join(" ")
}

#[test]
fn weekdays_count_as_in_spring() {
    for (field, expected) in [
        ("1-5", "Mon Tue Wed Thu Fri Mon Tue"),
        ("0-7", "Mon Tue Wed Thu Fri Sat Sun"),
        ("SUN-TUE", "Mon Tue Sun Mon"),
        ("7-2/2", "Tue Sun Tue"),
        ("SUN-SUN", "Sun Sun"),
        ("7-0", "Sun Sun"),
        ("SUN/2", "Sun Sun"),
        ("0/2", "Tue Thu Sat Sun Tue"),
        ("*/2", "Mon Wed Fri Sun Mon"),
        ("saturday-Sunday", "Sat Sun Sat"),
    ] {
        let count = expected.split(' ').count();
        let days = fires(
            &format!("0 0 9 * * {field}"),
            "UTC",
            "2027-01-04T00:00:00Z",
            count,
            "%a",
        );
        assert_eq!(days, expected, "{field}");
    }
}

#[test]
fn days_are_chosen_month_by_month() {
    for (text, expected) in [
        ("0 0 0 L * *", "270131 270228 270331"),
        ("0 0 0 L-30 * *", "270301 270501 270701"),
        ("0 0 0 lw * ?", "270129 270226 270331"),
        ("0 0 0 31W * *", "270129 270331 270531"),
        ("0 0 0 1W 5,8 *", "270503 270802 280501"),
        ("0 0 0 2,15W,L-1 * *", "270102 270115 270130"),
        ("0 0 0 ?,L * *", "270102 270103 270104"),
        ("0 0 0 ? * MON#5", "270329 270531 270830"),
        ("0 0 0 ? * fridayl,0#1", "270103 270129 270207"),
        ("0 0 0 13 * FRI", "270813 281013 290413"),
        ("0 0 0 29 february *", "280229 320229 360229"),
        ("0 0 0 * 2 MON#5", "440229 720229 120229"),
        ("@Weekly", "270103 270110 270117"),
        ("@monthly", "270201 270301 270401"),
        ("@yearly", "280101 290101 300101"),
    ] {
        assert_eq!(
            fires(text, "UTC", "2027-01-01T00:00:00Z", 3, "%y%m%d"),
            expected,
            "{text}"
        );
    }
}

#[test]
fn clock_changes_neither_lose_nor_double_a_run() {
    let (spring, autumn) = ("2027-03-27T23:45:00Z", "2027-10-30T23:45:00Z");
    for (text, after, expected) in [
        (
            "0 30 2 * * *",
            spring,
            "28T03:00+02 29T02:30+02 30T02:30+02",
        ),
        (
            "0 0,30 2,3 * * *",
            spring,
            "28T03:00+02 28T03:30+02 29T02:00+02",
        ),
        (
            "0 30 * * * *",
            spring,
            "28T01:30+01 28T03:30+02 28T04:30+02",
        ),
        (
            "0 30 2 * * *",
            autumn,
            "31T02:30+02 01T02:30+01 02T02:30+01",
        ),
        (
            "0 30 0-23 * * *",
            autumn,
            "31T02:30+02 31T02:30+01 31T03:30+01",
        ),
        (
            "0 30/30 2 * * *",
            autumn,
            "31T02:30+02 31T02:30+01 01T02:30+01",
        ),
    ] {
        assert_eq!(
            fires(text, "Europe/Berlin", after, 3, "%dT%R%:::z"),
            expected,
            "{text}"
        );
    }
    let lost_day = fires(
        "0 0 9 * * *",
        "Pacific/Apia",
        "2011-12-29T00:00:00Z",
        3,
        "%dT%R",
    );
    assert_eq!(lost_day, "29T09:00 31T00:00 31T09:00");
}

#[test]
fn the_search_ends_with_9999_on_the_wall() {
    for zone in ["UTC", "+14:00", "-12:00", "Europe/Berlin"] {
        for text in ["59 59 23 31 12 *", "59 59 23 L 12 *"] {
            assert_eq!(
                fires(text, zone, "9998-06-01T00:00:00Z", 9, "%F"),
                "9998-12-31 9999-12-31"
            );
        }
    }
    assert_eq!(
        fires("0 0 0 29 2 *", "UTC", "2095-01-01T00:00:00Z", 2, "%F"),
        "2096-02-29 2104-02-29"
    );
    for zone in ["UTC", "+18:00", "-18:00", "Pacific/Apia", "local"] {
        let zone = zone.parse().unwrap();
        let always = cron("* * * * * *");
        assert_eq!(always.next_in(zone, DateTime::<Utc>::MAX_UTC), None);
        let first = always.next_in(zone, DateTime::<Utc>::MIN_UTC).unwrap();
        assert_eq!(
            zone.at(first).naive_local().to_string(),
            "1970-01-01 00:00:00"
        );
    }
}

#[test]
fn a_fire_is_strictly_later_and_on_a_whole_second() {
    for after in [
        "2016-12-31T23:59:59Z",
        "2016-12-31T23:59:59.999999999Z",
        "2016-12-31T23:59:60.5Z",
    ] {
        assert_eq!(
            fires("* * * * * *", "UTC", after, 1, "%T%.f"),
            "00:00:00",
            "{after}"
        );
    }
}

#[test]
fn spacing_does_not_matter() {
    let spellings = [
        "0 0 9 * * Mon",
        " 0\t0  9 * * Mon\r\n",
        "\u{feff}0\u{a0}0\u{3000}9\u{202f}* *\u{200b} Mon",
    ];
    let distinct: HashSet<_> = spellings.map(cron).into();
    assert_eq!(distinct, [cron("0 0 9 * * Mon")].into());
    assert_eq!(cron(spellings[2]).to_string(), "0 0 9 * * Mon");
    assert_ne!(cron("0 0 9 * * Mon"), cron("0 0 9 * * Tue"));
}

#[test]
fn every_value_of_every_field_fits_the_length_limit() {
    let fields = [0..=59, 0..=59, 0..=23, 1..=31, 1..=12, 0..=7];
    let text = fields.map(|values| {
        values
            .map(|value| format!("{value:02}"))
            .collect::<Vec<_>>()
            .join(",")
    });
    assert_eq!(
        fires(&text.join(" "), "UTC", "2027-01-01T00:00:00Z", 2, "%T"),
        "00:00:01 00:00:02"
    );
}
