//! `next_after` against searches that try every day or every minute.

use std::process::Command;

use async_calendar::{Cron, Zone};
use chrono::{
    DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, TimeZone, Timelike,
    Utc,
};
use chrono_tz::{TZ_VARIANTS, Tz};
use fastrand::Rng;

use crate::model::Model;

const MINUTE: TimeDelta = TimeDelta::minutes(1);
const DAY: i64 = 86_400;

fn utc(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_secs(seconds).unwrap()
}

fn new_year(year: i32) -> DateTime<Utc> {
    Utc.with_ymd_and_hms(year, 1, 1, 0, 0, 0).unwrap()
}

fn search_days(model: &Model, after: NaiveDateTime) -> Option<NaiveDateTime> {
    let seconds = model.seconds();
    (after.date().iter_days())
        .filter(|&date| model.has_date(date))
        .flat_map(|date| {
            (0..1440).map(move |minutes| date.and_time(NaiveTime::MIN) + MINUTE * minutes)
        })
        .filter(|&minute| minute + MINUTE > after && model.has_minute(minute))
        .flat_map(|minute| {
            seconds
                .iter()
                .map(move |&second| minute + TimeDelta::seconds(second))
        })
        .find(|&fire| fire > after)
}

#[test]
fn random_expressions_fire_when_a_search_says() {
    let mut refused = 0;
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let model = Model::random(rng);
        let text = model.text();
        let Ok(cron) = text.parse::<Cron>() else {
            // 28 years hold every kind of year.
            let mut days = NaiveDate::from_ymd_opt(2001, 1, 1)
                .unwrap()
                .iter_days()
                .take(28 * 366);
            assert_eq!(
                days.find(|&date| model.has_date(date)),
                None,
                "{text} was refused"
            );
            refused += 1;
            continue;
        };
        assert!(
            cron.next_after(&new_year(2001)).is_some(),
            "{text} never fires"
        );
        for first_year in [1970, 2020, 2098, 2398] {
            let start = new_year(first_year).timestamp();
            let mut after =
                utc(rng.i64(start..start + 1100 * DAY)).with_nanosecond(rng.u32(..1_000_000_000));
            for _ in 0..2 {
                let Some(now) = after else { break };
                after = cron.next_after(&now);
                let expected = search_days(&model, now.naive_utc());
                assert_eq!(
                    after.map(|next| next.naive_utc()),
                    expected,
                    "{text} after {now}"
                );
            }
        }
    }
    assert!((1..100).contains(&refused), "{refused} were refused");
}

/// Each UTC midnight of `year` that begins a day in which the clocks change.
fn days_of_change<Z: TimeZone>(zone: &Z, year: i32) -> Vec<i64> {
    let offset = |at| utc(at).with_timezone(zone).offset().fix();
    let days = (new_year(year).timestamp()..new_year(year + 1).timestamp()).step_by(DAY as usize);
    days.filter(|&day| offset(day) != offset(day + DAY))
        .collect()
}

/// The fires of someone who looks at the clock every minute and remembers its latest reading.
fn watch_clock(model: &Model, readings: &[(i64, NaiveDateTime)]) -> Vec<i64> {
    let (seconds, all_hours) = (model.seconds(), model.has_all_hours());
    let repeats = all_hours || model.has_minute_wildcard();
    let mut latest = readings[0].1 - MINUTE;
    let mut fires = Vec::new();
    for &(instant, wall) in readings {
        let is_new = wall > latest;
        while latest < wall {
            latest += MINUTE;
            if latest < wall && !all_hours && model.has_minute(latest) {
                fires.push(instant);
            }
        }
        if (is_new || repeats) && model.has_minute(wall) {
            fires.extend(seconds.iter().map(|second| instant + second));
        }
    }
    fires
}

/// Tries `expressions` around each change in `year`, and returns how many changes there were.
fn check_changes<Z: TimeZone>(
    zone: &Z,
    name: &str,
    year: i32,
    expressions: u32,
    rng: &mut Rng,
) -> usize {
    let days = days_of_change(zone, year);
    for &day in &days {
        let minutes = (day - DAY..day + 3 * DAY).step_by(60);
        let readings: Vec<_> = minutes
            .map(|at| (at, utc(at).with_timezone(zone).naive_local()))
            .collect();
        let jump = readings
            .windows(2)
            .find(|pair| pair[1].1 - pair[0].1 != MINUTE)
            .unwrap();
        let (change, hour) = (jump[1].0, jump[1].1.min(jump[0].1 + MINUTE).hour());
        for _ in 0..expressions {
            let model = Model::daily(rng, hour);
            let cron: Cron = model.text().parse().unwrap();
            let fires = watch_clock(&model, &readings);
            let edges = [
                -3601, -3600, -1801, -1800, -2, -1, 0, 1, 1799, 1800, 3599, 3600,
            ];
            let mut starts: Vec<_> = edges.iter().map(|edge| change + edge).collect();
            starts.extend(
                [7200, 7200, 7200, DAY]
                    .repeat(5)
                    .iter()
                    .map(|&far| change + rng.i64(-far..far / 2)),
            );
            starts.extend(
                fires
                    .iter()
                    .skip(
                        fires
                            .partition_point(|&fire| fire < change)
                            .saturating_sub(3),
                    )
                    .take(6),
            );
            for start in starts {
                let Some(&expected) = fires.get(fires.partition_point(|&fire| fire <= start))
                else {
                    continue;
                };
                let nanos = rng.choice([0, 1, 999_999_999]).unwrap();
                let after = utc(start)
                    .with_nanosecond(nanos)
                    .unwrap()
                    .with_timezone(zone);
                let next = cron.next_after(&after).map(|next| next.to_utc());
                assert_eq!(
                    next,
                    Some(utc(expected)),
                    "{cron} in {name} after {after:?}"
                );
            }
        }
    }
    days.len()
}

#[test]
fn unusual_clock_changes_follow_the_rule() {
    let rng = &mut Rng::with_seed(1);
    for (zone, year) in [
        (Tz::Europe__Berlin, 2027),
        (Tz::America__New_York, 2099),
        (Tz::Africa__Cairo, 2024),        // skips midnight
        (Tz::America__Santiago, 2027),    // skips midnight, and steps back from it
        (Tz::America__Havana, 2027),      // repeats midnight
        (Tz::America__St_Johns, 2006),    // steps back from 00:01 into the day before
        (Tz::Australia__Lord_Howe, 2027), // half an hour
        (Tz::Antarctica__Troll, 2027),    // two hours
        (Tz::Pacific__Chatham, 2027),     // at 02:45
        (Tz::Pacific__Apia, 2011),        // lost 30 December
        (Tz::Asia__Kathmandu, 1985),      // a quarter of an hour
        (Tz::Africa__Casablanca, 2027),   // steps back for Ramadan
    ] {
        assert!(
            check_changes(&zone, zone.name(), year, 16, rng) > 0,
            "{zone} kept its clock in {year}"
        );
    }
}

#[test]
fn clock_changes_in_random_zones_follow_the_rule() {
    let rng = &mut Rng::with_seed(2);
    let mut changes = 0;
    while changes < 80 {
        let zone = rng.choice(TZ_VARIANTS).unwrap();
        changes += check_changes(&zone, zone.name(), rng.i32(1980..2040), 3, rng);
    }
}

/// Runs itself again in a process whose zone is Berlin's, written so that it needs no zone files.
#[test]
#[cfg(unix)]
fn the_local_zone_follows_the_rule() {
    const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
    if std::env::var("TZ").as_deref() != Ok(BERLIN) {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "brute_force::the_local_zone_follows_the_rule"])
            .env("TZ", BERLIN)
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    for year in [2027, 2100] {
        assert_eq!(
            check_changes(&Local, "local", year, 12, &mut Rng::with_seed(3)),
            2
        );
    }
    let cron: Cron = "0 30 2 28 3 *".parse().unwrap();
    let next = cron.next_in(Zone::Local, new_year(2027)).unwrap();
    assert_eq!(
        Zone::Local.at(next).to_rfc3339(),
        "2027-03-28T03:00:00+02:00"
    );
}
