use async_core::async_task;

#[async_task]
const fn constant() {}

#[async_task]
unsafe fn unchecked() {}

#[async_task]
extern "C" fn foreign() {}

#[async_task]
struct Mailer(String);

trait Notify {
    #[async_task]
    fn notify(&self) -> bool;
}

#[async_task]
impl Mailer {
    fn private(&self) {}
}

#[async_task(skip)]
impl Mailer {}

#[async_task(args(user))]
impl Mailer {
    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn greet(&self) {
        println!("{}", self.name());
    }
}

fn main() {}
