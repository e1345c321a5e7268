//! Every benchmark. Each file gives one table.

mod cluster;
mod compile;
mod cron;
#[cfg(feature = "dashboard")]
mod dashboard;
mod latency;
mod memory;
mod pending;
mod schedules;
mod service;
mod tcp;
mod throughput;
mod web;
mod wide;
mod work;

use crate::workload::Group;

pub(crate) fn all() -> Vec<Group> {
    vec![
        service::group(),
        throughput::group(),
        latency::group(),
        tcp::group(),
        work::group(),
        memory::group(),
        pending::group(),
        schedules::group(),
        cluster::group(),
        web::group(),
        #[cfg(feature = "dashboard")]
        dashboard::group(),
        wide::group(),
        cron::group(),
        compile::group(),
    ]
}
