//! The release after `shop`, with only the functions that it changes: `shop_next NAME`.

use async_core::{App, Inject, async_task};
use serde_json::Value;
use tests::shop::{self, Event, Function, Ledger, Request};

fn note(ledger: &Ledger, id: u64, saw: String) -> String {
    ledger.note(id, Event::Saw(saw));
    ledger.note(id, Event::Succeeded);
    ledger.process().into()
}

#[async_task(durable, aliases("greet"))]
fn welcome(id: u64, #[inject] ledger: Inject<Ledger>) -> String {
    note(&ledger, id, "welcome".into())
}

#[async_task(durable)]
fn resize(id: u64, width: Option<u32>, #[inject] ledger: Inject<Ledger>) -> String {
    note(&ledger, id, format!("resize to {width:?}"))
}

#[async_task(durable)]
fn bill(id: u64, currency: String, #[inject] ledger: Inject<Ledger>) -> String {
    note(&ledger, id, format!("bill in {currency}"))
}

#[async_task(durable)]
fn audit(id: u64, #[inject] ledger: Inject<Ledger>) -> String {
    note(&ledger, id, "audit".into())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    shop::serve(App::builder(), async |request, _, ledger| {
        let Request::Store(calls) = request else {
            panic!("this release only stores calls, and cannot {request:?}");
        };
        for call in calls {
            let handle = match call.function {
                Function::Greet => welcome(call.id),
                Function::Resize => resize(call.id, Some(640)),
                Function::Bill => bill(call.id, "EUR".into()),
                Function::Audit => audit(call.id),
                other => panic!("this release has no {other:?}"),
            };
            handle.stored().await?;
            ledger.note(call.id, Event::Stored);
        }
        Ok(Value::Null)
    })
    .await
}
