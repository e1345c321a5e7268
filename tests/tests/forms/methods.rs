//! Receivers, and what `self` means in the body.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use async_core::{TaskHandle, async_task};

use crate::{executor, start};

#[derive(Clone, Debug)]
struct Count(u8);

fn double(count: &Count) -> u8 {
    count.0 * 2
}

impl Count {
    #[async_task]
    fn load(value: u8) -> Self {
        Self(value)
    }
    #[async_task]
    fn by_value(self) -> u8 {
        self.0
    }
    #[async_task]
    async fn bump(mut self) -> Self {
        self.0 += 1;
        self
    }
    #[async_task]
    fn boxed(self: Box<Self>) -> u8 {
        self.0
    }
    #[async_task]
    async fn by_arc(self: Arc<Self>) -> u8 {
        self.by_arc_ref().await.unwrap()
    }
    #[async_task]
    fn by_arc_ref(self: &Arc<Self>) -> u8 {
        self.0
    }

    #[async_task]
    async fn describe(&self) -> String {
        use std::fmt::{self, Write};
        struct Inner(u8);
        impl fmt::Display for Inner {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(out)
            }
        }
        let mut text = format!("{self:?} {{self}} {}", Inner(self::double(self)));
        write!(text, " {}", self.by_arc_ref().await.unwrap()).unwrap();
        text
    }

    #[async_task(retry(attempts = 3, backoff = 0))]
    fn bump_and_fail(mut self) -> Result<(), String> {
        self.0 += 1;
        Err(format!("{self:?}"))
    }
}

#[test]
fn every_receiver_reaches_the_task() {
    let _app = start();
    let count = Count::load(1).wait().unwrap().bump().wait().unwrap();
    assert_eq!(count.clone().by_value().wait().unwrap(), 2);
    assert_eq!(Box::new(count.clone()).boxed().wait().unwrap(), 2);
    assert_eq!(Arc::new(count).by_arc().wait().unwrap(), 2);
}

#[test]
fn a_shared_self_works_throughout_the_body() {
    let _app = start();
    let described = Arc::new(Count(2)).describe();
    assert_eq!(described.wait().unwrap(), "Count(2) {self} 4 2");
}

#[test]
fn each_attempt_starts_from_the_original_receiver() {
    let _app = start();
    assert_eq!(
        Count(1).bump_and_fail().wait().unwrap(),
        Err("Count(2)".into())
    );
}

#[test]
fn attempts_share_a_shared_receiver() {
    #[derive(Debug)]
    struct Flaky(AtomicU8);
    impl Flaky {
        #[async_task(retry(attempts = 3, backoff = 0))]
        async fn fail(&self) -> Result<(), String> {
            self.0.fetch_add(1, SeqCst);
            Err(format!("{self:?}"))
        }
    }

    let _app = start();
    assert_eq!(
        Arc::new(Flaky(0.into())).fail().wait().unwrap(),
        Err("Flaky(3)".into())
    );
}

#[test]
fn a_trait_object_may_be_real_or_a_mock() {
    trait Notify {
        fn notify(self: Arc<Self>, to: String) -> TaskHandle<String>;
    }
    impl Notify for Count {
        #[async_task(executor = "mail")]
        async fn notify(self: Arc<Self>, to: String) -> String {
            format!("{to} {} {}", self.0, executor())
        }
    }
    struct Mock;
    impl Notify for Mock {
        fn notify(self: Arc<Self>, to: String) -> TaskHandle<String> {
            TaskHandle::ready(to)
        }
    }

    let _app = start();
    let notifiers: [Arc<dyn Notify>; 2] = [Arc::new(Count(1)), Arc::new(Mock)];
    let sent = notifiers.map(|notifier| notifier.notify("ada".into()).wait().unwrap());
    assert_eq!(sent, ["ada 1 mail", "ada"]);
}

#[test]
fn a_macro_may_write_the_method() {
    struct Count(u8);
    macro_rules! method {
        ($name:ident, $this:ident, $value:expr) => {
            impl Count {
                #[async_task]
                fn $name(&$this) -> u8 { $value }
            }
        };
    }
    method!(triple, self, self.0 * 3);

    let _app = start();
    assert_eq!(Arc::new(Count(2)).triple().wait().unwrap(), 6);
}
