//! Runs a cluster job once, and then uses its own rustls: `own-rustls URL none|enabled|installed`.

use std::time::Duration;

use async_core::{App, Trigger};

fn run_a_job(url: &str) {
    let config = format!("[cluster]\nurl = '{url}'\nnamespace = 'shop'");
    let app = App::builder().config_str(&config).start().unwrap();
    let (tell, told) = std::sync::mpsc::channel();
    let trigger = Trigger::cron("* * * * * *").cluster();
    app.schedule("job", trigger, move || _ = tell.send(()))
        .unwrap();
    told.recv_timeout(Duration::from_secs(60)).unwrap();
    app.shutdown_blocking().unwrap();
    println!("ran");
}

#[cfg(not(feature = "rustls"))]
fn main() {
    run_a_job(&std::env::args().nth(1).unwrap());
}

#[cfg(feature = "rustls")]
fn main() {
    use rustls::crypto::CryptoProvider;
    #[cfg(feature = "aws_lc_rs")]
    use rustls::crypto::aws_lc_rs::default_provider;
    #[cfg(feature = "ring")]
    use rustls::crypto::ring::default_provider;

    let arguments = Vec::from_iter(std::env::args());
    let is_installed = arguments[2] == "installed";
    if is_installed {
        default_provider().install_default().unwrap();
    }
    run_a_job(&arguments[1]);
    assert_eq!(CryptoProvider::get_default().is_some(), is_installed);
    // With none installed, this panics unless the build has exactly one.
    rustls::ClientConfig::builder();
}
