use async_core::{async_task, scheduled};

#[scheduled(fixedRate = 5000)]
fn spring_spelling() {}

#[scheduled]
fn no_schedule() {}

#[scheduled(cron = "@daily", fixed_rate = "5s")]
fn two_triggers() {}

#[scheduled(cron = "@daily", overlap = "skip")]
#[scheduled(cron = "@hourly", overlap = "allow")]
fn two_rules() {}

#[scheduled(cron = "@daily", cluster)]
fn nameless() {}

#[scheduled(cron = "@daily", executor = "reports")]
#[async_task]
async fn above() {}

#[async_task]
#[scheduled(cron = "@daily", timeout = "5s")]
fn below() {}

fn main() {}
