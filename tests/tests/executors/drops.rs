//! A user's values drop inside a tokio runtime, whichever thread ends their call.

use async_core::{TaskErrorKind, async_task};

use crate::rig::{Events, Kind, Rig, error};

/// Like a pooled connection, which goes back to its pool in a task. Notes whether that could run.
#[derive(Debug)]
struct Connection(Events<bool>);

impl Drop for Connection {
    fn drop(&mut self) {
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => _ = runtime.spawn(self.0.note(true)),
            Err(_) => self.0.push(false),
        }
    }
}

#[async_task(executor = "pool")]
fn pass_on(connection: Connection, fails: bool) -> Result<Connection, Connection> {
    if fails {
        Err(connection)
    } else {
        Ok(connection)
    }
}

fn assert_returned(returned: &Events<bool>, count: usize) {
    tests::eventually("all have dropped", || returned.all().len() == count);
    assert_eq!(returned.all(), vec![true; count]);
}

#[test]
fn the_arguments_of_a_call_that_never_starts() {
    for policy in ["abort", "discard_oldest"] {
        let rig = Rig::new(&format!(
            "core_size = 1, queue_capacity = 1, rejection = '{policy}'"
        ));
        let returned = Events::default();
        let call = || pass_on(Connection(returned.clone()), false);
        rig.occupy(Kind::Plain, 1);
        let cancelled = call();
        cancelled.cancel();
        assert_eq!(error(cancelled), TaskErrorKind::Cancelled);
        let _queued_and_refused = (call(), call());
        assert_returned(&returned, 2);
    }
}

#[test]
fn a_result_or_an_error_that_nobody_takes() {
    let rig = Rig::new("");
    let returned = Events::default();
    let [value, failure, passed] =
        [false, true, false].map(|fails| pass_on(Connection(returned.clone()), fails));
    rig.app.idle_blocking();
    drop((value, failure));
    passed.on_complete(drop);
    assert_returned(&returned, 3);
}
