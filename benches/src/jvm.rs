//! The Java contestants. One JVM serves them all, and takes a command for each trial.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use anyhow::{Result, ensure};

use crate::workload::{Contestant, Figures, Unavailable, parse_figures};

pub(crate) const SPRING: &str = "Spring";
pub(crate) const JDK: &str = "JDK pool";

/// Where Debian's `libspring-{context,aop,expression}-java` put their jars.
const FOLDER: &str = "/usr/share/java";
const JARS: [&str; 7] = [
    "spring3-aop",
    "spring3-beans",
    "spring3-context",
    "spring3-core",
    "spring3-expression",
    "aopalliance",
    "commons-logging",
];

/// A running `java/Peers.java`. It ends when its input closes.
pub(crate) struct Jvm {
    process: Child,
    commands: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Jvm {
    fn start() -> Result<Self, Unavailable> {
        let jars = JARS.map(|name| format!("{FOLDER}/{name}.jar"));
        if let Some(jar) = jars.iter().find(|jar| !Path::new(jar).exists()) {
            return Err(Unavailable(format!("needs {jar}")));
        }
        let mut process = Command::new("java")
            // The throughput collector, on a heap that never has to grow.
            .args([
                "-XX:+UseParallelGC",
                "-Xms1g",
                "-Xmx1g",
                "-XX:+AlwaysPreTouch",
            ])
            .args(["-cp", &jars.join(":")])
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/java/Peers.java"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| Unavailable(format!("needs a JDK, 17 or later ({error})")))?;
        let mut jvm = Self {
            commands: process.stdin.take().expect("it is piped"),
            replies: BufReader::new(process.stdout.take().expect("it is piped")),
            process,
        };
        // It prints an empty line once it has compiled itself.
        match jvm.reply() {
            Ok(_) => Ok(jvm),
            Err(_) => Err(Unavailable("needs a JDK, 17 or later".into())),
        }
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn ask(&mut self, command: &str) -> Result<Figures> {
        writeln!(self.commands, "{command}")?;
        self.reply()
    }

    fn reply(&mut self) -> Result<Figures> {
        let mut line = String::new();
        ensure!(self.replies.read_line(&mut line)? > 0, "the JVM ended");
        parse_figures(&line)
    }
}

/// A contestant whose trial is one command to the JVM.
pub(crate) fn contestant(name: &str, command: String) -> Contestant {
    custom(name, move |jvm| jvm.ask(&command))
}

pub(crate) fn custom(
    name: &str,
    trial: impl Fn(&mut Jvm) -> Result<Figures> + 'static,
) -> Contestant {
    static SHARED: LazyLock<Result<Mutex<Jvm>, Unavailable>> =
        LazyLock::new(|| Jvm::start().map(Mutex::new));
    let trial = move || {
        let jvm = SHARED.as_ref().map_err(Clone::clone)?;
        trial(&mut jvm.lock().expect("an earlier trial panicked"))
    };
    Contestant {
        remote: true,
        ..Contestant::new(name, trial)
    }
}
