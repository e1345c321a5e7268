//! Which process this is, for someone who has several dashboards open.

use std::env;

pub(super) struct Process {
    pub(super) name: String,
    pub(super) host: Option<String>,
}

impl Process {
    pub(super) fn this() -> Self {
        let program = env::current_exe().unwrap_or_default();
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
            .or_else(|_| env::var("HOSTNAME"))
            .or_else(|_| env::var("COMPUTERNAME"));
        Self {
            name: program
                .file_stem()
                .unwrap_or_default()
                .display()
                .to_string(),
            host: host.ok().map(|host| host.trim().to_owned()),
        }
    }
}
