use async_core::async_task;
use async_trait::async_trait;

#[async_trait]
trait Notify {
    async fn notify(&self, text: &str) -> bool;
}

struct Mail;

#[async_trait]
impl Notify for Mail {
    #[async_task]
    async fn notify(&self, text: &str) -> bool {
        text.is_empty()
    }
}

struct Chat;

#[async_task]
#[async_trait]
impl Notify for Chat {
    async fn notify(&self, text: &str) -> bool {
        text.is_empty()
    }
}

#[tokio::main]
async fn main() {
    assert!(Mail.notify("").await && Chat.notify("").await);
}
