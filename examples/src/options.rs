//! The command line.

use std::path::PathBuf;
use std::process::exit;
use std::time::Duration;

use anyhow::{Context, bail};

const USAGE: &str = "\
Usage: cargo run -- [--for 10s] [FOLDER]

Logs the SHA-256 of each new or changed file in FOLDER, by default the current one.
Leaves out what git ignores, and follows no links. Runs until Ctrl-C, or for the time given.";

pub(crate) struct Options {
    pub(crate) folder: PathBuf,
    pub(crate) duration: Option<Duration>,
}

impl Options {
    /// Exits after `--help` or a mistake.
    pub(crate) fn from_command_line() -> Self {
        Self::parse().unwrap_or_else(|error| {
            eprintln!("error: {error:#}\n\n{USAGE}");
            exit(2)
        })
    }

    fn parse() -> anyhow::Result<Self> {
        let (mut folder, mut duration) = (None, None);
        let mut args = std::env::args_os().skip(1);
        while let Some(arg) = args.next() {
            match &*arg.to_string_lossy() {
                "-h" | "--help" => {
                    println!("{USAGE}");
                    exit(0)
                }
                "--for" => {
                    let text = args.next().context("--for needs a time, such as 10s")?;
                    let parsed = async_core::parse_duration(&text.to_string_lossy());
                    duration = Some(parsed.context("--for")?);
                }
                option if option.starts_with('-') => bail!("unknown option {option:?}"),
                _ if folder.is_some() => bail!("only one FOLDER can be watched"),
                _ => folder = Some(PathBuf::from(&arg)),
            }
        }
        let folder = folder.unwrap_or(".".into());
        let folder = std::fs::read_dir(&folder)
            .and_then(|_| folder.canonicalize())
            .with_context(|| format!("cannot watch {folder:?}"))?;
        Ok(Self { folder, duration })
    }
}
