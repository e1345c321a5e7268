//! Where a durable call begins.

use std::sync::Arc;

use async_calendar::words::fold_name;

use super::context::shut_down;
use super::engine::Engine;
use super::invoke::{self, Attempt};
use super::json::{self, Codec, OrderKey, Storable};
use super::receipt::{Receipt, Resolve};
use super::submitted::Submitted;
use crate::executor::{self, current_values};
use crate::log;
use crate::registry::TaskFn;
use crate::store::calls::NewCall;
use crate::task::verdict::Verdict;
use crate::task::{
    self, Args, HostRef, NO_APP, Promise, Retry, TaskError, TaskErrorKind, TaskHandle,
};

/// In bytes of JSON. An index must hold it.
const LONGEST_ORDER_KEY: usize = 512;
const LONGEST_SUMMARY: usize = 4096;

/// One call of a durable function, as its arguments are gathered.
#[derive(Debug)]
pub struct Call {
    task: &'static TaskFn,
    /// `None` if the caller is a worker, which wants the body.
    row: Option<Result<Draft, String>>,
}

#[derive(Debug, Default)]
struct Draft {
    /// A JSON object, without its braces' end.
    arguments: Vec<u8>,
    order_key: Option<Vec<u8>>,
    summary: Option<String>,
}

impl Call {
    /// A call with no arguments yet.
    pub fn new(task: &'static TaskFn) -> Self {
        let row = (!invoke::is_asked(task)).then(|| Ok(Draft::default()));
        Self { task, row }
    }

    fn write(&mut self, write: impl FnOnce(&mut Draft) -> Result<(), String>) {
        if let Some(Ok(draft)) = &mut self.row
            && let Err(reason) = write(draft)
        {
            self.row = Some(Err(reason));
        }
    }

    /// Adds an argument.
    pub fn argument<T: Storable>(&mut self, name: &str, value: &T) {
        self.write(|Draft { arguments, .. }| {
            arguments.push(if arguments.is_empty() { b'{' } else { b',' });
            let named = json::append(arguments, &name).map(|()| arguments.push(b':'));
            (named.and_then(|()| json::append_checked(arguments, value)))
                .map_err(|reason| format!("argument `{name}` cannot be stored: {reason}"))
        });
    }

    /// Adds the value of `ordered_by`.
    pub fn ordered_by<K: OrderKey>(&mut self, key: impl FnOnce() -> K) {
        self.write(|draft| {
            let json = draft.order_key.insert(Vec::new());
            json::append(json, &key()).map_err(|reason| format!("its `ordered_by` key cannot be stored: {reason}"))?;
            let length = json.len();
            (length <= LONGEST_ORDER_KEY).then_some(()).ok_or_else(|| {
                format!("its `ordered_by` key has {length} bytes of JSON, and the limit is {LONGEST_ORDER_KEY}")
            })
        });
    }

    /// Adds the text of `args(..)`.
    pub fn args(&mut self, args: impl FnOnce() -> Args) {
        self.write(|draft| {
            draft.summary = args()
                .text()
                .map(|text| log::one_line(&&text[..text.floor_char_boundary(LONGEST_SUMMARY)]));
            Ok(())
        });
    }

    /// Submits the call of a `fn`, or runs it for a worker.
    pub fn blocking<R, V: Verdict<R>>(
        self,
        _: V,
        body: impl FnOnce() -> R,
        when: impl Fn(&R) -> Retry,
        codec: Codec<R>,
    ) -> TaskHandle<R>
    where
        R: Send + 'static, // a result crosses threads: write `Box<dyn Error + Send + Sync>`, or `Arc`
    {
        if self.row.is_none() {
            invoke::hand_over(Attempt::Over(invoke::erase::<R, V>(body(), when, &codec)));
        }
        self.submit(codec)
    }

    /// Submits the call of an `async fn`, or gives a worker its future.
    pub fn asynchronous<R, V: Verdict<R>, Fut>(
        self,
        _: V,
        body: impl FnOnce() -> Fut,
        when: impl Fn(&R) -> Retry + Send + 'static,
        codec: Codec<R>,
    ) -> TaskHandle<R>
    where
        R: Send + 'static, // a result crosses threads: write `Box<dyn Error + Send + Sync>`, or `Arc`
        Fut: Future<Output = R> + 'static,
        Fut: Send, // write `Arc` for `Rc`, or keep the value in a `{ block }` that ends before the `.await`
    {
        if self.row.is_none() {
            let codec = Codec { ..codec };
            let erase = move |value| invoke::erase::<R, V>(value, when, &codec);
            invoke::hand_over(Attempt::Future(Box::pin(futures_util::FutureExt::map(
                body(),
                erase,
            ))));
        }
        self.submit(codec)
    }

    fn submit<R: Send + 'static>(self, codec: Codec<R>) -> TaskHandle<R> {
        let Some(draft) = self.row else {
            return TaskHandle::spent();
        };
        let promise = Promise::<R>::named(&self.task.function, executor::holding().is_some());
        let (call, handle) = (promise.call(), promise.handle_later());
        let name = self.task.name();
        let resolve = move |ended: Result<Option<&str>, TaskError>| {
            promise.resolve(ended.and_then(|json| {
                let read = crate::unwind::catch(|| (codec.read)(json)).flatten();
                let reason = |reason| format!("it succeeded, but its result is lost: {reason}");
                read.map_err(|it| TaskError::new(TaskErrorKind::Failed, reason(it)).of(name))
            }));
        };
        handle(submit(self.task, draft, call, Box::new(resolve)))
    }
}

/// Gives the handle's host.
fn submit(
    task: &'static TaskFn,
    draft: Result<Draft, String>,
    call: Arc<dyn task::Call>,
    resolve: Resolve,
) -> HostRef {
    let (executor, refusal) = executor::host_of(task);
    let values = current_values();
    let engine = values.as_deref().and_then(Engine::among);
    let refusal = match (&draft, &engine, &values) {
        (_, None, _) if executor.timer().is_none() => {
            Some(TaskError::new(TaskErrorKind::NotRunning, NO_APP))
        }
        (_, None, _) | (_, _, None) => Some(shut_down()),
        (Err(reason), ..) => Some(TaskError::new(TaskErrorKind::Rejected, reason.clone())),
        (Ok(_), Some(engine), Some(values)) => refusal.or_else(|| {
            // Only a test app starts without a method's instance.
            let needs = engine.0.functions.get(&**task.name())?.invoker.needs;
            let missing = needs.iter().find_map(|need| need(values).err())?;
            Some(TaskError::new(
                TaskErrorKind::NotRunning,
                missing.to_string(),
            ))
        }),
    };
    let Draft {
        mut arguments,
        order_key,
        summary,
    } = draft.unwrap_or_default();
    arguments.extend(if arguments.is_empty() {
        &b"{}"[..]
    } else {
        b"}"
    });
    // As in memory, the functions of one executor share their keys.
    let line =
        order_key.map(|key| format!("{}:{}", fold_name(executor.name()), json::into_text(key)));
    let row = NewCall {
        function: task.name(),
        arguments: json::into_text(arguments),
        summary,
        line,
        ..NewCall::default()
    };
    let receipt = Arc::new(Receipt::new(
        task,
        Arc::clone(&call),
        executor,
        row,
        resolve,
    ));
    let host: HostRef = Arc::new(Arc::new(Submitted {
        engine,
        receipt: Arc::clone(&receipt),
    }));
    let is_held = executor::hold_back(&call, &host, refusal.is_some());
    match refusal {
        Some(error) => receipt.refuse(error),
        None if is_held => {}
        None => host.submit(call),
    }
    host
}
