//! `[reload] watch = true`, in a process whose log shows each reload.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::Command;

use async_core::{App, Config};
use tests::{Process, eventually};

use crate::rig::Folder;

fn sized(size: usize) -> String {
    format!("[reload]\nwatch = true\n[executors.default]\ncore_size = {size}\nkeep_alive = '9s'\n")
}

/// Saves the sizes 2, 3 and 4, since a watch that is lost with the old file misses the second.
fn follows(mut process: Process, mut save: impl FnMut(usize)) {
    for size in 2..=4 {
        save(size);
        process.await_line(&format!("core_size {} -> {size};", size - 1));
    }
    // The program fails if a thread outlives the shutdown.
    drop(process.child().stdin.take());
    let (status, output) = process.finish();
    assert!(status.success(), "{output}");
}

#[test]
fn a_save_in_place() {
    let folder = Folder::with(&sized(1));
    follows(folder.run(&[]), |size| folder.save(&sized(size)));
}

#[test]
fn a_rename_over_the_file() {
    let folder = Folder::with(&sized(1));
    follows(folder.run(&[]), |size| {
        fs::write(folder.path("app.toml.tmp"), sized(size)).unwrap();
        fs::rename(folder.path("app.toml.tmp"), folder.path("app.toml")).unwrap();
    });
}

#[test]
fn a_move_to_a_backup_and_a_new_file() {
    let folder = Folder::with(&sized(1));
    follows(folder.run(&[]), |size| {
        fs::rename(folder.path("app.toml"), folder.path("app.toml~")).unwrap();
        folder.save(&sized(size));
    });
}

#[test]
fn a_kubernetes_volume() {
    let folder = Folder::empty();
    let publish = |size: usize| {
        let version = format!("..v{size}");
        fs::create_dir(folder.path(&version)).unwrap();
        fs::write(folder.path(&version).join("app.toml"), sized(size)).unwrap();
        symlink(version, folder.path("..data_tmp")).unwrap();
        fs::rename(folder.path("..data_tmp"), folder.path("..data")).unwrap();
        _ = fs::remove_dir_all(folder.path(&format!("..v{}", size - 1)));
    };
    publish(1);
    symlink("..data/app.toml", folder.path("app.toml")).unwrap();
    follows(folder.run(&[]), publish);
}

#[test]
fn a_link_to_a_file_elsewhere() {
    let (folder, elsewhere) = (Folder::empty(), Folder::with(&sized(1)));
    symlink(elsewhere.path("app.toml"), folder.path("app.toml")).unwrap();
    follows(folder.run(&[]), |size| elsewhere.save(&sized(size)));
}

#[test]
fn a_folder_that_is_made_anew() {
    let folder = Folder::empty();
    let publish = |size| {
        _ = fs::remove_dir_all(folder.path("etc"));
        fs::create_dir(folder.path("etc")).unwrap();
        fs::write(folder.path("etc/app.toml"), sized(size)).unwrap();
    };
    publish(1);
    follows(folder.run(&[("APP_CONFIG", "etc/app.toml")]), publish);
}

#[test]
fn a_profile() {
    let folder = Folder::with(&sized(50));
    let publish = |size| fs::write(folder.path("app-prod.toml"), sized(size)).unwrap();
    publish(1);
    follows(folder.run(&[("APP_PROFILE", "prod")]), publish);
}

#[test]
fn a_bad_empty_or_missing_file_is_logged_once_and_changes_nothing() {
    let folder = Folder::with(&sized(1));
    let mut process = folder.run(&[]);
    folder.save("");
    process.await_line("is now empty");
    fs::remove_file(folder.path("app.toml")).unwrap();
    process.await_line("does not exist");
    folder.save(&(sized(2) + "colour = 1"));
    process.await_line("unknown key");
    // Several polls find the same mistake.
    std::thread::sleep(std::time::Duration::from_millis(1600));
    folder.save(&sized(2));
    process.await_line("core_size 1 -> 2;");
    let log = process.lines().join("\n");
    assert_eq!(log.matches("unknown key").count(), 1, "{log}");
}

#[test]
fn a_file_needs_no_final_newline_and_its_writer_need_not_close_it() {
    let folder = Folder::with(&sized(1));
    let mut writers = Vec::new();
    follows(folder.run(&[]), |size| {
        let mut file = File::create(folder.path("app.toml")).unwrap();
        write!(
            file,
            "reload.watch = true\nexecutors.default.core_size = {size}"
        )
        .unwrap();
        writers.push(file);
    });
}

#[test]
fn a_save_after_a_touch() {
    let folder = Folder::with(&sized(1));
    follows(folder.run(&[]), |size| {
        folder.save(&sized(size));
        let mut touch = Command::new("touch");
        touch.args(["-c", "-m"]).arg(folder.path("app.toml"));
        assert!(touch.status().unwrap().success());
    });
}

#[test]
fn a_save_between_loading_and_starting_is_not_missed() {
    let folder = Folder::with(&sized(1));
    let config = Config::load_file(folder.path("app.toml")).unwrap();
    folder.save(&sized(2));
    let app = App::builder().config(config).start_test().unwrap();
    let executor = app.executor("default");
    eventually("it is applied", || executor.settings().core_size == 2);
}

#[test]
fn a_copy_that_sets_the_files_time_afterwards() {
    let folder = Folder::with(&sized(1));
    follows(folder.run(&[]), |size| {
        folder.save(&sized(size));
        let file = File::open(folder.path("app.toml")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    });
}
