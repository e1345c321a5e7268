//! Which process this is, for someone who has several dashboards open.

use std::env;

pub(super) struct Process {
    pub(super) name: String,
    pub(super) host: String,
}

impl Process {
    pub(super) fn this() -> Self {
        let program = env::current_exe().unwrap_or_default();
        Self {
            name: program
                .file_stem()
                .unwrap_or_default()
                .display()
                .to_string(),
            host: gethostname::gethostname().display().to_string(),
        }
    }
}
