//! The listeners of one app, by the type of their event.

use std::any::{Any, TypeId};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_calendar::words::closest;

use super::listener::{Delivery, Listener};
use crate::config::{Place, Problem, Problems};
use crate::executor::Executors;
use crate::inject::Values;
use crate::task::{Failure, FailureKind, Group};
use crate::unwind::catch;

pub(super) type Wanted = fn(&Listener) -> bool;

pub(crate) struct Listeners {
    by_event: HashMap<TypeId, Vec<(&'static Listener, Delivery)>>,
    pub(super) executors: Arc<Executors>,
}

impl Listeners {
    /// Gives the listeners that an app will have, in the order of their files and lines. A test app
    /// has `only` those that it names, and may lack their values.
    pub(crate) fn check(
        only: Option<&BTreeSet<String>>,
        values: &Values,
        problems: &mut Problems,
    ) -> Vec<&'static Listener> {
        let mut all = Vec::from_iter(inventory::iter::<Listener>);
        all.sort_by_key(|listener| listener.place);
        let Some(only) = only else {
            for Listener {
                name, place, needs, ..
            } in &all
            {
                for missing in needs.iter().filter_map(|need| need(values).err()) {
                    problems.push(Problem::at(
                        &Place::function(name, place.0, place.1),
                        missing.to_string(),
                    ));
                }
            }
            return all;
        };
        let names = || all.iter().map(|listener| listener.name);
        for name in only
            .iter()
            .filter(|name| names().all(|known| known != *name))
        {
            let message = format!("`only_listeners` names `{name}`, but there is no such listener");
            problems.push(Problem::new(None, message).fix(match closest(name, names()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "write `function` or `Type::method`; if it is in a crate that this program never names, add `use that_crate as _;`".into(),
            }));
        }
        all.retain(|listener| only.contains(listener.name));
        all
    }

    pub(crate) fn new(listeners: Vec<&'static Listener>, executors: Arc<Executors>) -> Self {
        let mut by_event = HashMap::<_, Vec<_>>::new();
        for listener in listeners {
            let delivery = (listener.bind)();
            by_event
                .entry(delivery.event)
                .or_default()
                .push((listener, delivery));
        }
        Self {
            by_event,
            executors,
        }
    }

    pub(super) fn of(&self, event: &dyn Any) -> &[(&'static Listener, Delivery)] {
        self.by_event
            .get(&event.type_id())
            .map_or(&[], Vec::as_slice)
    }

    /// Calls the event's listeners that are `wanted`.
    pub(super) fn call(&self, event: &dyn Any, wanted: Wanted, values: &Values, group: &mut Group) {
        for (Listener { name, .. }, delivery) in self.of(event).iter().filter(|it| wanted(it.0)) {
            // Making a call runs user code: `Clone`, `ordered_by`, and the `Debug` for `args`.
            let (kind, cause) = match catch(|| (delivery.call)(values, event, group)) {
                Ok(Ok(())) => continue,
                Ok(Err(missing)) => (FailureKind::NotRunning, format!("did not run: {missing}")),
                Err(panic) => (FailureKind::Panicked, format!("panicked: {panic}")),
            };
            self.executors
                .report(Failure::new(name, "publish", kind, cause));
        }
    }
}
