//! `app.reload()`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use async_core::{ExecutorConfig, TestApp, async_task, scheduled};
use tests::{Gate, eventually};

use crate::rig::Folder;

#[scheduled(fixed_rate = "${sync.rate:10s}")]
fn sync() {}

#[async_task(executor = "${routes.post:mail}")]
fn post() {}

const SMALL: &str = "[executors.mail]\ncore_size = 2\n[executors.spare]\ncore_size = 12\n";

fn state(app: &TestApp) -> (usize, String) {
    let size = app.executor("mail").settings().core_size;
    (size, app.job("sync").status().schedule)
}

#[test]
fn it_applies_and_lists_every_change() {
    let folder = Folder::with(SMALL);
    let app = folder.start(&["sync"]);
    assert!(app.reload().unwrap().is_empty());
    folder.save(
        "sync.rate = '1m'\nshutdown.timeout = '5s'\nexecutors.spare.core_size = 12\n\
         [executors.MAIL]\ncore_size = 3\nkeep_alive = '2s'\nrejection = 'abort'\n",
    );
    let reloaded = app.reloader().reload().unwrap();
    let changes = [
        "executor `mail`: core_size 2 -> 3",
        "executor `mail`: max_size 2 -> 3",
        "executor `mail`: keep_alive 1m -> 2s",
        "executor `mail`: rejection wait -> abort",
        "job `sync`: every 1m",
        "shutdown: timeout none -> 5s",
    ];
    assert_eq!(reloaded.changes(), changes);
    assert_eq!(reloaded.config().get::<String>("sync.rate").unwrap(), "1m");
    assert_eq!(state(&app), (3, "every 1m".into()));
    post().wait().unwrap();
    assert_eq!(app.executor("mail").stats().succeeded, 1);
}

#[test]
fn a_placeholder_moves_a_task_to_another_executor() {
    let folder = Folder::with(SMALL);
    let app = folder.start(&[]);
    post().wait().unwrap();
    folder.save(&format!("routes.post = 'spare'\n{SMALL}"));
    assert_eq!(
        app.reload().unwrap().changes(),
        ["task `post`: executor mail -> spare"]
    );
    post().wait().unwrap();
    assert_eq!(app.executor("spare").stats().succeeded, 1);
}

#[test]
fn one_mistake_or_one_key_that_needs_a_restart_keeps_everything() {
    let folder = Folder::with(SMALL);
    let app = folder.start(&["sync"]);
    let good = "sync.rate = '1s'\nexecutors.mail.core_size = 5\n";
    for (line, complaint) in [
        ("executors.mail.max_size = 1", "is below `core_size`"),
        ("jobs.sync.executor = 'nowhere'", "nowhere"),
        ("executors.mail.core_sise = 1", "unknown key"),
        ("oops = ", "app.toml:4"),
        (
            "executors.mail.stack_size = '1MB'",
            "`stack_size` needs a restart",
        ),
        (
            "executors.mail.runtime = 'shared'",
            "`runtime` needs a restart",
        ),
        (
            "executors.extra.core_size = 1",
            "adding executor `extra` needs a restart",
        ),
        ("tasks.post.timeout = 0", "longer than zero"),
        ("reload.watch = true", "[reload] needs a restart"),
        (
            "cluster = { url = 'redis://127.0.0.1', namespace = 'a' }",
            "cluster",
        ),
    ] {
        folder.save(&format!("{good}executors.spare.core_size = 12\n{line}\n"));
        let error = app.reload().unwrap_err().to_string();
        assert!(error.contains(complaint), "{line}: {error}");
        assert_eq!(state(&app), (2, "every 10s".into()), "{line}");
    }
    for (text, complaint) in [
        (good, "removing executor `spare` needs a restart"),
        ("", "is now empty"),
    ] {
        folder.save(text);
        let error = app.reload().unwrap_err();
        assert!(error.problems()[0].message().contains(complaint), "{error}");
    }
    std::fs::remove_file(folder.path("app.toml")).unwrap();
    assert!(app.reload().unwrap_err().to_string().contains("not exist"));
    folder.save(SMALL);
    assert!(app.reload().unwrap().is_empty());
}

#[test]
fn a_reconfigure_stands_until_the_executors_own_keys_change() {
    let folder = Folder::with(SMALL);
    let app = folder.start(&["sync"]);
    let mail = app.executor("mail");
    mail.reconfigure(ExecutorConfig::new().core_size(9))
        .unwrap();
    folder.save(&SMALL.replace("12", "13"));
    app.reload().unwrap();
    assert_eq!(mail.settings().core_size, 9);
    folder.save(&SMALL.replace("= 2", "= 2\nqueue_capacity = 7"));
    let reloaded = app.reload().unwrap().to_string();
    assert!(reloaded.contains("core_size 9 -> 2"), "{reloaded}");
}

#[tokio::test]
async fn a_shared_runtime_needs_no_runtime_around_the_reload() {
    let folder = Folder::with("[executors.mail]\nruntime = 'shared'\n");
    let app = folder.start(&[]);
    folder.save("[executors.mail]\nruntime = 'shared'\ncore_size = 1\n");
    let reloader = app.reloader();
    thread::spawn(move || reloader.reload())
        .join()
        .unwrap()
        .unwrap();
    assert_eq!(app.executor("mail").settings().core_size, 1);
}

#[test]
fn the_drain_keeps_a_reloaded_timeout_and_then_nothing_reloads() {
    let folder = Folder::with(SMALL);
    let app = folder.start(&[]);
    let (reloader, mail) = (app.reloader(), app.executor("mail"));
    mail.spawn(std::future::pending::<()>());
    folder.save(&format!("{SMALL}[shutdown]\ntimeout = '20ms'\n"));
    app.reload().unwrap();
    let error = app.shutdown_blocking().unwrap_err().to_string();
    assert!(error.contains("timeout of 20ms"), "{error}");
    let error = reloader.reload().unwrap_err().to_string();
    assert!(error.contains("the app is stopping"), "{error}");
}

#[test]
fn resizing_up_and_down_under_load_loses_no_call() {
    let sized =
        |slots, queue| format!("[executors.mail]\ncore_size = {slots}\nqueue_capacity = {queue}\n");
    let folder = Folder::with(&sized(2, 100));
    let app = folder.start(&[]);
    let (mail, ran, done) = (
        app.executor("mail"),
        Arc::new(AtomicU64::new(0)),
        Gate::default(),
    );
    let call_until_done = || {
        let mut made = 0;
        while done.arrived() == 0 {
            let [plain, asynchronous] = [&ran; 2].map(Arc::clone);
            mail.spawn_blocking(move || plain.fetch_add(1, SeqCst));
            mail.spawn(async move { asynchronous.fetch_add(1, SeqCst) });
            made += 2;
        }
        made
    };
    let made: u64 = thread::scope(|scope| {
        let callers = [(); 3].map(|()| scope.spawn(call_until_done));
        for (slots, queue) in [(16, 500), (1, 0), (4, 3), (1, 200)].repeat(10) {
            folder.save(&sized(slots, queue));
            assert!(!app.reload().unwrap().is_empty());
            let before = ran.load(SeqCst);
            eventually("calls go on", || ran.load(SeqCst) > before + 50);
        }
        done.open();
        done.pass_blocking();
        callers.map(|caller| caller.join().unwrap()).iter().sum()
    });
    app.shutdown_blocking().unwrap();
    assert_eq!((ran.load(SeqCst), mail.stats().succeeded), (made, made));
}

#[test]
fn a_tool_may_trim_the_blank_end_of_the_file() {
    let folder = Folder::with(&format!("{SMALL}\n"));
    let app = folder.start(&[]);
    folder.save(SMALL.replace("= 2", "= 3").trim_end());
    app.reload().unwrap();
    assert_eq!(app.executor("mail").settings().core_size, 3);
}

#[test]
#[cfg(unix)]
fn a_reload_that_the_shutdown_overtakes_changes_nothing() {
    use std::io::Write;

    let folder = Folder::with(SMALL);
    let app = folder.start(&[]);
    let (reloader, mail) = (app.reloader(), app.executor("mail"));
    // A pipe holds the reload in its read.
    let path = folder.path("app.toml");
    std::fs::remove_file(&path).unwrap();
    let made = std::process::Command::new("mkfifo").arg(&path).status();
    assert!(made.unwrap().success());
    let reload = thread::spawn(move || reloader.reload());
    let mut pipe = std::fs::File::create(path).unwrap();
    app.shutdown_blocking().unwrap();
    write!(pipe, "{}", SMALL.replace("= 2", "= 3")).unwrap();
    drop(pipe);
    let error = reload.join().unwrap().unwrap_err().to_string();
    assert!(error.contains("the app is stopping"), "{error}");
    assert_eq!(mail.settings().core_size, 2);
}
