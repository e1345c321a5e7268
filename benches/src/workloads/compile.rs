//! What the attribute adds to a build.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::workload::{Contestant, Figures, Group, Metric, OURS, Workload};

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Each has `{N}` where the function's number goes.
const ANNOTATED: &str = "#[async_core::async_task] pub fn f{N}(x: u64) -> u64 { x + {N} }";
const BY_HAND: &str = "pub fn f{N}(x: u64) -> tokio::task::JoinHandle<u64> { tokio::task::spawn_blocking(move || x + {N}) }";

pub(super) fn group() -> Group {
    let metrics = ["ms a function, check", "ms a function, build"].map(Metric::cost);
    let contestant =
        |name, template, count| Contestant::new(name, move || compile(template, count));
    let contestants = [
        contestant(OURS, ANNOTATED, 500),
        contestant("at size 50", ANNOTATED, 50)
            .target(0.5)
            .target(0.5),
        contestant("spawn_blocking", BY_HAND, 500),
    ];
    Group {
        title: "Compile time",
        about: "A library of 500 annotated functions, beside 500 that call `spawn_blocking` by hand. \
            Debug profile, not incremental, with the dependencies built already.",
        workloads: vec![
            Workload::new("compile/500", &metrics, contestants)
                .slow()
                .opt_in(),
        ],
    }
}

fn compile(template: &str, count: usize) -> Result<Figures> {
    let package = Path::new(WORKSPACE).join("target/compile-time");
    fs::create_dir_all(package.join("src"))?;
    fs::copy(
        Path::new(WORKSPACE).join("Cargo.lock"),
        package.join("Cargo.lock"),
    )?;
    fs::write(package.join("Cargo.toml"), include_str!("compile.toml"))?;
    let functions: Vec<_> = (0..count)
        .map(|n| template.replace("{N}", &n.to_string()))
        .collect();
    let time = |verb, source: &str| {
        fs::write(package.join("src/lib.rs"), source)?;
        let began = Instant::now();
        let mut cargo = Command::new(env!("CARGO"));
        let status = cargo
            .args([verb, "--quiet", "--offline"])
            .current_dir(&package)
            .status()?;
        ensure!(status.success(), "cargo {verb} ended with {status}");
        Ok(began.elapsed().as_secs_f64() * 1000.0 / count as f64)
    };
    // The empty library builds the dependencies, and makes the last build stale.
    let figures = ["check", "build"]
        .map(|verb| time(verb, "").and_then(|_| time(verb, &functions.join("\n"))));
    figures.into_iter().collect()
}
