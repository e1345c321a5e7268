//! A process for the tests of signals. Its arguments are the steps that it takes, in order.

#[cfg(unix)]
fn main() -> anyhow::Result<()> {
    let mut program = unix::Program::new()?;
    std::env::args()
        .skip(1)
        .try_for_each(|step| program.take(&step))
}

#[cfg(not(unix))]
fn main() {}

#[cfg(unix)]
mod unix {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::mpsc::{self, Receiver, Sender};
    use std::{fs, io, thread};

    use anyhow::{Context, Result, bail};
    use async_core::{App, TestApp, async_task, is_shutting_down};
    use axum::{Router, routing::get};
    use signal_hook::consts::{SIGHUP, SIGINT};
    use tests::{Gate, eventually};
    use tokio::net::{TcpListener, TcpStream};
    use tokio::runtime::Runtime;
    use tokio::signal::unix::{SignalKind, signal};

    static DONE: AtomicU32 = AtomicU32::new(0);

    #[async_task]
    fn queued(gate: Gate) {
        gate.pass_blocking();
        DONE.fetch_add(1, SeqCst);
    }

    #[async_task]
    fn announce_stopping() {
        eventually("the app stops", is_shutting_down);
        println!("stopping");
    }

    fn hang() -> ! {
        loop {
            thread::park();
        }
    }

    pub(super) struct Program {
        app: Option<App>,
        test_app: Option<TestApp>,
        runtime: Runtime,
        /// Holds the queued calls, until a line comes on the standard input.
        gate: Gate,
        handled: (Sender<()>, Receiver<()>),
    }

    impl Program {
        pub(super) fn new() -> Result<Self> {
            let gate = Gate::default();
            let opener = gate.clone();
            thread::spawn(move || io::stdin().lines().for_each(|_| opener.open()));
            Ok(Self {
                app: None,
                test_app: None,
                runtime: Runtime::new()?,
                gate,
                handled: mpsc::channel(),
            })
        }

        fn app(&mut self) -> Result<App> {
            self.app.take().context("no app has started")
        }

        pub(super) fn take(&mut self, step: &str) -> Result<()> {
            let handled = self.handled.0.clone();
            let handler = move || _ = handled.send(());
            match step {
                "start" => {
                    let hook = || println!("hook: {} done", DONE.load(SeqCst));
                    let builder = App::builder().config_str("executors.default.core_size = 8");
                    self.app = Some(builder.on_shutdown(hook).start()?);
                }
                "start-test" => self.test_app = Some(App::builder().start_test()?),
                "exit-in-hook" => {
                    let hook = || std::process::exit(7);
                    self.app = Some(App::builder().on_shutdown(hook).start()?);
                }
                "queue" => {
                    announce_stopping();
                    (0..100).for_each(|_| _ = queued(self.gate.clone()));
                }
                "capture" => drop(self.app.as_ref().context("no app")?.stopping()),
                "run" => self.app()?.run_blocking()?,
                "run-test" => {
                    let app = self.test_app.take().context("no test app")?;
                    let stopping = app.stopping();
                    println!("ready");
                    self.runtime.block_on(stopping);
                    app.shutdown_blocking()?;
                }
                "shutdown" => {
                    let app = self.app()?;
                    self.runtime.block_on(app.shutdown())?;
                }
                "drop" => drop(self.app()?),
                "leak" => std::mem::forget(self.app()?),
                "serve" => {
                    let app = self.app()?;
                    self.runtime.block_on(serve_a_stuck_request(app))?;
                }
                "timed-run" => {
                    let (app, began) = (self.app()?, std::time::Instant::now());
                    signal_hook::low_level::raise(SIGINT)?;
                    app.run_blocking()?;
                    println!("{}", began.elapsed().as_millis());
                }
                "hang" => hang(),
                "loop" => loop {
                    std::hint::spin_loop();
                },
                "await-stop" => eventually("the app stops", is_shutting_down),
                "await-gate" => self.gate.pass_blocking(),
                "await-handler" => {
                    self.handled.1.recv()?;
                    let answer = self.app.as_ref().map(|app| {
                        let answer = app.executor("default").spawn(async { 42 });
                        (answer.wait().ok(), is_shutting_down())
                    });
                    println!("handled: {answer:?}");
                }
                "tokio" => {
                    let _runtime = self.runtime.enter();
                    let mut signals = signal(SignalKind::interrupt())?;
                    tokio::spawn(async move {
                        while signals.recv().await.is_some() {
                            handler();
                        }
                    });
                }
                "signal-hook" | "on-hangup" => {
                    let number = if step == "on-hangup" { SIGHUP } else { SIGINT };
                    let mut signals = signal_hook::iterator::Signals::new([number])?;
                    thread::spawn(move || signals.forever().for_each(|_| handler()));
                }
                // A plain `sigaction`, which does not call the handler before it.
                "ctrlc" => ctrlc::set_handler(handler)?,
                "fork" => match fork::fork()? {
                    fork::Fork::Child => signal_hook::low_level::raise(SIGINT).map(|()| hang())?,
                    fork::Fork::Parent(child) => {
                        let status = fork::waitpid(child)?;
                        println!("the child's status is {status}");
                    }
                },
                "actions" => {
                    let status = fs::read_to_string("/proc/self/status")?;
                    // The low bits are SIGHUP to SIGTERM.
                    let masks = (status.lines())
                        .filter(|line| line.starts_with("SigIgn") || line.starts_with("SigCgt"))
                        .map(|line| &line[line.len() - 4..]);
                    println!("actions {:?}", Vec::from_iter(masks));
                }
                "pid" => {
                    let outside = fs::read_link("/proc/self")?;
                    println!("pid {} is {}", std::process::id(), outside.display());
                }
                "ready" | "after" => println!("{step}"),
                _ => bail!("unknown step {step:?}"),
            }
            Ok(())
        }
    }

    /// The manual's pattern, with a request that never ends.
    async fn serve_a_stuck_request(app: App) -> Result<()> {
        let stuck = async || {
            println!("ready");
            std::future::pending::<()>().await;
        };
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let client = TcpStream::connect(listener.local_addr()?).await?;
        client.writable().await?;
        client.try_write(b"GET / HTTP/1.1\r\nhost: test\r\n\r\n")?;
        axum::serve(listener, Router::new().route("/", get(stuck)))
            .with_graceful_shutdown(app.stopping())
            .await?;
        Ok(app.shutdown().await?)
    }
}
