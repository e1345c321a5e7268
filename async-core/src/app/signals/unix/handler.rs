//! The signal handler, and the crate's only `unsafe` code.
//!
//! The handler goes in front of whatever action is in force, and calls that action's handler. A
//! later handler may in turn call ours, as tokio's does, and ours may have to go in front of that
//! one too. So each action that is displaced gets a *layer*: a copy of the handler with an address
//! of its own, which calls that action for ever. No chain can then loop, or outlive what it calls.
//!
//! # Safety
//!
//! - The handler may interrupt any code. It takes no lock, allocates nothing and cannot panic. It
//!   reads atomics and `OnceLock`s that were set before it was installed, calls only what POSIX
//!   lists as async-signal-safe (`clock_gettime`, `getpid`, `raise`, `sigaction`, `write`), and
//!   leaves `errno` as it was.
//! - It writes to a descriptor only while it is counted in `SENDING`, and [`Writer::close`] keeps
//!   the socket open until nothing is.
//! - A displaced handler is called as the kernel would call it: with the signature that its flags
//!   declare, and under its own mask and flags.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, process, ptr, thread};

use libc::{SA_RESTART, SA_SIGINFO, SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM};
use libc::{sigaction as Action, sighandler_t, siginfo_t};

use crate::app::signals::state::{Effect, Signal};

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const SIGNALS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];
static LAYERS: [Handler; 6] = [
    handle::<0>,
    handle::<1>,
    handle::<2>,
    handle::<3>,
    handle::<4>,
    handle::<5>,
];
/// The action that each layer displaced, for each of `SIGNALS`.
static DISPLACED: [[OnceLock<Action>; 6]; 3] = [const { [const { OnceLock::new() }; 6] }; 3];

/// The open [`Writer`]'s socket.
static SOCKET: AtomicI32 = AtomicI32::new(-1);
/// The process that has the writer open, or 0. A forked child has the handler, but no app.
static OWNER: AtomicU32 = AtomicU32::new(0);
static SENDING: AtomicU32 = AtomicU32::new(0);
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

thread_local! {
    /// It has no destructor, so it can be read while the process exits.
    static HAS_OPENED: Cell<bool> = const { Cell::new(false) };
}

/// The socket that the handler writes to. There is one at a time.
pub(super) struct Writer(UnixStream);

impl Writer {
    pub(super) fn open(socket: UnixStream) -> Self {
        LazyLock::force(&EPOCH);
        HAS_OPENED.set(true);
        SOCKET.store(socket.as_raw_fd(), SeqCst);
        OWNER.store(process::id(), SeqCst);
        Self(socket)
    }

    /// Puts the displaced actions back. A layer that is behind another handler stays, and is idle.
    pub(super) fn close(self) -> UnixStream {
        for (signal, displaced) in SIGNALS.into_iter().zip(&DISPLACED) {
            let current = exchange(signal, None);
            if let Some(action) = layer_of(&current).and_then(|layer| displaced[layer].get()) {
                replace(signal, &current, action);
            }
        }
        OWNER.store(0, SeqCst);
        while SENDING.load(SeqCst) > 0 {
            thread::yield_now();
        }
        self.0
    }
}

/// Puts the handler in front. SIGHUP often means "reload", so it is taken only where it is fatal.
pub(super) fn install(even_if_ignored: bool) {
    for (signal, displaced) in SIGNALS.into_iter().zip(&DISPLACED) {
        loop {
            let current = exchange(signal, None);
            let is_wanted = match current.sa_sigaction {
                SIG_DFL => true,
                _ if signal == SIGHUP => false,
                SIG_IGN => even_if_ignored,
                _ => layer_of(&current).is_none(),
            };
            if !is_wanted {
                break;
            }
            let fits = |layer: &OnceLock<Action>| is_same(layer.get_or_init(|| current), &current);
            let Some(layer) = displaced.iter().position(fits) else {
                crate::log::error!("signal {signal} has had too many handlers to be listened to");
                break;
            };
            if replace(signal, &current, &in_front_of(current, LAYERS[layer])) {
                break;
            }
        }
    }
}

fn in_front_of(mut action: Action, handler: Handler) -> Action {
    if !has_handler(&action) {
        action.sa_flags = SA_RESTART as _;
    }
    action.sa_flags |= SA_SIGINFO;
    action.sa_sigaction = handler as sighandler_t;
    action
}

fn has_handler(action: &Action) -> bool {
    ![SIG_DFL, SIG_IGN].contains(&action.sa_sigaction)
}

fn is_same(a: &Action, b: &Action) -> bool {
    a.sa_sigaction == b.sa_sigaction && (!has_handler(a) || a.sa_flags == b.sa_flags)
}

fn layer_of(action: &Action) -> Option<usize> {
    let is_it = |&layer: &Handler| layer as sighandler_t == action.sa_sigaction;
    LAYERS.iter().position(is_it)
}

/// Fails if another thread has installed a handler since `expected` was read, and keeps that one.
fn replace(signal: c_int, expected: &Action, new: &Action) -> bool {
    let found = exchange(signal, Some(new));
    let is_expected = is_same(&found, expected);
    if !is_expected {
        exchange(signal, Some(&found));
    }
    is_expected
}

/// Gives the action in force, and sets `new` if there is one.
fn exchange(signal: c_int, new: Option<&Action>) -> Action {
    // SAFETY: all zeros are a valid `sigaction`, and both pointers are valid for the call. `new`
    // holds the default action, one of `LAYERS`, or what the system gave for this signal.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

extern "C" fn handle<const LAYER: usize>(signal: c_int, info: *mut siginfo_t, data: *mut c_void) {
    let index = SIGNALS.iter().position(|&it| it == signal);
    let Some(displaced) = index.and_then(|index| DISPLACED[index][LAYER].get()) else {
        return;
    };
    let errno = errno::errno();
    let is_handled = has_handler(displaced) || layer_of(&exchange(signal, None)) != Some(LAYER);
    // Before the program's handler, so that the signal is dated before whatever that sets off.
    let is_sent = !(is_handled && signal == SIGHUP) && send(signal, is_handled);
    if !is_sent && !is_handled && displaced.sa_sigaction == SIG_DFL {
        raise_by_default(signal);
    }
    errno::set_errno(errno);
    if has_handler(displaced) {
        let address = displaced.sa_sigaction as *const ();
        // SAFETY: the system gave this address as the signal's handler, and `SA_SIGINFO` says which
        // of the two signatures it has.
        unsafe {
            if displaced.sa_flags & SA_SIGINFO == 0 {
                mem::transmute::<*const (), extern "C" fn(c_int)>(address)(signal);
            } else {
                mem::transmute::<*const (), Handler>(address)(signal, info, data);
            }
        }
    }
}

/// Gives whether an app listens.
fn send(signal: c_int, is_handled: bool) -> bool {
    SENDING.fetch_add(1, SeqCst);
    let is_open = OWNER.load(SeqCst) == process::id();
    if is_open {
        let mut message = [signal as u8; 10];
        message[1] = is_handled.into();
        message[2..].copy_from_slice(&(EPOCH.elapsed().as_nanos() as u64).to_ne_bytes());
        // SAFETY: the buffer is valid for its length, and the socket is open: see the top of the
        // file. It does not block; if it is full, enough signals are waiting in it.
        unsafe { libc::write(SOCKET.load(SeqCst), message.as_ptr().cast(), message.len()) };
    }
    SENDING.fetch_sub(1, SeqCst);
    is_open
}

/// Waits for what [`send`] writes. Fails once the writer has closed.
pub(super) fn read(mut socket: &UnixStream) -> io::Result<Signal> {
    let mut message = [0; 10];
    socket.read_exact(&mut message)?;
    let [number, is_handled, nanos @ ..] = message;
    Ok(Signal {
        number: number.into(),
        at: *EPOCH + Duration::from_nanos(u64::from_ne_bytes(nanos)),
        effect: match (is_handled, number.into()) {
            (1, _) => Effect::Handled,
            (_, SIGHUP) => Effect::Fatal,
            _ => Effect::Capturable,
        },
    })
}

/// Ends the process, as soon as this thread does not block `signal`.
fn raise_by_default(signal: c_int) {
    let mut action = exchange(signal, None);
    action.sa_sigaction = SIG_DFL;
    exchange(signal, Some(&action));
    // SAFETY: it takes no pointer, and the default action runs no code in this process.
    unsafe { libc::raise(signal) };
}

/// Ends the process as `signal` would have, so that its parent sees the same status.
pub(in crate::app::signals) fn end_process(signal: c_int) -> ! {
    raise_by_default(signal);
    // SAFETY: the set is initialised before it is read, and `_exit` runs no code of the program's.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
        // The kernel spares a container's first process. This is the status that a shell gives.
        libc::_exit(128 + signal)
    }
}

/// Keeps the thread that started the app from exiting, as `main` would with an app that it does not
/// drop. The drain must end in [`end_process`]. A task or hook can still exit.
pub(in crate::app::signals) fn hold_exit() {
    static HOLDER: AtomicU32 = AtomicU32::new(0);
    static REGISTERED: Once = Once::new();

    extern "C" fn wait() {
        while HAS_OPENED.get() && HOLDER.load(SeqCst) == process::id() {
            thread::sleep(Duration::from_secs(60));
        }
    }

    HOLDER.store(process::id(), SeqCst);
    // SAFETY: `wait` lives as long as the process, and does not unwind.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(wait) });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_that_interrupts_system_calls_still_does() {
        let mut action = exchange(SIGTERM, None);
        (action.sa_sigaction, action.sa_flags) = (SIG_DFL, 0);
        assert_ne!(in_front_of(action, LAYERS[0]).sa_flags & SA_RESTART, 0);
        action.sa_sigaction = LAYERS[1] as sighandler_t;
        assert_eq!(in_front_of(action, LAYERS[0]).sa_flags & SA_RESTART, 0);
    }
}
