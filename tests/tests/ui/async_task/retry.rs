use async_core::{async_task, scheduled};

type Outcome = Result<(), std::io::Error>;

#[async_task(retry(multiplier = 0.5))]
fn shrinking() -> Outcome { Ok(()) }

#[async_task(retry(multiplier = -2))]
fn negative() -> Outcome { Ok(()) }

#[async_task(retry(backoff = "1m", max_backoff = "1s"))]
fn capped() -> Outcome { Ok(()) }

#[scheduled(fixed_rate = "1s", retry(max_backoff = "1ms", attempt_timeout = "1s"))]
fn capped_job() -> Outcome { Ok(()) }

#[async_task(retry(attempt_timeout = 0, when = "is_transient"))]
fn instant() -> Outcome { Ok(()) }

#[async_task(retry(maxRetries = 3, maxDelay = 5000, includes = IoError, predicate = |_| true), multiplier = 2)]
fn spring() -> Outcome { Ok(()) }

fn by_value(_: std::io::Error) -> bool { true }
fn of_text(_: &String) -> bool { true }
fn counts(_: &std::io::Error) -> u32 { 1 }

#[async_task(retry(when = by_value))]
fn takes_it() -> Outcome { Ok(()) }

#[scheduled(fixed_rate = "1s", retry(when = of_text))]
async fn other_type() -> Outcome { Ok(()) }

#[async_task(retry(when = counts))]
async fn no_answer() -> Outcome { Ok(()) }

#[scheduled(fixed_rate = "1s", retry(when = of_text))]
fn no_error() {}

fn main() {}
