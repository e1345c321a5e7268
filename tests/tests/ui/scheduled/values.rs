use async_core::scheduled;

#[scheduled(cron = "0 9 * * MON")]
fn five_fields() {}

#[scheduled(cron = "0 0 25 * * *")]
fn out_of_range() {}

#[scheduled(cron = "0 0 0 30 FEB *")]
fn never_fires() {}

#[scheduled(cron = "@daily", zone = "Europe/Berln")]
fn bad_zone() {}

#[scheduled(cron = "${report.cron:0 61 * * * *}")]
fn bad_default() {}

#[scheduled(cron = "${report.cron")]
fn open_placeholder() {}

#[scheduled(fixed_rate = "60")]
fn no_unit() {}

#[scheduled(fixed_rate = 0)]
fn zero_rate() {}

#[scheduled(fixed_delay = "${poll.delay:0s}")]
fn zero_default() {}

#[scheduled(cron = "@daily", overlap = "skipp", misfire = "all", name = " ")]
fn bad_words() {}

#[scheduled(cron = "@daily", retry(attempts = 0, backoff = "soon"))]
fn bad_retry() {}

#[scheduled(fixed_delay = 9223372036854775807, initial_delay = i64::MAX)]
fn switched_off_as_in_spring() {}

fn main() {}
