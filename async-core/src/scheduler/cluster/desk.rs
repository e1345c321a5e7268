//! All of a replica's posts: gathers what they have to ask into a batch, and hands out the reply.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::effects::Effect;
use super::post::Post;
use super::seat::{Replica, Step, Wants};
use super::ticks::NEVER;
use crate::scheduler::job::Launch;
use crate::scheduler::rules::Calendar;
use crate::store::{Ask, Reply};
use crate::time::{Nanos, Now, SECOND};

/// The most jobs in one exchange, which keeps a server's pause and a reply short.
const BATCH: usize = 500;
/// When the estimate of the store's clock moves by more than this, the posts plan again.
const DRIFT: Nanos = SECOND / 200;

pub(super) struct Desk {
    replica: Replica,
    posts: BTreeMap<Arc<str>, Post>,
    calendar: Calendar,
    /// The store's time minus the monotonic clock's, once the store has answered.
    offset: Option<Nanos>,
    pub(super) stopped: bool,
}

impl Desk {
    pub(super) fn new(replica: Replica) -> Self {
        Self {
            replica,
            posts: BTreeMap::new(),
            calendar: Calendar::default(),
            offset: None,
            stopped: false,
        }
    }

    /// As `touch`, making the post if there is none.
    pub(super) fn post(&mut self, name: &Arc<str>) -> &mut Post {
        let post = self.posts.entry(Arc::clone(name)).or_default();
        post.wake = 0;
        post
    }

    /// The post, which will be asked again.
    pub(super) fn touch(&mut self, name: &str) -> Option<&mut Post> {
        let post = self.posts.get_mut(name)?;
        post.wake = 0;
        Some(post)
    }

    /// Gives the launch back if it can never have the lease.
    pub(super) fn admit(&mut self, launch: Launch) -> Option<Launch> {
        let stopped = self.stopped;
        match self.touch(&launch.record().name) {
            Some(post) if !stopped => post.queue(launch),
            _ => Some(launch),
        }
    }

    pub(super) fn stop(&mut self) -> Vec<Launch> {
        self.stopped = true;
        (self.posts.values_mut().flat_map(Post::take_waiting)).collect()
    }

    pub(super) fn clear(&mut self) -> impl Sized + use<> {
        mem::take(&mut self.posts)
    }

    pub(super) fn owes_release(&self) -> bool {
        self.posts.values().any(|post| post.seat.owes_release())
    }

    pub(super) fn upcoming(&mut self, name: &str, count: usize, now: Now) -> Vec<Nanos> {
        let (now, calendar) = (self.at_store(now), &mut self.calendar);
        let fires = (self.posts.get(name)).map(|post| post.upcoming(name, count, now, calendar));
        calendar.forget();
        fires.unwrap_or_default()
    }

    pub(super) fn next_wake(&self) -> Nanos {
        let wakes = self.posts.values().map(|post| post.wake);
        wakes.min().unwrap_or(NEVER)
    }

    /// Takes the local clock for the store's, and has every post plan again.
    pub(super) fn follow(&mut self, now: Now) {
        self.offset = Some(now.wall - now.mono);
        self.wake_all();
    }

    /// What is to be asked now. Unless it is empty, `hear` or `fail` must follow.
    pub(super) fn gather(&mut self, now: Now, ticks: bool) -> Vec<Ask> {
        let now = self.at_store(now);
        let open = !self.stopped;
        let allowed = Wants {
            ticks: ticks && open,
            manual: open,
            news: open,
        };
        self.posts.retain(|_, post| !post.is_vacant());
        let mut due = Vec::from_iter((self.posts.iter_mut()).filter(|it| it.1.wake <= now.mono));
        // Renewals go first, then whoever has waited longest.
        due.sort_by_key(|(_, post)| (post.seat.deadline(), post.wake));
        let mut asks = Vec::new();
        for (name, post) in due {
            if asks.len() == BATCH {
                break;
            }
            if self.offset.is_some() {
                post.pin(now);
            }
            match post.step(name, &self.replica, allowed, now, &mut self.calendar) {
                Step::Wait(until) => post.wake = until,
                Step::Ask(write) => {
                    post.wake = now.mono;
                    let job = Arc::clone(name);
                    asks.push(Ask { job, write });
                }
            }
        }
        self.calendar.forget();
        asks
    }

    /// `sent` and `received` are monotonic.
    pub(super) fn hear(
        &mut self,
        asks: &[Ask],
        reply: Reply,
        sent: Nanos,
        received: Nanos,
    ) -> Vec<Effect> {
        // The store read its clock between the two. An estimate that fits is kept, so that one
        // slow reply does not spoil it.
        let (least, most) = (reply.now - received, reply.now - sent);
        let offset = self.offset.map_or(least, |old| old.clamp(least, most));
        if (self.offset.replace(offset)).is_some_and(|old| (old - offset).abs() > DRIFT) {
            self.wake_all();
        }
        let now = Now {
            mono: received,
            wall: received + offset,
        };
        let mut effects = Vec::new();
        for (ask, answer) in asks.iter().zip(reply.answers) {
            if let Some(post) = self.posts.get_mut(&ask.job) {
                post.hear(&self.replica, answer, (sent, now), &mut effects);
            }
        }
        effects
    }

    pub(super) fn fail(&mut self, asks: &[Ask], reason: &str) -> Vec<Effect> {
        let fail = |ask: &Ask| self.posts.get_mut(&ask.job)?.fail(reason);
        asks.iter().filter_map(fail).collect()
    }

    pub(super) fn is_cut_off(&self) -> bool {
        self.posts.values().any(Post::is_cut_off)
    }

    /// Gives up the leases that were not renewed in time, and says when the next would be.
    pub(super) fn expire(&mut self, now: Now) -> (Vec<Effect>, Nanos) {
        let lost = Vec::from_iter(self.posts.values_mut().filter_map(|post| post.expire(now)));
        let deadlines = self.posts.values().map(|post| post.seat.deadline());
        (lost, deadlines.min().unwrap_or(NEVER))
    }

    fn wake_all(&mut self) {
        self.posts.values_mut().for_each(|post| post.wake = 0);
    }

    fn at_store(&self, now: Now) -> Now {
        let wall = self.offset.map_or(now.wall, |offset| now.mono + offset);
        Now { wall, ..now }
    }
}
