//! Configuration, as an application meets it.

mod empty_values;
mod files;
mod layers;
mod mistakes;
mod own_tables;

use async_core::{App, Problem};

/// What stops an app from starting with `text` as its file.
fn problems(text: &str) -> Vec<Problem> {
    match App::builder().config_str(text).start_test() {
        Ok(_) => Vec::new(),
        Err(error) => error.problems().to_vec(),
    }
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Asserts that `text` has exactly one problem, on `line`, which mentions all of `parts`.
#[track_caller]
fn assert_one_problem(text: &str, line: usize, parts: &[&str]) {
    let found = problems(text);
    assert_eq!(found.len(), 1, "{text}\n{found:#?}");
    assert_eq!(
        found[0].place(),
        Some(format!("config_str:{line}")),
        "{text}"
    );
    assert_mentions(&found[0].to_string(), parts);
}
