//! What a consumer believes of the store's ready calls, and which of them it claims next.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use async_calendar::display_duration;

use super::claim::Origin;
use super::rules::{self, AHEAD};
use crate::config::Consume;
use crate::durable::plan::Function;
use crate::executor::{Executors, Placement};
use crate::log::{self, Throttle};
use crate::store::calls::{Claimed, Cursor, Look, Micros, Pick};
use crate::time::Nanos;

/// A call is committed a little after its `run_at`, so a search begins this much before now.
const LATE_COMMIT: Micros = 1_000_000;
const MOST_AT_ONCE: usize = 2000;

/// The ready calls of one name: those that are to run alone, or the others.
struct Queue {
    name: &'static str,
    is_alone: bool,
    function: Function,
    /// On the app's monotonic clock. `None` if it is empty.
    due: Option<Nanos>,
    from: Cursor,
}

/// This process's durable calls on one executor.
#[derive(Default)]
pub(super) struct Pool {
    /// Claimed, and not over.
    pub(super) calls: usize,
    /// When brief calls have ended within [`AHEAD`], and how many.
    brief: VecDeque<(Instant, usize)>,
    /// The executor's [`busy_mark`](Placement::busy_mark), and since when it has been that.
    mark: Option<(u64, Instant)>,
    /// The mark at which its calls were given back. It gets none until that changes.
    pub(super) stalled_at: Option<u64>,
}

impl Pool {
    pub(super) fn note_brief(&mut self, now: Instant) {
        match self.brief.back_mut() {
            Some((at, count)) if *at == now => *count += 1,
            _ => self.brief.push_back((now, 1)),
        }
    }

    pub(super) fn is_stalled(&mut self, placement: &Placement, now: Instant) -> bool {
        let since = |mark| self.mark.filter(|it| it.0 == mark).unwrap_or((mark, now));
        self.mark = placement.busy_mark().map(since);
        self.mark
            .is_some_and(|(_, since)| now - since >= rules::STALL)
    }

    pub(super) fn target(&mut self, placement: &Placement, now: Instant) -> usize {
        self.stalled_at
            .take_if(|mark| placement.busy_mark() != Some(*mark));
        if self.stalled_at.is_some() {
            return 0;
        }
        self.brief.retain(|(at, _)| now - *at < AHEAD);
        rules::target(placement.slots(), self.brief.iter().map(|it| it.1).sum())
    }
}

/// What a [`Pick`] is for.
pub(super) struct Purpose {
    pub(super) function: Function,
    pub(super) origin: Origin,
}

pub(super) struct Queues {
    /// The one that was served last is last, so that no function's backlog holds up another's calls.
    queues: Vec<Queue>,
    consume: Consume,
    pub(super) pools: HashMap<usize, Pool>,
    /// How many of its calls were claimed to run alone.
    pub(super) alone: usize,
    alone_since: Option<Instant>,
    /// For each name that is not claimed here: its first call, and since when it has been seen due.
    unclaimed: HashMap<String, (i64, Instant, Throttle)>,
}

impl Queues {
    pub(super) fn new(functions: &BTreeMap<&'static str, Function>, consume: Consume) -> Self {
        let queues = functions.iter().flat_map(|(&name, &function)| {
            [false, true].map(|is_alone| Queue {
                name,
                is_alone,
                function,
                due: None,
                from: Cursor::default(),
            })
        });
        Self {
            queues: queues.collect(),
            consume,
            pools: HashMap::new(),
            alone: 0,
            alone_since: None,
            unclaimed: HashMap::new(),
        }
    }

    /// Where the function runs, if this process runs it.
    pub(super) fn placement(&self, executors: &Executors, function: Function) -> Option<Placement> {
        (executors.placement(function.task)).filter(|it| self.consume.includes(it.executor.name()))
    }

    /// The name may have a call that is due. Gives whether its calls are ordered.
    pub(super) fn mark_due(&mut self, name: &str) -> bool {
        let queue = self
            .queues
            .iter_mut()
            .find(|it| it.name == name && !it.is_alone);
        queue.is_some_and(|queue| {
            queue.due = Some(Nanos::MIN);
            queue.function.task.is_ordered
        })
    }

    /// `now` is the app's monotonic time at the look, or a little after.
    pub(super) fn learn(&mut self, look: &Look, now: Nanos) {
        let heads = HashMap::<_, _>::from_iter(look.heads.iter().map(|it| ((&*it.0, it.1), it.2)));
        let recent = Cursor {
            run_at: look.now - LATE_COMMIT,
            id: 0,
        };
        for queue in &mut self.queues {
            let head = heads.get(&(queue.name, queue.is_alone));
            queue.due =
                head.map(|it| now + (Nanos::from(it.run_at) - Nanos::from(look.now)) * 1000);
            queue.from = head.map_or(recent, |&head| head.min(recent));
        }
    }

    /// When the next call that is not due yet will be.
    pub(super) fn next_due(&self, now: Nanos) -> Option<Nanos> {
        (self
            .queues
            .iter()
            .filter_map(|it| it.due)
            .filter(|&due| due > now))
        .min()
    }

    /// Shares each executor's room among the functions that have calls due.
    pub(super) fn picks(
        &mut self,
        executors: &Executors,
        lease: Duration,
        mono: Nanos,
    ) -> Vec<(Pick, Purpose)> {
        let now = Instant::now();
        let due = self
            .queues
            .iter()
            .filter(|it| it.due.is_some_and(|due| due <= mono));
        let due = due.filter_map(|it| Some((it, self.placement(executors, it.function)?)));
        let due = due.filter(|(_, placement)| !placement.executor.is_paused());
        let (alone, mut others): (Vec<_>, Vec<_>) = due.partition(|(queue, _)| queue.is_alone);
        let pick = |queue: &Queue, most, origin| {
            let Queue {
                name,
                is_alone,
                function,
                from,
                ..
            } = *queue;
            (
                Pick::First {
                    function: name,
                    is_alone,
                    from,
                    most,
                },
                Purpose { function, origin },
            )
        };

        // The other calls stand back for one lease at most, since a call may run for hours.
        let has_suspects = self.alone > 0 || !alone.is_empty();
        self.alone_since = has_suspects.then(|| self.alone_since.unwrap_or(now));
        let stands_back = self.alone_since.is_some_and(|since| now - since < lease);
        let is_empty = self.pools.values().all(|pool| pool.calls == 0);
        let suspect = alone
            .first()
            .filter(|_| self.alone == 0 && (is_empty || !stands_back));
        let mut picks = Vec::from_iter(suspect.map(|(queue, _)| pick(queue, 1, Origin::Alone)));
        if stands_back {
            return picks;
        }
        others.sort_by_key(|(_, placement)| placement.index);
        for due in others.chunk_by(|a, b| a.1.index == b.1.index) {
            let pool = self.pools.entry(due[0].1.index).or_default();
            let mut room =
                (pool.target(&due[0].1, now).saturating_sub(pool.calls)).min(MOST_AT_ONCE);
            let share = room.div_ceil(due.len());
            for (queue, _) in due {
                let most = share.min(room);
                room -= most;
                picks.extend((most > 0).then(|| pick(queue, most, Origin::Queue)));
            }
        }
        picks
    }

    /// Gives whether the pick has emptied its queue.
    pub(super) fn note_claimed(&mut self, pick: &Pick, claimed: &[Claimed]) -> bool {
        let &Pick::First {
            function,
            is_alone,
            most,
            ..
        } = pick
        else {
            return false;
        };
        let Some(place) = self
            .queues
            .iter()
            .position(|it| (it.name, it.is_alone) == (function, is_alone))
        else {
            return false;
        };
        let (mut queue, last) = (self.queues.remove(place), claimed.get(most - 1));
        match last {
            Some(last) => queue.from = last.at,
            None => queue.due = None,
        }
        self.queues.push(queue);
        last.is_none()
    }

    /// Warns of calls that this process does not run, and that no other has taken for a lease.
    pub(super) fn warn_of_unclaimed(
        &mut self,
        executors: &Executors,
        look: &Look,
        lease: Duration,
    ) {
        let mut before = std::mem::take(&mut self.unclaimed);
        for (name, _, head) in look
            .heads
            .iter()
            .filter(|it| !it.1 && it.2.run_at <= look.now)
        {
            let known = self.queues.iter().find(|it| it.name == name);
            let why = match known.map(|it| self.placement(executors, it.function)) {
                Some(Some(_)) => continue,
                Some(None) => "`consume` in [durable] leaves them to other processes",
                None => {
                    "this program has no durable function of that name; after a rename, add it to `aliases(..)`"
                }
            };
            let same = before.remove(name).filter(|(id, ..)| *id == head.id);
            let (id, since, warnings) =
                same.unwrap_or((head.id, Instant::now(), Throttle::default()));
            if since.elapsed() >= lease && warnings.allows() {
                let (name, lease) = (log::one_line(name), display_duration(lease));
                log::warn!(
                    "calls of `{name}` are due, and no process has claimed one for over {lease}; {why}"
                );
            }
            self.unclaimed.insert(name.clone(), (id, since, warnings));
        }
    }
}
