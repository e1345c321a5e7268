//! Spring's `@Async` and `@Scheduled`, for Rust.
