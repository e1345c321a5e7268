//! The attribute on an `impl` block.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};
use std::time::Duration;

use async_core::{App, TaskHandle, async_task, async_task as background, component, scheduled};
use tests::PATIENCE;

use crate::{executor, start, start_reporting};

struct Shop<T>(T);

#[async_task(executor = "shop", args(order), retry(attempts = 2, backoff = 0))]
impl<T: Send + Sync + 'static> Shop<T> {
    const OPEN: bool = true;

    pub(crate) fn new(stock: T) -> Arc<Self> {
        Arc::new(Self(stock))
    }
    pub(crate) fn inherits(&self) -> String {
        executor()
    }
    pub(crate) async fn sibling(&self) -> String {
        self.own().await.unwrap()
    }
    pub(crate) fn refuse(&self, order: u8) -> Result<(), u8> {
        Err(order)
    }
    #[async_core::async_task("mail")]
    pub(crate) fn own(&self) -> String {
        executor()
    }
    #[background]
    pub(crate) fn renamed(&self) -> String {
        executor()
    }
    #[cfg_attr(true, async_task(executor = "mail"))]
    pub(crate) fn conditional(&self) -> String {
        executor()
    }
    #[async_task(skip)]
    pub(crate) fn stock(&self) -> &T {
        &self.0
    }
    #[cfg(false)]
    pub(crate) fn absent(&self) -> Missing {}
    fn is_open(&self) -> bool {
        Self::OPEN
    }
}

#[test]
fn a_methods_own_attribute_wins() {
    let _app = start();
    let shop = Shop::new(());
    let handles = [
        shop.inherits(),
        shop.own(),
        shop.sibling(),
        shop.renamed(),
        shop.conditional(),
    ];
    assert_eq!(
        handles.map(|handle| handle.wait().unwrap()),
        ["shop", "mail", "mail", "default", "mail"]
    );
}

#[test]
fn private_and_skipped_methods_stay_plain() {
    let shop = Shop::new(7);
    assert_eq!((shop.is_open(), shop.stock()), (true, &7));
}

#[test]
fn the_blocks_options_reach_the_methods_they_fit() {
    let (_app, reports) = start_reporting();
    Shop::new(()).refuse(7);
    assert_eq!(
        reports.recv_timeout(PATIENCE).unwrap(),
        "Shop::refuse | order = 7 | 7"
    );
}

#[test]
fn a_traits_methods_all_count_as_public() {
    trait Locate {
        fn locate(self: Arc<Self>) -> TaskHandle<String>;
    }
    #[async_task(executor = "maps")]
    impl Locate for Shop<u8> {
        async fn locate(self: Arc<Self>) -> String {
            executor()
        }
    }

    let _app = start();
    assert_eq!(Shop::new(0).locate().wait().unwrap(), "maps");
}

#[tokio::test]
async fn a_components_schedule_may_be_conditional() {
    struct Cache(AtomicU8);
    #[component]
    impl Cache {
        #[cfg_attr(test, inline, scheduled(initial_delay = "1s"))]
        #[cfg_attr(test, cfg_attr(not(test), scheduled(initial_delay = "2s")))]
        fn in_tests(&self) {
            self.0.fetch_add(1, SeqCst);
        }
        #[cfg_attr(not(test), scheduled(initial_delay = "1s"))]
        #[expect(dead_code, reason = "no job calls it")]
        fn in_service(&self) {}
    }
    let start = |job| {
        App::builder()
            .only_jobs([job])
            .manage(Cache(0.into()))
            .start_test()
    };

    assert!(start("Cache::in_service").is_err());
    let app = start("Cache::in_tests").unwrap();
    app.advance(Duration::from_secs(60)).await;
    assert_eq!(app.get::<Cache>().0.load(SeqCst), 1);
}
