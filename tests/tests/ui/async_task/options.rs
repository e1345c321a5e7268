use async_core::async_task;

#[async_task(exector = "mail")]
fn misspelt() {}

#[async_task(value = "mail")]
fn from_spring() {}

#[async_task(priority = 1)]
fn unknown() {}

#[async_task(retry(maxAttempts = 3))]
fn camel_case() -> Result<(), ()> {
    Ok(())
}

#[async_task(timeout = "1s", timeout = "2s")]
fn duplicate() {}

#[async_task]
#[async_task(timeout = "1s")]
fn twice() {}

#[async_task(args(adress))]
fn no_such_argument(_id: u8, address: String) {
    drop(address);
}

#[async_task(args())]
fn no_arguments() {}

#[async_task(skip, timeout = "1s")]
fn skipped() {}

#[async_task(retry(attempts = 3))]
fn returns_nothing() {}

fn main() {
    misspelt().wait().unwrap();
}
