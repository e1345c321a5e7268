//! Prints what an application would read from its files and variables.
//!
//! - `show_config [FILE]` starts an app and prints each executor's settings.
//! - `show_config get TYPE KEY` prints one value, read as `text`, `number`, `flag`, `list` or `any`.
//! - `show_config text TOML` starts from `config_str`, and `show_config loaded` from `Config::load`.

use std::fmt::Debug;

use async_core::{App, AppBuilder, Config};
use serde::Deserialize;
use serde::de::DeserializeOwned;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Takes whatever type a value has.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
#[expect(dead_code, reason = "only printed")]
enum Any {
    Flag(bool),
    Number(i64),
    Float(f64),
    Text(String),
}

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["get", "text", key] => get::<String>(key),
        ["get", "number", key] => get::<u32>(key),
        ["get", "flag", key] => get::<bool>(key),
        ["get", "list", key] => get::<Vec<u32>>(key),
        ["get", "any", key] => get::<Any>(key),
        ["text", text] => show(App::builder().config_str(text)),
        ["loaded"] => show(App::builder().config(Config::load()?)),
        [file] => show(App::builder().config_file(file)),
        [] => show(App::builder()),
        _ => Err("usage: show_config [FILE | get TYPE KEY | text TOML | loaded]".into()),
    }
}

fn get<T: DeserializeOwned + Debug>(key: &str) -> Result<()> {
    println!("{:?}", Config::load()?.get::<T>(key)?);
    Ok(())
}

fn show(builder: AppBuilder) -> Result<()> {
    let app = builder.start()?;
    for executor in app.executors() {
        println!("{}: {:?}", executor.name(), executor.settings());
    }
    Ok(app.shutdown_blocking()?)
}
