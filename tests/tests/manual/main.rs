//! The README and the manual hold together. Their Rust samples are doctests, in `src/manual.rs`.

mod first_run;
mod jobs;
mod page;

use std::fs;

use self::page::Page;

#[test]
fn every_page_is_a_doctest_and_is_listed() {
    let wired = include_str!("../../src/manual.rs");
    let listed = Page::read("README.md").links();
    for Page { name, .. } in Page::all() {
        let line = format!(r#"#[doc = include_str!("../../{name}")]"#);
        assert!(
            wired.contains(&line),
            "tests/src/manual.rs needs a module with {line}"
        );
        assert!(
            name == "README.md" || listed.contains(&name),
            "the README does not link to {name}"
        );
    }
}

#[test]
fn every_toml_sample_is_a_sound_app_toml() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("app.toml");
    let mut loaded = 0;
    for page in Page::all() {
        for sample in page.samples("toml") {
            fs::write(&file, &sample).unwrap();
            if let Err(error) = jobs::builder().config_file(&file).start_test() {
                panic!("{}:\n{sample}\n{error}", page.name);
            }
            loaded += 1;
        }
    }
    assert!(loaded > 0);
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in Page::all() {
        for link in page.links().iter().filter(|link| !link.contains("://")) {
            if !page.reaches(link) {
                broken.push(format!("{}: {link}", page.name));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}
