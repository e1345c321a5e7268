//! The attributes of `async-core`.
