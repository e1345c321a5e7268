//! Counts of the stored calls, for metrics and the dashboard. Counting reads every row, so it is done
//! aside, on a connection of its own, and whoever asks meanwhile gets the last count.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use tokio::sync::watch;

use super::context::Context;
use super::plan::Function;
use crate::store::calls::Link;
use crate::store::calls::survey::{Group, Standing, groups};

/// After a count, the store is left alone for this many times as long as that took.
const REST: u32 = 10;
/// Anyone may store calls under any name, and a label must be one of few.
const MOST_UNKNOWN: usize = 100;
const OTHERS: &str = "(other functions)";

#[derive(Debug)]
pub(crate) struct Survey {
    #[cfg_attr(not(feature = "dashboard"), expect(dead_code))]
    pub(crate) at: DateTime<Utc>,
    /// Each durable function of this program, and each other name that has calls.
    pub(crate) functions: BTreeMap<String, Counts>,
}

#[derive(Debug, Default)]
pub(crate) struct Counts {
    /// Whether this program has the function.
    pub(crate) is_known: bool,
    by_standing: [(u64, Duration); Standing::ALL.len()],
}

impl Counts {
    /// How many calls have each standing, and the age of the oldest.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Standing, (u64, Duration))> {
        Standing::ALL.into_iter().zip(self.by_standing)
    }
}

pub(crate) struct Surveyor {
    context: Arc<Context>,
    functions: BTreeMap<&'static str, Function>,
    link: tokio::sync::Mutex<Link>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    latest: Option<Arc<Survey>>,
    is_counting: bool,
    /// Whether an operator has changed the calls since the last count began.
    is_outdated: bool,
    /// When the last count ended, and how long it took.
    last: Option<(Instant, Duration)>,
}

impl Surveyor {
    pub(super) fn new(
        context: Arc<Context>,
        functions: BTreeMap<&'static str, Function>,
    ) -> Arc<Self> {
        Arc::new(Self {
            link: context.query_link().into(),
            context,
            functions,
            state: watch::Sender::default(),
        })
    }

    /// The last count. It begins another if that is older than `age`, and the store has had its rest.
    pub(crate) fn latest(self: &Arc<Self>, age: Duration) -> Option<Arc<Survey>> {
        let is_due = self.state.send_if_modified(|state| {
            let has_rested =
                (state.last).is_none_or(|(end, took)| end.elapsed() >= age.max(took * REST));
            let is_due = !state.is_counting && (has_rested || state.is_outdated);
            if is_due {
                (state.is_counting, state.is_outdated) = (true, false);
            }
            is_due
        });
        if is_due {
            (self.context.executors.service()).spawn(Arc::clone(self).count());
        }
        self.state.borrow().latest.clone()
    }

    /// A new count if there may be one within `patience`, and else the last.
    #[cfg(feature = "dashboard")]
    pub(crate) async fn fresh(self: &Arc<Self>, patience: Duration) -> Option<Arc<Survey>> {
        self.latest(Duration::ZERO);
        let mut state = self.state.subscribe();
        _ = tokio::time::timeout(patience, state.wait_for(|it| !it.is_counting)).await;
        self.state.borrow().latest.clone()
    }

    /// An operator has changed the calls, and should see that without waiting out the rest.
    #[cfg(feature = "dashboard")]
    pub(crate) fn hurry(&self) {
        self.state.send_modify(|state| state.is_outdated = true);
    }

    async fn count(self: Arc<Self>) {
        let (began, at) = (Instant::now(), Utc::now());
        // The consumer tells of an outage. The last count stands meanwhile, with its time.
        let groups = groups(&mut *self.link.lock().await).await.ok();
        let took = groups
            .as_ref()
            .map_or(Duration::from_secs(1) / REST, |_| began.elapsed());
        let survey = groups.map(|groups| Survey {
            at,
            functions: self.by_function(groups),
        });
        self.state.send_modify(|state| {
            state.latest = survey.map(Arc::new).or(state.latest.take());
            (state.is_counting, state.last) = (false, Some((Instant::now(), took)));
        });
    }

    fn by_function(&self, mut groups: Vec<Group>) -> BTreeMap<String, Counts> {
        let known = |function: &Function| {
            let counts = Counts {
                is_known: true,
                ..Counts::default()
            };
            (function.task.name().to_string(), counts)
        };
        let mut all = BTreeMap::from_iter(self.functions.values().map(known));
        let most = all.len() + MOST_UNKNOWN;
        groups.sort_unstable_by(|a, b| a.function.cmp(&b.function));
        for group in groups {
            let is_known = self.functions.contains_key(&*group.function);
            let name = match is_known || all.len() < most || all.contains_key(&group.function) {
                true => group.function,
                false => OTHERS.into(),
            };
            let counts = all.entry(name).or_default();
            counts.is_known = is_known;
            let (count, age) = &mut counts.by_standing[group.standing as usize];
            *count += group.count;
            *age = Duration::from_micros(group.age as u64).max(*age);
        }
        all
    }
}
