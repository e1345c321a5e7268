//! Cron expressions, durations and next-fire times. No threads or I/O.
