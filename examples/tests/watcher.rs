//! Runs the watcher on real folders.
#![cfg(unix)]

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;
use std::process::Command;
use std::thread;

use sha2::{Digest, Sha256};
use tempfile::{TempDir, tempdir};
use tests::{Process, eventually};

/// The start of SHA-256("abc"), from the standard's examples.
const ABC: &str = "ba7816bf8f01cfea";

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn digest(content: impl AsRef<[u8]>) -> String {
    format!("{:.16}", format!("{:x}", Sha256::digest(content)))
}

fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_watcher"));
    command.current_dir("/");
    command.env("APP__JOBS__SCAN__FIXED_DELAY", "20ms");
    command
}

struct Watcher(Process);

impl Watcher {
    fn on(folder: &TempDir) -> Self {
        Self::start(command().arg(folder.path()))
    }

    fn start(command: &mut Command) -> Self {
        let mut watcher = Self(Process::spawn(command));
        watcher.line("Ctrl-C stops");
        watcher
    }

    /// The first line with `text`, past or to come.
    #[track_caller]
    fn line(&mut self, text: &str) -> String {
        let past = self.0.lines().iter().find(|it| it.contains(text)).cloned();
        past.unwrap_or_else(|| self.0.await_line(text))
    }

    /// Waits until a whole scan has begun and ended after this call.
    fn settle(&mut self, folder: &TempDir) {
        for _ in 0..2 {
            let name = format!("marker-{}", self.0.lines().len());
            let marker = folder.path().join(&name);
            File::create(&marker).unwrap();
            self.line(&format!("new     {} {name:?}", digest("")));
            fs::remove_file(marker).unwrap();
            self.line(&format!("removed {} {name:?}", digest("")));
        }
    }

    /// Interrupts it, and gives its output.
    fn stop(self) -> String {
        self.0.signal("INT");
        let (status, output) = self.0.finish();
        assert!(status.success(), "{output}");
        output
    }
}

/// The names of the files that were reported as new, as they were printed.
fn found(output: &str) -> Vec<&str> {
    let name = |line| str::split_once(line, " new     ")?.1.get(17..);
    let names = output.lines().filter_map(name);
    let mut names = Vec::from_iter(names.map(|it| it.split(" (hashed").next().unwrap()));
    names.retain(|name| !name.contains("marker-"));
    names.sort_unstable();
    names
}

fn watch_once(folder: &TempDir, command: &mut Command) -> String {
    let mut watcher = Watcher::start(command);
    watcher.settle(folder);
    watcher.stop()
}

fn last_line(output: &str) -> &str {
    output.lines().last().unwrap()
}

#[test]
fn new_changed_and_removed_files_are_reported_from_their_pools() {
    let folder = folder_with(&[("sub/a.txt", "abc"), ("b.txt", "b")]);
    let mut watcher = Watcher::on(&folder);
    let line = watcher.line(&format!("new     {ABC} \"sub/a.txt\""));
    assert!(line.contains(" report-") && line.contains("(hashed on hash-"));
    watcher.line("\"b.txt\"");

    fs::write(folder.path().join("sub/a.txt"), "xyz").unwrap();
    watcher.line(&format!("changed {} \"sub/a.txt\"", digest("xyz")));
    fs::remove_file(folder.path().join("b.txt")).unwrap();
    watcher.line(&format!("removed {} \"b.txt\"", digest("b")));
    assert!(last_line(&watcher.stop()).contains("summary: 1 files (2 new,"));
}

#[test]
fn content_decides_and_times_do_not() {
    let folder = folder_with(&[("touched", "abc"), ("forged", "abc")]);
    let mut watcher = Watcher::on(&folder);
    watcher.line("\"touched\"");
    watcher.line("\"forged\"");
    let open = |name| File::options().write(true).open(folder.path().join(name));
    open("touched").unwrap().write_all(b"abc").unwrap();
    let mut forged = open("forged").unwrap();
    let modified = forged.metadata().unwrap().modified().unwrap();
    forged.write_all(b"abd").unwrap();
    forged.set_modified(modified).unwrap();
    watcher.line(&format!("changed {} \"forged\"", digest("abd")));
    watcher.settle(&folder);
    let output = watcher.stop();
    assert_eq!(output.matches("\"touched\"").count(), 1, "{output}");
}

#[test]
fn the_cron_job_logs_a_summary_of_an_empty_folder() {
    let folder = folder_with(&[]);
    let mut command = command();
    command.env("APP__JOBS__SUMMARY__CRON", "* * * * * *");
    let line = Watcher::start(command.arg(folder.path())).line("summary: 0 files");
    assert!(line.contains(" scheduler-"), "{line}");
}

#[test]
fn it_stops_by_itself_after_the_time_given() {
    let folder = folder_with(&[]);
    let process = Process::spawn(command().args(["--for", "100ms"]).arg(folder.path()));
    let (status, output) = process.finish();
    assert!(status.success() && last_line(&output).contains("summary:"));
}

#[test]
fn the_current_folder_is_watched_without_what_git_ignores() {
    for in_repository in [true, false] {
        let folder = folder_with(&[
            (".gitignore", "/target\n*.log"),
            (".ignore", "kept"),
            ("app.toml", "the folder's own, which is not read"),
            ("kept", ""),
            ("sub/x.log", ""),
            ("target/big", ""),
        ]);
        if in_repository {
            fs::create_dir(folder.path().join(".git")).unwrap();
            fs::write(folder.path().join(".git/HEAD"), "").unwrap();
        }
        let output = watch_once(&folder, command().current_dir(folder.path()));
        let expected = [".gitignore", ".ignore", "app.toml", "kept"].map(|it| format!("{it:?}"));
        assert_eq!(found(&output), expected);
    }
}

#[test]
fn odd_names_stay_on_one_line() {
    let folder = folder_with(&[("two\nlines", ""), ("\x1b[2J", ""), ("- é 文", "")]);
    let mut expected = vec![r#""- é 文""#, r#""\u{1b}[2J""#, r#""two\nlines""#];
    if cfg!(target_os = "linux") {
        let name: &OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b"z\xff");
        File::create(folder.path().join(name)).unwrap();
        expected.push(r#""z\xFF""#);
    }
    let output = watch_once(&folder, command().arg(folder.path()));
    assert_eq!(found(&output), expected);
}

#[test]
fn links_and_fifos_are_passed_over() {
    let (folder, outside) = (folder_with(&[("a", "")]), folder_with(&[("secret", "")]));
    let at = |name| folder.path().join(name);
    symlink(outside.path().join("secret"), at("file")).unwrap();
    symlink(folder.path(), at("loop")).unwrap();
    symlink("nowhere", at("dangling")).unwrap();
    let made = Command::new("mkfifo").arg(at("fifo")).status();
    assert!(made.unwrap().success());
    // FOLDER itself may be a link.
    let output = watch_once(&folder, command().arg(at("loop")));
    assert_eq!(found(&output), ["\"a\""]);
    assert!(last_line(&output).ends_with(" 0 failures"), "{output}");
}

/// Moves `inner` so deep into `folder` that paths into it are too long to open, even for root.
fn bury(inner: &Path, folder: &Path) {
    let mut deepest = folder.to_owned();
    while fs::create_dir(deepest.join("d".repeat(100))).is_ok() {
        deepest.push("d".repeat(100));
    }
    fs::rename(inner, deepest).unwrap();
}

#[test]
fn what_cannot_be_read_reaches_the_handler_once_and_the_rest_go_on() {
    let file = format!("inner/{}file", "f".repeat(200));
    let in_subfolder = format!("inner/{}subfolder/x", "s".repeat(200));
    let folder = folder_with(&[(&file, ""), (&in_subfolder, ""), ("fine", "abc")]);
    bury(&folder.path().join("inner"), folder.path());
    let output = watch_once(&folder, command().arg(folder.path()));
    for name in ["file", "subfolder"] {
        let report = format!("{name}\") on executor `hash` failed: File name too long");
        assert_eq!(output.matches(&report).count(), 1, "{output}");
    }
    assert_eq!(found(&output), ["\"fine\""]);
}

fn many_files(count: usize) -> TempDir {
    let folder = folder_with(&[]);
    for number in 0..count {
        fs::write(folder.path().join(number.to_string()), "abc").unwrap();
    }
    folder
}

#[test]
fn a_large_folder_is_counted_in_full_and_shown_in_part() {
    let folder = many_files(5000);
    let mut watcher = Watcher::on(&folder);
    watcher.line(" more changes");
    let output = watcher.stop();
    // The 64 files that were in hand as the first scan ended may be shown by later ones.
    assert!((50..=114).contains(&found(&output).len()), "{output}");
    assert!(last_line(&output).contains("summary: 5000 files"));
    assert!(!output.contains("WARN"), "{output}");
}

#[test]
fn ctrl_c_in_the_middle_of_a_scan_drains() {
    let folder = many_files(5000);
    let mut command = command();
    command.env("APP__WATCHER__LINES_PER_SCAN", "5000");
    let mut watcher = Watcher::start(command.arg(folder.path()));
    watcher.line(ABC);
    let output = watcher.stop();
    let count = found(&output).len();
    let summary = format!("{count} files ({count} new, 0 changed, 0 removed), 0 failures");
    assert!(last_line(&output).ends_with(&summary), "{output}");
}

#[test]
fn a_large_file_has_the_right_digest_and_a_vast_one_holds_up_nothing() {
    let folder = folder_with(&[]);
    for (name, len) in [("large", 32 << 20), ("vast", 1 << 40)] {
        let sparse = File::create(folder.path().join(name)).unwrap();
        sparse.set_len(len).unwrap();
    }
    let mut watcher = Watcher::on(&folder);
    watcher.line("83ee47245398adee \"large\"");
    watcher.settle(&folder);
    assert_eq!(found(&watcher.stop()), ["\"large\""]);
}

#[test]
fn files_that_change_or_vanish_while_hashed_give_no_failure_and_no_torn_digest() {
    const LEN: usize = 1 << 20;
    let folder = folder_with(&[("busy", &"\0".repeat(LEN))]);
    let busy = File::options().write(true).open(folder.path().join("busy"));
    let mut command = command();
    command.env("APP__WATCHER__LINES_PER_SCAN", "5000");
    let (busy, mut watcher) = (busy.unwrap(), Watcher::start(command.arg(folder.path())));
    // The first byte leads and the last follows, so the last is never ahead in a true state.
    let mut states = vec![(0, 0)];
    for byte in 1..=20 {
        for (offset, state) in [(0, (byte, byte - 1)), (LEN - 1, (byte, byte))] {
            busy.write_all_at(&[byte], offset as u64).unwrap();
            states.push(state);
        }
        let fleeting = Vec::from_iter((0..20).map(|it| folder.path().join(format!("{byte}-{it}"))));
        fleeting.iter().for_each(|it| fs::write(it, "").unwrap());
        thread::sleep(std::time::Duration::from_millis(15));
        fleeting.iter().for_each(|it| fs::remove_file(it).unwrap());
    }
    let digests = Vec::from_iter(states.into_iter().map(|(first, last)| {
        let mut content = vec![0; LEN];
        (content[0], content[LEN - 1]) = (first, last);
        digest(content)
    }));
    eventually("the last state is reported", || {
        let last = digests.last().unwrap();
        watcher.0.lines().iter().any(|line| line.contains(last))
    });
    let output = watcher.stop();
    for line in output.lines().filter(|line| line.contains("\"busy\"")) {
        assert!(digests.iter().any(|it| line.contains(it)), "{line}");
    }
    assert!(last_line(&output).ends_with(" 0 failures"), "{output}");
}

#[test]
fn a_bad_command_line_is_refused_with_its_cause() {
    let folder = folder_with(&[("file", "")]);
    for (args, cause) in [
        (&["missing"][..], "cannot watch \"missing\": No such file"),
        (&["file"], "cannot watch \"file\": Not a directory"),
        (&["--for"], "--for needs a time"),
        (&["--for", "soon"], "soon"),
        (&["--fro", "1s"], "unknown option \"--fro\""),
        (&[".", "."], "only one FOLDER"),
    ] {
        let process = Process::spawn(command().current_dir(folder.path()).args(args));
        let (status, output) = process.finish();
        assert_eq!(status.code(), Some(2), "{output}");
        assert!(output.contains(cause), "{output}");
        assert!(output.contains("Usage"), "{output}");
    }
}
