//! Tasks, late answers and one error handler, for axum.
