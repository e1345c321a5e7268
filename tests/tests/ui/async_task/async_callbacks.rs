use async_core::{App, Failure, RejectedCall, TaskHandle};

fn main() {
    TaskHandle::ready(1).on_complete(|_| async {});
    let _ = App::builder().on_failure(async |_: &Failure| {});
    let _ = App::builder().on_rejected(|_: &RejectedCall<'_>| Box::pin(async {}));
    let _ = App::builder().decorator(|| async |task: &mut dyn FnMut()| task());
}
