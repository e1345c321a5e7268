//! Random calls, and random things done with their handles.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use async_core::{TaskHandle, async_task, is_cancelled};
use fastrand::Rng;
use tests::PATIENCE;

use super::books::{Books, Token};

/// Either way, the id of the call.
type Returned = Result<usize, usize>;

#[derive(Clone, Copy)]
enum Script {
    Succeed,
    Fail,
    Panic,
    /// Makes a call of its own, chosen by this seed.
    Nest(u64),
}

fn perform(token: &Token, script: Script) -> Returned {
    match script {
        Script::Succeed => {}
        Script::Fail => return Err(token.id),
        // Unlike `panic!`, this prints nothing.
        Script::Panic => resume_unwind(Box::new("scripted")),
        Script::Nest(seed) => {
            let mut rng = Rng::with_seed(seed);
            let script = [Script::Succeed, Script::Fail, Script::Panic][rng.usize(0..3)];
            call(&token.books, &mut rng, script).settle();
        }
    }
    Ok(token.id)
}

#[async_task(args(id))]
fn plain(id: usize, token: Token, script: Script) -> Returned {
    token.books.entry(id).starts += 1;
    perform(&token, script)
}

#[async_task(args(id))]
async fn awaiting(id: usize, token: Token, script: Script) -> Returned {
    token.books.entry(id).starts += 1;
    tokio::task::yield_now().await;
    perform(&token, script)
}

#[async_task(executor = "timed", timeout = "1ms", args(id))]
fn endless(id: usize, token: Token) -> Returned {
    token.books.entry(id).starts += 1;
    while !is_cancelled() {
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(id)
}

/// Its end races with its timeout.
#[async_task(executor = "timed", timeout = "1ms", args(id))]
async fn borderline(id: usize, token: Token) -> Returned {
    token.books.entry(id).starts += 1;
    tokio::time::sleep(Duration::from_millis(1)).await;
    Err(id)
}

/// A handle that has yet to be waited for or dropped.
pub(super) struct Kept {
    books: Arc<Books>,
    id: usize,
    handle: TaskHandle<Returned>,
    detach: bool,
}

impl Kept {
    pub(super) fn settle(mut self) {
        if self.detach {
            self.books.entry(self.id).detached = true;
        } else {
            let result = self.handle.wait_timeout(PATIENCE).expect("a handle hangs");
            self.books.note_receipt(self.id, result);
        }
    }
}

fn call(books: &Arc<Books>, rng: &mut Rng, script: Script) -> Kept {
    let token = books.open();
    let id = token.id;
    let (handle, scripted) = match rng.u8(0..200) {
        0 => (endless(id, token), false),
        1 => (borderline(id, token), false),
        2..100 => (plain(id, token, script), true),
        _ => (awaiting(id, token, script), true),
    };
    books.entry(id).may_succeed = scripted && matches!(script, Script::Succeed | Script::Nest(_));
    Kept {
        books: Arc::clone(books),
        id,
        handle,
        detach: rng.bool(),
    }
}

/// Makes `count` calls, and gives the handles that are to outlive the app.
pub(super) fn make(
    books: &Arc<Books>,
    mut rng: Rng,
    count: usize,
    nearly_done: &Sender<()>,
) -> Vec<Kept> {
    let (mut recent, mut lasting) = (Vec::new(), Vec::new());
    for made in 0..count {
        if made == count * 9 / 10 {
            nearly_done.send(()).unwrap();
        }
        let script = match rng.u8(0..10) {
            0 => Script::Fail,
            1 => Script::Panic,
            2 => Script::Nest(rng.u64(..)),
            _ => Script::Succeed,
        };
        recent.push(call(books, &mut rng, script));
        // Acting on any recent call finds some queued, some running and some ended.
        while recent.len() > rng.usize(0..16) {
            let kept = recent.swap_remove(rng.usize(0..recent.len()));
            lasting.extend(act_on(kept, &mut rng));
        }
    }
    lasting.extend(recent);
    lasting
}

fn act_on(mut kept: Kept, rng: &mut Rng) -> Option<Kept> {
    let id = kept.id;
    match rng.u8(0..10) {
        0 => return Some(kept),
        1 => {
            let Kept { books, handle, .. } = kept;
            handle.on_complete(move |result| books.note_receipt(id, result));
            return None;
        }
        2 => {
            kept.books.entry(id).cancelled = true;
            kept.handle.cancel();
            assert!(
                kept.handle.is_done(),
                "a cancel resolves the handle at once"
            );
        }
        3 => {
            kept.books.entry(id).cancelled = true;
            kept.handle = kept.handle.cancel_on_drop();
        }
        _ => {}
    }
    kept.settle();
    None
}
