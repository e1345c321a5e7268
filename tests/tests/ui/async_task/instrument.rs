use async_core::async_task;

#[async_task]
#[instrument]
fn below(n: u8) -> u8 {
    n
}

#[instrument]
#[async_task]
fn above(n: u8) -> u8 {
    n
}

struct Shop;

#[async_task]
impl Shop {
    #[instrument(skip(self))]
    pub async fn in_block(&self) {}
}

fn main() {
    below(1).wait().unwrap();
    above(1).wait().unwrap();
    std::sync::Arc::new(Shop).in_block().wait().unwrap();
}
