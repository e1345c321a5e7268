//! Tasks, late answers and one error handler, for axum.
//!
//! | Spring | Here |
//! |---|---|
//! | `Callable`, `CompletableFuture` | An [`#[async_task]`](macro@crate::async_task) function is a handler as it stands; [`within`] bounds its wait. |
//! | `DeferredResult` | [`Deferred`] and its [`Completer`] |
//! | `@ControllerAdvice` | [`ErrorLayer`], with [`Error`] and [`Result`] |
//!
//! ```
//! use std::time::Duration;
//! use async_core::{async_task, web};
//! use axum::{Router, extract::Path, routing::get};
//!
//! #[async_task(executor = "reports")]
//! fn report(Path(year): Path<u16>) -> web::Result<String> {
//!     Ok(std::fs::read_to_string(format!("reports/{year}.txt"))?)
//! }
//!
//! let routes: Router = Router::new()
//!     .route("/reports/{year}", get(|year| web::within(Duration::from_secs(30), report(year))))
//!     .layer(web::ErrorLayer::new());
//! ```

mod advice;
mod cause;
mod completer;
mod deferred;
mod error;
mod incident;
mod json;
mod layer;
mod page;
mod race;
mod request;
mod view;
mod within;

pub use completer::{Completer, Late};
pub use deferred::Deferred;
pub use error::{Error, OrPublic, Result};
pub use json::Success;
pub use layer::{ErrorLayer, ErrorService, ResponseFuture};
pub use page::ErrorPage;
pub use race::Ending;
pub use view::ErrorView;
pub use within::within;
