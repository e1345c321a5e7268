//! Events: `publish` makes an ordinary call of each listener, and joins their handles.

mod listener;
mod table;

use std::any::Any;
use std::sync::Arc;

pub use self::listener::{Delivery, Listener};
pub(crate) use self::table::Listeners;
use self::table::Wanted;
use crate::executor::{self, Capture, DEFAULT, current_values};
use crate::registry::{Registration, TaskFn};
use crate::sync::Mutex;
use crate::task::verdict::NeverFails;
use crate::task::{Args, Async, Group, Once, TaskHandle, waker_fn};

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
    match executor::holding() {
        None => deliver(&event, |_| true).unwrap_or_else(|| relay(event, |_| true)),
        Some(capture) => hold(event, capture),
    }
}

/// Inside [`Submit`](crate::Submit), the durable listeners' calls are made now, so that a delay is
/// stored with them. One call stands for the others.
fn hold<E: Send + 'static>(event: E, capture: Capture) -> TaskHandle<()> {
    let values = current_values();
    let listeners = values.as_ref().and_then(|it| it.get::<Listeners>().ok());
    let Some((values, listeners)) = values.zip(listeners).filter(|(_, listeners)| {
        let all = listeners.of(&event);
        all.iter().any(|it| it.0.is_durable) || all.is_empty() && capture == Capture::Transaction
    }) else {
        return relay(event, |_| true);
    };
    let mut group = Group::held();
    listeners.call(&event, |it| it.is_durable, &values, &mut group);
    if listeners.of(&event).iter().any(|it| !it.0.is_durable) {
        group.add(relay(event, |it| !it.is_durable));
    }
    let handle = group.into_handle(Arc::clone(listeners.executors.timer()));
    handle
        .parts()
        .inspect(|(call, host)| _ = executor::hold_back(call, host, false));
    handle
}

fn relay<E: Send + 'static>(event: E, wanted: Wanted) -> TaskHandle<()> {
    let relayed = Arc::new(Mutex::new(Some(Relayed::Event(event, wanted))));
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
    Event(E, Wanted),
    Delivered(TaskHandle<()>),
}

impl<E: 'static> Relayed<E> {
    /// Takes the state out, and calls the listeners unless that has been done.
    fn deliver(relayed: &Mutex<Option<Self>>) -> Option<Self> {
        let state = relayed.lock().take()?;
        let listeners = match &state {
            Self::Event(event, wanted) => deliver(event, *wanted),
            Self::Delivered(_) => None,
        };
        Some(listeners.map_or(state, |it| Self::Delivered(it.cancel_on_drop())))
    }
}

/// `None` if no app takes this thread's calls.
fn deliver(event: &dyn Any, wanted: Wanted) -> Option<TaskHandle<()>> {
    let values = current_values()?;
    let listeners = values.get::<Listeners>().ok()?;
    listeners.executors.takes_calls().then(|| {
        let mut group = Group::default();
        listeners.call(event, wanted, &values, &mut group);
        group.into_handle(Arc::clone(listeners.executors.timer()))
    })
}
