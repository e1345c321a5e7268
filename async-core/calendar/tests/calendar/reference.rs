//! Tables of reference cases: tab-separated files with a header line, kept outside the project.

use std::path::Path;

use async_calendar::{Cron, Zone};
use chrono::DateTime;
use chrono_tz::Tz;

/// Runs `check` on every row of a file, and reports all the rows that fail.
fn check_rows(file: &str, check: impl Fn(&[&str]) -> Result<(), String>) {
    let folder = std::env::var_os("CRON_CASES").expect("set CRON_CASES to the folder of cases");
    let path = Path::new(&folder).join(file);
    let table = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let rows: Vec<Vec<_>> = table
        .lines()
        .skip(1)
        .map(|row| row.split('\t').collect())
        .collect();
    assert!(!rows.is_empty(), "{path:?} has no rows");
    let failures: Vec<_> = rows
        .iter()
        .filter_map(|row| check(row).err().map(|why| format!("{row:?}: {why}")))
        .collect();
    assert!(
        failures.is_empty(),
        "{} rows of {file} fail:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

/// A row is an expression, a zone, an instant and the fires that follow it.
fn fires(row: &[&str]) -> Result<(), String> {
    let cron: Cron = row[0].parse().map_err(|error| format!("{error}"))?;
    let (zone, tz): (Zone, Tz) = (row[1].parse().unwrap(), row[1].parse().unwrap());
    assert!(row.len() > 3, "{row:?} has no fires");
    for pair in row[2..].windows(2) {
        let after = DateTime::parse_from_rfc3339(pair[0]).unwrap();
        let by_tz = cron
            .next_after(&after.with_timezone(&tz))
            .map(|next| next.to_rfc3339());
        let by_zone = cron
            .next_in(zone, after.to_utc())
            .map(|next| zone.at(next).to_rfc3339());
        if by_tz.as_deref() != Some(pair[1]) || by_zone != by_tz {
            return Err(format!("after {after} came {by_tz:?} and {by_zone:?}"));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs CRON_CASES, a folder of reference cases"]
fn fires_match_the_reference() {
    for file in ["spring.tsv", "dst.tsv", "corrected.tsv"] {
        check_rows(file, fires);
    }
}

#[test]
#[ignore = "needs CRON_CASES, a folder of reference cases"]
fn invalid_expressions_are_refused() {
    check_rows("invalid.tsv", |row| match row[0].parse::<Cron>() {
        Ok(_) => Err("it was accepted".into()),
        Err(error) => {
            println!("{error}");
            Ok(())
        }
    });
}
