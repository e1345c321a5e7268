use async_core::async_task;

#[async_task(executor = mail)]
fn unquoted() {}

#[async_task(executor = "")]
fn empty() {}

#[async_task(executor = "${mail.executor", timeout = "${mail.timeout}")]
fn placeholder() {}

#[async_task(timeout = "5")]
fn no_unit() {}

#[async_task(timeout = 5s)]
fn unquoted_unit() {}

#[async_task(timeout = 0)]
fn zero_timeout() {}

#[async_task(retry = 3)]
fn not_a_list() {}

#[async_task(retry(attempts = 0))]
fn zero_attempts() -> Result<(), ()> {
    Ok(())
}

#[async_task(crate = "async-core")]
fn not_a_path() {}

#[async_task(timeout = Long.MAX_VALUE)]
fn never_times_out() {}

fn main() {}
