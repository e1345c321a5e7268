//! The pool threads that run `fn`s: started on demand, parked when idle, ended after `keep_alive`.

use std::io;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use slab::Slab;
use tokio::runtime::Handle;

use super::Executor;
use super::pool::Pool;
use super::seat::{Role, Seat};
use super::shift::{Order, Shift};
use super::stream::{NAP, Standby};
use crate::sync::{Condvar, MODEL, Mutex, thread};
use crate::task::{Lane, Pace, Venue, block_until};

#[derive(Default)]
pub(super) struct Threads(Mutex<Roster>);

#[derive(Default)]
struct Roster {
    /// The last to park is the first to wake: its cache is warm, and the others get to time out.
    idle: Vec<Arc<Mailbox>>,
    handles: Slab<thread::JoinHandle<()>>,
    /// Counts the threads that `handles` has given away for joining too.
    alive: usize,
}

#[derive(Default)]
struct Mailbox {
    letter: Mutex<Option<Letter>>,
    delivered: Condvar,
}

enum Letter {
    Work(Order),
    /// The keep-alive settings have changed, or the pool has stopped.
    Reconsider,
}

impl Mailbox {
    fn post(&self, letter: Letter) {
        *self.letter.lock() = Some(letter);
        self.delivered.notify_one();
    }

    fn collect(&self, patience: Duration) -> Option<Letter> {
        if patience.is_zero() {
            return self.letter.lock().take();
        }
        let waited = self
            .delivered
            .wait_timeout_while(self.letter.lock(), patience, |it| it.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

impl Threads {
    pub(super) fn count(&self) -> usize {
        self.0.lock().alive
    }

    /// Gives `order` to an idle thread or a new one. If the system refuses, the order comes back.
    pub(super) fn dispatch(
        &self,
        pool: &Arc<Pool>,
        order: Order,
    ) -> Result<(), (Order, io::Error)> {
        let idle = self.0.lock().idle.pop();
        let mailbox = match idle.map_or_else(|| self.start(pool), Ok) {
            Ok(mailbox) => mailbox,
            Err(error) => return Err((order, error)),
        };
        mailbox.post(Letter::Work(order));
        Ok(())
    }

    fn start(&self, pool: &Arc<Pool>) -> io::Result<Arc<Mailbox>> {
        let runtime = pool.runtime.handle(pool, Lane::Blocking)?.clone();
        let mut builder = thread::Builder::new().name(pool.names.next());
        if let bytes @ 1.. = pool.settings().stack_size {
            builder = builder.stack_size(bytes);
        }
        let mailbox = Arc::<Mailbox>::default();
        let mut roster = self.0.lock();
        let entry = roster.handles.vacant_entry();
        let worker = Worker {
            pool: Arc::clone(pool),
            mailbox: Arc::clone(&mailbox),
            key: entry.key(),
        };
        entry.insert(builder.spawn(move || worker.run(&runtime))?);
        roster.alive += 1;
        Ok(mailbox)
    }

    pub(super) fn reconsider(&self) {
        // Under the roster's lock, so that this cannot overwrite an order.
        self.0
            .lock()
            .idle
            .iter()
            .for_each(|mailbox| mailbox.post(Letter::Reconsider));
    }

    /// Makes each thread end as soon as it is idle, and gives their handles.
    pub(super) fn stop(&self) -> Slab<thread::JoinHandle<()>> {
        let handles = std::mem::take(&mut self.0.lock().handles);
        self.reconsider();
        handles
    }
}

struct Worker {
    pool: Arc<Pool>,
    mailbox: Arc<Mailbox>,
    key: usize,
}

impl Worker {
    fn run(self, runtime: &Handle) {
        let _runtime = (!MODEL).then(|| runtime.enter());
        let _scope = self.pool.shared.enter();
        let host = Executor::new(&self.pool);
        let seat = Seat::take(&self.pool, Role::Worker(Lane::Blocking));
        let mut pace = Pace::default();
        while let Some(order) = self.await_order() {
            let mut shift = Shift::new(order);
            let mut standby = Standby::default();
            while shift.is_searching() && standby.should_nap(&self.pool) {
                block_until(self.pool.stream.ended(), Some(NAP));
            }
            let seated = seat.enter();
            while let Some(batch) = shift.next_batch(&seat, &mut pace) {
                while let Some(call) = shift.next(&seat, &batch) {
                    call.run(call, &host, Venue::Thread);
                }
            }
            drop(seated);
            // Idle before the slot is free, or a caller would start a thread that is not needed.
            self.pool
                .threads
                .0
                .lock()
                .idle
                .push(Arc::clone(&self.mailbox));
            shift.end(&self.pool);
        }
    }

    /// Parks until there is an order. `None` means that the thread has left the roster.
    fn await_order(&self) -> Option<Order> {
        let idle_since = Instant::now();
        let mut patience = self.patience(idle_since);
        loop {
            if let Some(Letter::Work(order)) = self.mailbox.collect(patience) {
                return Some(order);
            }
            patience = self.patience(idle_since);
            if patience.is_zero() {
                if self.retire() {
                    return None;
                }
                // Either an order is on its way, or this is a core thread that stays.
                patience = Duration::MAX;
            }
        }
    }

    fn patience(&self, idle_since: Instant) -> Duration {
        if self.pool.shared.is_closed() {
            return Duration::ZERO;
        }
        self.pool.keep_alive().saturating_sub(idle_since.elapsed())
    }

    fn retire(&self) -> bool {
        let settings = self.pool.settings();
        let mut roster = self.pool.threads.0.lock();
        let stays = !settings.allow_core_thread_timeout && roster.alive <= settings.core_size;
        let place = roster
            .idle
            .iter()
            .position(|mailbox| Arc::ptr_eq(mailbox, &self.mailbox));
        let Some(place) = place.filter(|_| !stays || self.pool.shared.is_closed()) else {
            return false;
        };
        roster.idle.remove(place);
        roster.alive -= 1;
        if !self.pool.shared.is_closed() {
            roster.handles.remove(self.key);
        }
        true
    }
}
