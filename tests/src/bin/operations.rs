//! An app that reads `./app.toml` and takes orders, a line each, until its input ends.

use std::io::stdin;

use async_core::{App, Trigger};
use metrics_exporter_prometheus::PrometheusBuilder;

fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_ansi(false).init();
    let app = App::builder().start()?;
    let mut recorder = None;
    println!("ready");
    for order in stdin().lines() {
        match &*order? {
            "install" => recorder = Some(PrometheusBuilder::new().install_recorder()?),
            "call" => app.executor("default").spawn_blocking(|| ()).wait()?,
            "add" => _ = app.schedule("sweep", Trigger::cron("@yearly"), || ())?,
            "run" => app.job("sweep").run_now().wait()??,
            "remove" => app.job("sweep").remove(),
            line => {
                let is_published = || recorder.iter().any(|it| it.render().contains(line));
                tests::eventually(line, is_published);
            }
        }
    }
    app.shutdown_blocking()?;
    recorder.inspect(|recorder| println!("{}", recorder.render()));
    #[cfg(target_os = "linux")]
    tests::eventually("no thread is left", || {
        std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
    });
    Ok(())
}
