//! An app with durable calls, which a test drives through its standard input: `shop NAME`.

mod functions;
mod orders;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_core::{App, Config, Submit, TaskError, TaskHandle, publish};
use futures_util::future::join_all;
use serde_json::json;
use tests::shop::{self, Act, Answer, Call, Event, Function, Ledger, Request, Sample, Status};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::functions::{Done, Placed};
use self::orders::{Orders, Transaction};

/// What lasts from one request to the next.
struct Shop {
    orders: Arc<Orders>,
    handles: HashMap<u64, TaskHandle<Done>>,
    transaction: Option<Transaction>,
    stream: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

fn options(call: &Call) -> Submit {
    let submit = call.delay.map_or_else(Submit::now, Submit::after);
    match &call.key {
        Some(key) => submit.key(key.as_str()),
        None => submit,
    }
}

fn make(call: Call) -> TaskHandle<Done> {
    let Call { id, act, .. } = call;
    match call.function {
        Function::Plain => functions::plain(id, act),
        Function::Blocking => functions::blocking(id, act),
        Function::Hogging => functions::hogging(id, act),
        Function::Mail => functions::mail(id, act),
        Function::Retried => functions::retried(id, act),
        Function::Ordered(account) => functions::ordered(account, id, act),
        Function::Greet => functions::greet(id),
        Function::Resize => functions::resize(id),
        Function::Bill => functions::bill(id),
        other @ (Function::Published | Function::Audit) => panic!("{other:?} is no task here"),
    }
}

fn submit(call: Call) -> TaskHandle<Done> {
    match (&call.key, call.delay) {
        (None, None) => make(call),
        _ => options(&call).call(|| make(call)),
    }
}

async fn note_if_stored<R>(
    id: u64,
    handle: &TaskHandle<R>,
    ledger: &Ledger,
) -> Result<(), TaskError>
where
    R: Send + 'static,
{
    handle.stored().await?;
    ledger.note(id, Event::Stored);
    Ok(())
}

async fn stream(from: u64, mut end: oneshot::Receiver<()>, ledger: Arc<Ledger>) {
    const AT_ONCE: u64 = 4;
    for first in (from..).step_by(AT_ONCE as usize) {
        let store = async |id| {
            let handle = functions::plain(id, Act::Sleep(fastrand::u64(..20)));
            // A refused call is not in the ledger, and nothing is promised for it.
            _ = note_if_stored(id, &handle, &ledger).await;
        };
        join_all((first..first + AT_ONCE).map(store)).await;
        let pause = Duration::from_millis(20);
        if tokio::time::timeout(pause, &mut end).await.is_ok() {
            return;
        }
    }
}

impl Shop {
    async fn answer(&mut self, request: Request, app: &App, ledger: &Arc<Ledger>) -> Answer {
        Ok(match request {
            Request::Store(calls) => json!(self.store(calls, ledger).await?),
            Request::Detach(calls) => json!(calls.into_iter().map(submit).for_each(drop)),
            Request::Stream(from) => {
                let (end, ended) = oneshot::channel();
                let task = tokio::spawn(stream(from, ended, Arc::clone(ledger)));
                json!(self.stream = Some((end, task)))
            }
            Request::EndStream => {
                let (end, task) = self.stream.take().unwrap();
                drop(end);
                json!(task.await.unwrap())
            }
            Request::Await(id) => json!(self.handles.remove(&id).unwrap().await?.unwrap()),
            Request::CancelHandle(id) => json!(self.handles[&id].cancel()),
            Request::Begin(call) => json!(self.begin(call).await?),
            Request::Commit => json!(self.transaction.take().unwrap().end(true).await),
            Request::RollBack => json!(self.transaction.take().unwrap().end(false).await),
            Request::Echo(sample) => json!(format!("{:?}", echo(sample).await?)),
            Request::Status(key) => json!(app.task(key).status().await?.map(Status::from)),
            Request::Cancel(key) => json!(app.task(key).cancel().await?),
            Request::Retry(key) => json!(app.task(key).retry().await?),
            Request::Delete(key) => json!(app.task(key).delete().await?),
            Request::IsReady => json!(app.health().is_ready()),
            Request::Dead => {
                let letters = app.tasks().dead().await?.into_iter();
                let texts =
                    letters.map(|it| format!("{:?}", (it.function, it.arguments, it.errors)));
                json!(Vec::from_iter(texts))
            }
        })
    }

    async fn store(&mut self, calls: Vec<Call>, ledger: &Ledger) -> Result<(), TaskError> {
        let handles = Vec::from_iter(calls.into_iter().map(|call| (call.id, submit(call))));
        let storing = handles
            .iter()
            .map(|(id, it)| note_if_stored(*id, it, ledger));
        let results = join_all(storing).await;
        self.handles.extend(handles);
        results.into_iter().collect()
    }

    async fn begin(&mut self, call: Call) -> Result<(), TaskError> {
        let (id, options) = (call.id, options(&call));
        let transaction = self.transaction.insert(self.orders.place(id).await);
        match call.function {
            Function::Published => transaction.call(options, || publish(Placed(id))).await,
            _ => transaction.call(options, || make(call)).await,
        }
    }
}

async fn echo(sample: Sample) -> Result<Sample, TaskError> {
    let float = Some(f64::from_bits(sample.float));
    let (text, integers, float) = functions::echo(sample.text, sample.integers, float).await?;
    Ok(Sample {
        text,
        integers,
        float: float.expect("the float became a null").to_bits(),
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let config = Config::load()?;
    let orders = Arc::new(Orders::new(config.get("orders.url")?));
    let builder = App::builder()
        .config(config)
        .manage_arc(Arc::clone(&orders));
    let mut shop = Shop {
        orders,
        handles: HashMap::new(),
        transaction: None,
        stream: None,
    };
    shop::serve(builder, async |request, app, ledger| {
        shop.answer(request, app, ledger).await
    })
    .await
}
