//! The search for a cron expression's next fire.

use anyhow::Context;
use async_core::Cron;
use chrono::TimeZone;
use chrono_tz::America::New_York;

use crate::races::{LOOP_TIME, median_micros};
use crate::scaling::scaling;
use crate::workload::Group;

pub(super) fn group() -> Group {
    let expressions = [
        ("each-second", "* * * * * *", [10, 1000]),
        ("weekdays", "0 0 9 * * MON-FRI", [10, 1000]),
        ("last-day", "0 0 0 L * *", [8, 800]),
        ("last-weekday", "0 0 0 LW * *", [8, 800]),
        ("fifth-friday", "0 0 0 * * FRI#5", [3, 300]),
        ("leap-day", "0 0 0 29 2 *", [2, 20]),
        ("leap-monday", "0 0 0 29 2 MON", [1, 3]),
    ];
    let workloads = expressions.map(|(name, expression, sizes)| {
        scaling(&format!("cron/{name}"), "ns a fire", sizes, move |fires| {
            let cron: Cron = expression.parse()?;
            let start = New_York.timestamp_nanos(946_728_000_000_000_000);
            let walk = || {
                let last = (0..fires).try_fold(start, |time, _| cron.next_after(&time));
                last.map(drop).context("the fires ran out")
            };
            Ok(median_micros(LOOP_TIME / 4, walk)? * 1000.0 / fires as f64)
        })
    });
    Group {
        title: "Next fires of a cron expression",
        about: "The size is the number of fires found in a row, from the year 2000, in New York.",
        workloads: workloads.into(),
    }
}
