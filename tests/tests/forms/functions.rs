//! Free functions: their arguments, results and bodies.

use std::fmt::Display;
use std::num::ParseIntError;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use async_core::{TaskErrorKind, async_task};

use crate::{executor, start};

#[test]
fn both_kinds_run_on_the_default_executor() {
    #[async_task]
    fn blocking() -> String {
        executor()
    }
    #[async_task]
    async fn r#async(r#type: &'static str) -> String {
        tokio::task::yield_now().await;
        executor() + r#type
    }

    let _app = start();
    assert_eq!(blocking().wait().unwrap(), "default");
    assert_eq!(r#async("!").wait().unwrap(), "default!");
}

#[test]
fn arguments_may_be_patterns() {
    struct Point {
        x: u8,
        y: u8,
    }
    #[async_task]
    fn sum((a, mut b): (u8, u8), Point { x, y }: Point, [first, ..]: [u8; 2], mut c: u8) -> u8 {
        b += a;
        c += b;
        c + x + y + first
    }
    #[async_task]
    async fn extend((ref mut text, _): (String, u8), whole @ (a, _): (u8, u8)) -> String {
        text.push('!');
        format!("{text}{whole:?}{a}")
    }

    let _app = start();
    assert_eq!(
        sum((1, 2), Point { x: 4, y: 8 }, [16, 0], 32)
            .wait()
            .unwrap(),
        63
    );
    assert_eq!(extend(("a".into(), 0), (1, 2)).wait().unwrap(), "a!(1, 2)1");
}

#[test]
fn unused_arguments_live_until_the_task_ends() {
    type Held = Arc<()>;
    #[async_task]
    fn blocking(_: Held, _named: Held, (_, _): (Held, Held), count: Receiver<Held>) -> usize {
        Arc::strong_count(&count.recv().unwrap())
    }
    #[async_task]
    async fn awaiting(_: Held, _named: Held, (_, _): (Held, Held), count: Receiver<Held>) -> usize {
        Arc::strong_count(&count.recv().unwrap())
    }

    let app = start();
    for task in [blocking, awaiting] {
        let (held, (send, count)) = (Held::default(), channel());
        let handle = task(
            held.clone(),
            held.clone(),
            (held.clone(), held.clone()),
            count,
        );
        send.send(held.clone()).unwrap();
        assert_eq!(handle.wait().unwrap(), 6);
        app.idle_blocking();
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

#[test]
fn returns_are_inferred_and_coerced() {
    type Shown = Result<Box<dyn Display + Send>, ParseIntError>;
    #[async_task]
    fn blocking(text: String) -> Shown {
        if text.is_empty() {
            return Ok(Box::new("empty"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }
    #[async_task]
    async fn awaiting(text: String) -> Shown {
        if text.is_empty() {
            return Ok(Box::new("empty"));
        }
        Ok(Box::new(text.parse::<u8>()?))
    }
    #[async_task]
    async fn slice(short: bool) -> &'static [u8] {
        if short { &[1] } else { &[1, 2] }
    }

    let _app = start();
    for task in [blocking, awaiting] {
        let show = |text: &str| {
            task(text.into())
                .wait()
                .unwrap()
                .map(|shown| shown.to_string())
        };
        assert_eq!(show("").unwrap(), "empty");
        assert_eq!(show("7").unwrap(), "7");
        assert!(show("x").is_err());
    }
    assert_eq!(slice(true).wait().unwrap(), [1]);
}

#[test]
fn a_body_may_never_return() {
    #[async_task]
    fn blocking() -> ! {
        panic!("never")
    }
    #[async_task]
    async fn awaiting() -> u8 {
        unimplemented!()
    }

    let _app = start();
    assert_eq!(
        blocking().wait().unwrap_err().kind(),
        TaskErrorKind::Panicked
    );
    assert_eq!(
        awaiting().wait().unwrap_err().kind(),
        TaskErrorKind::Panicked
    );
}

#[test]
fn a_task_may_call_itself() {
    #[async_task]
    async fn factorial(n: u64) -> u64 {
        if n == 0 {
            1
        } else {
            n * factorial(n - 1).await.unwrap()
        }
    }

    let _app = start();
    assert_eq!(factorial(5).wait().unwrap(), 120);
}

#[test]
fn cfg_and_lint_attributes_keep_their_meaning() {
    #[async_task]
    #[cfg(false)]
    fn pick() -> Missing {}
    #[async_task(args(gone, kept))]
    fn pick(#[cfg(false)] gone: Missing, kept: u8, #[expect(unused_variables)] spare: u8) -> u8 {
        #![expect(non_snake_case)]
        let Kept = kept + 1;
        Kept * 2
    }

    let _app = start();
    assert_eq!(pick(1, 0).wait().unwrap(), 4);
}

#[test]
fn a_macro_may_write_the_task() {
    macro_rules! task {
        ($name:ident($argument:ident: $ty:ty) on $executor:literal, $limit:expr, $option:meta, $body:block) => {
            #[async_task(executor = $executor, timeout = $limit, $option)]
            async fn $name($argument: $ty, n: u8) -> ($ty, u8, String) {
                ($body, n, executor())
            }
        };
    }
    task!(double(n: u8) on "mail", 60 * 1000, args(n), { n * 2 });

    let _app = start();
    assert_eq!(double(2, 9).wait().unwrap(), (4, 9, "mail".into()));
}
