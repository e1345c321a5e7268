#![deny(unused_must_use)]

#[async_core::async_task(durable)]
fn send() {}

fn main() {
    send();
}
