//! The pool threads that run `fn`s: started on demand, parked when idle, ended after `keep_alive`.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use slab::Slab;
use tokio::runtime::Handle;

use super::cycle::Cycle;
use super::record::{Role, Worker};
use super::{Assignment, Workers};
use crate::executor::pool::Slot;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Condvar, MODEL, Mutex, thread};
use crate::task::{Call, Host, Kind, RunOn, block_until};

#[derive(Default)]
pub(in crate::executor) struct Threads {
    list: CachePadded<Mutex<List>>,
    has_backlog: AtomicBool,
}

#[derive(Default)]
struct List {
    /// The last to park is the first to wake: its cache is warm, and the others get to time out.
    idle: Vec<Arc<Mailbox>>,
    handles: Slab<thread::JoinHandle<()>>,
    /// Counts the threads that `handles` has given away for joining too.
    alive: usize,
    /// What came while the most threads that there may be were busy.
    backlog: VecDeque<Assignment>,
}

#[derive(Default)]
struct Mailbox {
    message: Mutex<Option<Message>>,
    sent: Condvar,
}

enum Message {
    Work(Assignment),
    /// The keep-alive settings have changed, or the pool has stopped.
    Reconsider,
}

impl Mailbox {
    fn send(&self, message: Message) {
        *self.message.lock() = Some(message);
        self.sent.notify_one();
    }

    fn receive(&self, limit: Duration) -> Option<Message> {
        if limit.is_zero() {
            return self.message.lock().take();
        }
        let waited = (self.sent).wait_timeout_while(self.message.lock(), limit, |it| it.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

impl Threads {
    pub(in crate::executor) fn count(&self) -> usize {
        self.list.lock().alive
    }

    #[inline]
    pub(super) fn has_backlog(&self) -> bool {
        self.has_backlog.load(Relaxed)
    }

    /// The calls that have a slot, and wait for a thread.
    pub(in crate::executor) fn backlog(&self) -> Vec<Arc<dyn Call>> {
        let call = |assignment: &Assignment| match assignment {
            Assignment::Run(call, _) => Some(Arc::clone(call)),
            Assignment::Search(_) => None,
        };
        self.list.lock().backlog.iter().filter_map(call).collect()
    }

    /// Gives `assignment` to an idle thread or a new one. If the system refuses, it comes back.
    pub(super) fn dispatch(
        &self,
        workers: &Arc<Workers>,
        assignment: Assignment,
    ) -> Result<(), (Assignment, io::Error)> {
        let mut list = self.list.lock();
        let idle = list.idle.pop();
        // A borrower's lender keeps its thread, so a limit on those would deadlock.
        let is_borrowed = matches!(assignment, Assignment::Run(_, Slot::Borrowed(_)));
        if idle.is_none()
            && !is_borrowed
            && list.alive >= workers.pool.settings.get().most_threads()
        {
            list.backlog.push_back(assignment);
            self.has_backlog.store(true, Relaxed);
            drop(list);
            workers.wake_for_backlog();
            return Ok(());
        }
        list.alive += usize::from(idle.is_none());
        drop(list);
        match idle.map_or_else(|| self.start(workers), Ok) {
            Ok(mailbox) => mailbox.send(Message::Work(assignment)),
            Err(error) => {
                self.list.lock().alive -= 1;
                return Err((assignment, error));
            }
        }
        Ok(())
    }

    fn start(&self, workers: &Arc<Workers>) -> io::Result<Arc<Mailbox>> {
        let runtime = workers.runtime.handle(workers, Kind::Blocking)?.clone();
        let mut builder = thread::Builder::new().name(workers.names.next());
        if let bytes @ 1.. = workers.pool.settings.get().stack_size {
            builder = builder.stack_size(bytes);
        }
        let mailbox = Arc::<Mailbox>::default();
        let mut list = self.list.lock();
        let entry = list.handles.vacant_entry();
        let thread = PoolThread {
            workers: Arc::clone(workers),
            host: workers.host(),
            mailbox: Arc::clone(&mailbox),
            key: entry.key(),
        };
        entry.insert(builder.spawn(move || thread.run(&runtime))?);
        Ok(mailbox)
    }

    /// Gives a thread that has nothing to do the oldest of the backlog, or else lists it as idle.
    fn park(&self, mailbox: &Arc<Mailbox>) {
        let mut list = self.list.lock();
        match list.backlog.pop_front() {
            Some(assignment) => {
                self.has_backlog.store(!list.backlog.is_empty(), Relaxed);
                mailbox.send(Message::Work(assignment));
            }
            None => list.idle.push(Arc::clone(mailbox)),
        }
    }

    pub(in crate::executor) fn reconsider(&self) {
        // Under the list's lock, so that this cannot overwrite an assignment.
        (self.list.lock().idle.iter()).for_each(|mailbox| mailbox.send(Message::Reconsider));
    }

    /// Makes each thread end as soon as it is idle, and gives their handles.
    pub(in crate::executor) fn stop(&self) -> Slab<thread::JoinHandle<()>> {
        let handles = std::mem::take(&mut self.list.lock().handles);
        self.reconsider();
        handles
    }
}

struct PoolThread {
    workers: Arc<Workers>,
    host: Arc<dyn Host>,
    mailbox: Arc<Mailbox>,
    key: usize,
}

impl PoolThread {
    fn run(self, runtime: &Handle) {
        let (workers, pool) = (&self.workers, &self.workers.pool);
        let _runtime = (!MODEL).then(|| runtime.enter());
        let _scope = pool.shared.enter();
        let worker = Worker::register(workers, Role::this_thread());
        while let Some(assignment) = self.await_assignment() {
            let mut cycle = Cycle::new(assignment);
            if cycle.searching && workers.pause_before_search(Kind::Blocking).is_some() {
                self.pause_while(|| workers.pause_before_search(Kind::Blocking));
            }
            let entered = worker.enter();
            while let Some(batch) = cycle.next_batch(&worker, &*self.host) {
                while let Some(call) = cycle.next(&worker, &batch) {
                    if pool.settings.is_paced() {
                        self.pause_while(|| workers.pause_before_start(&**call));
                    }
                    call.run(call, &*self.host, RunOn::Thread);
                }
            }
            drop(entered);
            // Idle before the slot is free, or a caller would start a thread that is not needed.
            workers.threads.park(&self.mailbox);
            cycle.end(workers);
        }
    }

    fn pause_while(&self, pause: impl Fn() -> Option<Duration>) {
        while let announced = self.workers.reconsider.listen()
            && let Some(pause) = pause()
        {
            block_until(announced, Some(pause));
        }
    }

    /// Parks until there is work. `None` means that the thread has left the list.
    fn await_assignment(&self) -> Option<Assignment> {
        let idle_since = Instant::now();
        let mut limit = self.time_left(idle_since);
        loop {
            if let Some(Message::Work(assignment)) = self.mailbox.receive(limit) {
                return Some(assignment);
            }
            limit = self.time_left(idle_since);
            if limit.is_zero() {
                if self.retire() {
                    return None;
                }
                // Either work is on its way, or this is a core thread that stays.
                limit = Duration::MAX;
            }
        }
    }

    fn time_left(&self, idle_since: Instant) -> Duration {
        let pool = &self.workers.pool;
        if pool.shared.is_closed() {
            return Duration::ZERO;
        }
        (pool.settings.get().keep_alive).saturating_sub(idle_since.elapsed())
    }

    fn retire(&self) -> bool {
        let pool = &self.workers.pool;
        let settings = pool.settings.get();
        let mut list = self.workers.threads.list.lock();
        let stays = !settings.allow_core_thread_timeout && list.alive <= settings.core_size;
        let place = (list.idle.iter()).position(|mailbox| Arc::ptr_eq(mailbox, &self.mailbox));
        let Some(place) = place.filter(|_| !stays || pool.shared.is_closed()) else {
            return false;
        };
        list.idle.remove(place);
        list.alive -= 1;
        if !pool.shared.is_closed() {
            list.handles.remove(self.key);
        }
        true
    }
}
