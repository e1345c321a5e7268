use async_core::async_task;

struct Letter;

#[async_task(retry(attempts = 3))]
fn not_clone(_letter: Letter) -> Result<(), ()> {
    Ok(())
}

#[async_task(args(letter))]
async fn not_debug(letter: Letter) {
    drop(letter);
}

#[async_task(retry(attempts = 3))]
fn not_a_result() -> u8 {
    1
}

#[async_task]
async fn wrong_result() -> u8 {
    "one"
}

fn main() {}
