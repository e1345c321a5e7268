//! Events: `publish` makes an ordinary call of each listener, and joins their handles.

mod listener;
mod table;

use std::any::Any;

pub use self::listener::{Delivery, Listener};
pub(crate) use self::table::Listeners;
use crate::executor::{self, DEFAULT, current_values};
use crate::registry::{Registration, TaskFn};
use crate::task::verdict::NeverFails;
use crate::task::{Args, Async, Once, TaskHandle};

/// A call that publishes. It stands for the whole event, where that must be one call: for
/// [`Submit`](crate::Submit) to delay, or for an app that is not running to refuse.
static RELAY: TaskFn = TaskFn::new(
    || "async_core::publish(..)::here",
    DEFAULT,
    file!(),
    line!(),
);

inventory::submit!(Registration(&RELAY));

/// Calls each [`#[listener]`](crate::listener) of the event's type with a clone of it.
///
/// The handle resolves when all have ended, and cancelling it cancels them. Their failures go to the
/// failure handler, not to the handle. With no app running, it resolves to `NotRunning`.
///
/// ```standalone_crate
/// use async_core::{App, listener, publish};
///
/// #[derive(Clone)]
/// struct OrderPlaced(u64);
///
/// #[listener]
/// fn send_receipt(event: OrderPlaced) {
///     println!("receipt for order {}", event.0);
/// }
///
/// let app = App::builder().start()?;
/// publish(OrderPlaced(7)).wait()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn publish<E: Clone + Send + 'static>(event: E) -> TaskHandle<()> {
    if !executor::is_holding_calls()
        && let Some(handle) = deliver(&event)
    {
        return handle;
    }
    let relay = move || async move {
        if let Some(handle) = deliver(&event) {
            // The listeners have reported their own failures.
            _ = handle.cancel_on_drop().await;
        }
    };
    executor::call::<_, (), NeverFails, _>(&RELAY, Args::none(), Async(Once(relay)), ())
}

/// `None` if no app takes this thread's calls.
fn deliver(event: &dyn Any) -> Option<TaskHandle<()>> {
    let values = current_values()?;
    let listeners = values.get::<Listeners>().ok()?;
    listeners
        .executors
        .takes_calls()
        .then(|| listeners.call(event, &values))
}
