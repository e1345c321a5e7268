//! The work of a start and of a reload grows in step with the configuration. Allocations stand for
//! the work, since comparing two names makes some.

use async_core::{App, ExecutorConfig, Trigger, component, scheduled};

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

/// Each type gets a job for each method.
macro_rules! jobs {
    ($($owner:ident)*; $methods:tt) => {
        $(jobs!(@one $owner $methods);)*
        const JOBS: &[&[&str]] = &[$(jobs!(@names $owner $methods)),*];
    };
    (@one $owner:ident [$($method:ident)*]) => {
        struct $owner;

        #[component]
        impl $owner {
            $(#[scheduled(cron = "@daily")] fn $method() {})*
        }
    };
    (@names $owner:ident [$($method:ident)*]) => {
        &[$(concat!(stringify!($owner), "::", stringify!($method))),*]
    };
}

jobs!(A B C D E F G H I J K L M N O P; [a b c d e f g h i j k l m n o p]);

/// Of a start with that many configured jobs, adding as many again, and a reload of them all.
fn allocations_for_jobs(size: usize) -> [u64; 3] {
    let names = &JOBS.concat()[..size];
    let table = |(n, name)| format!("[jobs.{name:?}]\ncluster = {}\n", n % 2 == 0);
    let tables = String::from_iter(names.iter().enumerate().map(table));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.toml");
    std::fs::write(&path, &tables).unwrap();
    let builder = App::builder().config_file(&path).only_jobs(names);
    let mut app = None;
    let start = allocation_counter::measure(|| app = Some(builder.start_test().unwrap()));
    let app = app.unwrap();
    let add = allocation_counter::measure(|| {
        for n in 0..size {
            let trigger = Trigger::cron("@daily").cluster();
            app.schedule(n.to_string(), trigger, || ()).unwrap();
        }
    });
    std::fs::write(&path, tables + "[scheduler]\nzone = 'Asia/Shanghai'").unwrap();
    let reload = allocation_counter::measure(|| assert!(!app.reload().unwrap().is_empty()));
    [start.count_total, add.count_total, reload.count_total]
}

#[test]
fn a_job_costs_the_same_work_however_many_there_are() {
    // The first call also reads the zones' rules.
    let [_, none, few, many] = [1, 1, 33, 256].map(allocations_for_jobs);
    for step in 0..3 {
        let each = |all: [u64; 3], added| (all[step] - none[step]) / added;
        let (early, late) = (each(few, 32), each(many, 255));
        // The limit is for comparing each name with all 256 of the program's, chosen or not.
        assert!(
            late <= early + early / 4 && late < 400,
            "step {step}: {early}, then {late}"
        );
    }
}
