//! One method calls another, and that call goes to the pool too. In Spring it would bypass the
//! proxy, and silently run on the same thread.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use async_core::{App, async_task};

struct Shop {
    name: &'static str,
}

#[async_task]
impl Shop {
    pub(crate) fn place_order(&self, order: u32) {
        let receipt = self.send_receipt(order); // a `TaskHandle`, as for any other caller
        self.log("place_order continues");
        receipt.wait().expect("the receipt is sent");
    }

    pub(crate) fn send_receipt(&self, order: u32) {
        thread::sleep(Duration::from_millis(200));
        self.log(&format!("send_receipt sent #{order}"));
    }

    // A private method stays a plain one.
    fn log(&self, text: &str) {
        let thread = thread::current();
        println!("{}: {text} on {}", self.name, thread.name().unwrap());
    }
}

fn main() -> anyhow::Result<()> {
    let app = App::builder().config_str("").start()?;
    let shop = Arc::new(Shop { name: "books" }); // tasks share their receiver through an `Arc`
    shop.log("main calls");
    shop.place_order(7).wait()?;
    Ok(app.shutdown_blocking()?)
}
