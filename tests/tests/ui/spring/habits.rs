use async_core::{async_task, component, scheduled};

#[scheduled(fixedRate = 5000)]
fn camel_case() {}

#[scheduled(cron = "0 9 * * *")]
fn five_fields() {}

#[scheduled(cron = "0 0 9 * * ? 2030")]
fn quartz_year() {}

#[scheduled(fixed_rate = 5, timeUnit = TimeUnit.SECONDS)]
fn time_unit() {}

#[scheduled(fixed_rate = "5000")]
fn milliseconds_in_quotes() {}

#[scheduled(fixed_rate = 5000L)]
fn java_long() {}

#[scheduled(cron = "#{@config.cron}")]
fn expression_language() {}

const NIGHTLY: &str = "@daily";

#[scheduled(cron = NIGHTLY)]
fn constant() {}

#[async_task(executor = "#{pools.mail}")]
fn executor_expression() {}

#[async_task(retry(maxRetries = 3))]
fn max_retries() -> Result<(), ()> {
    Ok(())
}

#[async_task(fixed_rate = "5s")]
fn schedule_on_a_task() {}

#[async_task(corePoolSize = 4)]
fn sized_in_place() {}

#[async_task]
fn borrowed(address: &str) -> usize {
    address.len()
}

#[component]
struct Mailer;

#[async_task]
struct Service;

impl Mailer {
    #[scheduled(fixed_delay = "5s")]
    fn without_component(&self) {}

    #[async_task]
    fn mutates(&mut self) {}
}

fn main() {
    let _ = NIGHTLY;
}
