//! The work of a start and of a reload grows in step with the configuration. Allocations stand for
//! the work, since comparing two names makes some.

use async_core::{App, ExecutorConfig};

/// Used and unused executors, with keys, placeholders and tables of the application's.
fn text(size: usize) -> String {
    let tables = |n: usize| {
        let name = String::from_iter(format!("{n:04}").bytes().map(|it| char::from(it + b'1')));
        format!(
            "[executors.pool-{n}]\ncore_size = '${{own{n}.size}}'\n[own{n}]\nsize = 2\n\
             [executors.{name}]\n"
        )
    };
    (0..size).map(tables).collect()
}

fn allocations(size: usize) -> [u64; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    std::fs::write(&path, text(size)).unwrap();
    let define = |builder: async_core::AppBuilder, n| {
        builder.executor(format!("POOL_{n}"), ExecutorConfig::new())
    };
    let builder = (0..size).fold(App::builder().config_file(&path), define);
    let mut app = None;
    let start = allocation_counter::measure(|| app = Some(builder.start_test().unwrap()));
    let app = app.unwrap();
    std::fs::write(&path, text(size).replace("size = 2", "size = 3")).unwrap();
    let reload = allocation_counter::measure(|| assert!(!app.reload().unwrap().is_empty()));
    [start.count_total, reload.count_total]
}

#[test]
fn four_times_the_executors_take_four_times_the_work() {
    let (small, large) = (allocations(50), allocations(200));
    for (small, large) in small.into_iter().zip(large) {
        assert!(large < 5 * small, "{small}, then {large}");
    }
}
