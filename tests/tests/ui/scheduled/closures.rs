use async_core::{App, Trigger};

fn future_inside(app: &App) {
    _ = app.schedule("job", Trigger::never(), || anyhow::Ok(async {}));
}

fn main() {}
