//! Every benchmark. Each file gives one table.

mod latency;
mod memory;
mod tcp;
mod throughput;
mod work;

use crate::workload::Group;

pub(crate) fn all() -> Vec<Group> {
    vec![
        throughput::group(),
        latency::group(),
        tcp::group(),
        work::group(),
        memory::group(),
    ]
}
