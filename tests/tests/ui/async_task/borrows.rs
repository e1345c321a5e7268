use async_core::async_task;

#[async_task]
async fn text(name: &str) -> &str {
    name
}

#[async_task]
fn slice(_bytes: &[u8], _fine: &'static str) {}

#[async_task]
fn cow(_text: std::borrow::Cow<'_, str>) {}

struct Account(String);

impl Account {
    #[async_task]
    fn clear(&mut self) {
        self.0.clear();
    }

    #[async_task]
    fn name(&self) -> &str {
        &self.0
    }
}

fn main() {
    let _: usize = text(&String::new()).wait().unwrap().len();
}
