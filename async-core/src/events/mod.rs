//! Events: `publish` makes an ordinary call of each listener, and joins their handles.

mod listener;
mod table;

use std::any::Any;
use std::sync::Arc;

pub use self::listener::{Delivery, Listener};
pub(crate) use self::table::Listeners;
use crate::executor::{self, DEFAULT, current_values};
use crate::registry::{Registration, TaskFn};
use crate::sync::Mutex;
use crate::task::verdict::NeverFails;
use crate::task::{Args, Async, Once, TaskHandle, waker_fn};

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
    let relayed = Arc::new(Mutex::new(Some(Relayed::Event(event))));
    let early = Arc::downgrade(&relayed);
    let relay = move || async move {
        let Some(Relayed::Delivered(listeners)) = Relayed::deliver(&relayed) else {
            return;
        };
        // They have reported their own failures.
        _ = listeners.await;
    };
    let handle =
        executor::call::<_, (), NeverFails, _>(&RELAY, Args::none(), Async(Once(relay)), ());
    if let Some((call, _)) = handle.parts() {
        // An event that is due at once is delivered by its publisher, so that it keeps its order.
        call.header().before_submit(waker_fn(move || {
            if let Some(relayed) = early.upgrade() {
                let state = Relayed::deliver(&relayed);
                *relayed.lock() = state;
            }
        }));
    }
    handle
}

/// What [`RELAY`] finds when it starts.
enum Relayed<E> {
    Event(E),
    Delivered(TaskHandle<()>),
}

impl<E: 'static> Relayed<E> {
    /// Takes the state out, and calls the listeners unless that has been done.
    fn deliver(relayed: &Mutex<Option<Self>>) -> Option<Self> {
        let state = relayed.lock().take()?;
        let listeners = match &state {
            Self::Event(event) => deliver(event),
            Self::Delivered(_) => None,
        };
        Some(listeners.map_or(state, |it| Self::Delivered(it.cancel_on_drop())))
    }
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
