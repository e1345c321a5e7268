//! `#[scheduled]` says when, and `#[async_task]` says where: each job fires on its own pool.

use std::thread;
use std::time::Duration;

use async_core::{App, async_task, scheduled};

#[scheduled(cron = "0 */1 * * * ?")]
#[async_task(executor = "reports")]
fn report() {
    println!("report runs on {}", thread::current().name().unwrap());
}

// The order of the attributes makes no difference. A tick drops the value; a caller gets it.
#[async_task]
#[scheduled(cron = "0 */1 * * * ?")]
async fn count_users() -> u32 {
    println!("count_users runs on {}", thread::current().name().unwrap());
    42
}

// The tables override the attributes, so that you need not wait a minute.
const CONFIG: &str = r#"
[executors.reports]
core_size = 2

[jobs.report]
cron = "* * * * * ?"

[jobs.count_users]
cron = "* * * * * ?"
"#;

fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str(CONFIG).start()?;
    while app.jobs().iter().any(|job| job.status().runs < 2) {
        thread::sleep(Duration::from_millis(100));
    }
    println!("called directly, it gives {}", count_users().wait()?);
    Ok(app.shutdown_blocking()?)
}
