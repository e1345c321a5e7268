//! An empty value means the default, as in Spring.

use async_core::{App, ExecutorSettings, async_task};

use crate::{assert_one_problem, problems};

fn mail(keys: &str) -> ExecutorSettings {
    let builder = App::builder().config_str(format!("blank = ''\n[executors.mail]\n{keys}"));
    builder.start_test().unwrap().executor("mail").settings()
}

#[test]
fn an_empty_value_is_as_good_as_none() {
    for empty in ["''", "' '", "'${unset:}'", "'${blank}'", "'${blank:5}'"] {
        for key in [
            "core_size",
            "queue_capacity",
            "keep_alive",
            "rejection",
            "stack_size",
        ] {
            assert_eq!(
                mail(&format!("{key} = {empty}")),
                mail(""),
                "{key} = {empty}"
            );
        }
        for key in [
            "shutdown.timeout",
            "reload.watch",
            "scheduler.zone",
            "scheduler.executor",
        ] {
            assert_eq!(problems(&format!("blank = ''\n{key} = {empty}")), []);
        }
    }
}

#[test]
fn it_leaves_the_other_keys_in_force() {
    assert_eq!(mail("core_size = 3\nmax_size = ''").core_size, 3);
}

#[test]
fn a_prefix_may_be_empty_and_the_clusters_keys_may_not() {
    assert_eq!(mail("thread_name_prefix = ''").thread_name_prefix, "");
    assert_one_problem(
        "[cluster]\nurl = '${url:}'\nnamespace = 'a'",
        1,
        &["needs `url`"],
    );
    assert_one_problem(
        "[cluster]\nurl = 'memory:'\nnamespace = ''",
        1,
        &["needs `namespace`"],
    );
}

#[async_task(executor = "${pool:}")]
fn thread_name() -> String {
    std::thread::current().name().unwrap().to_owned()
}

#[test]
fn an_empty_placeholder_names_the_default_executor() {
    for (text, executor) in [
        ("", "default"),
        ("pool = ' '", "default"),
        ("pool = 'mail'", "mail"),
    ] {
        let app = App::builder().config_str(text).start_test().unwrap();
        let name = thread_name().wait().unwrap();
        assert!(name.starts_with(executor), "{text}: {name}");
        assert_eq!(app.executor(executor).stats().succeeded, 1);
    }
}
