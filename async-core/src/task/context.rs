//! What follows a call from its caller: the span, what decorators carry, and the arguments' text.

use std::cell::RefCell;
use std::fmt::Debug;
use std::mem;

use tracing::Span;
use tracing::span::EnteredSpan;

use crate::unwind::catch;

/// The text of the arguments that `args(..)` chose.
#[derive(Debug)]
pub struct Args(pub(super) Option<Box<str>>);

impl Args {
    /// No arguments were chosen.
    #[inline]
    pub const fn none() -> Self {
        Self(None)
    }

    #[inline]
    pub(crate) fn is_none(&self) -> bool {
        self.0.is_none()
    }

    #[cfg(feature = "durable")]
    pub(crate) fn text(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// Formats the arguments now, because the task will consume them.
    pub fn new(args: &[(&str, &dyn Debug)]) -> Self {
        let pairs: Vec<_> = args
            .iter()
            .map(|(name, value)| format!("{name} = {value:?}"))
            .collect();
        Self(Some(pairs.join(", ").into()))
    }
}

/// Wraps each stretch of a task's code: the whole of a `fn`, or one poll of an `async fn`.
pub(crate) type Decoration = Box<dyn FnMut(&mut dyn FnMut()) + Send>;

/// A span keeps its parent open, so tasks that each call the next would grow a chain without end.
/// After this many calls, it starts again from the first caller's span.
const LONGEST_CHAIN: u32 = 32;

/// Where a call that a task has made stands in its chain of calls.
struct Ancestry {
    depth: u32,
    /// The first caller's span.
    root: Span,
}

thread_local! {
    static RUNNING: RefCell<Option<(EnteredSpan, Option<Box<Ancestry>>)>> = const { RefCell::new(None) };
}

/// An attempt takes it from its call, so that a handle that is kept holds no span open.
pub(crate) struct Context {
    pub(super) span: Span,
    ancestry: Option<Box<Ancestry>>,
    pub(super) decoration: Option<Decoration>,
}

impl Context {
    pub(crate) fn of(span: Span) -> Self {
        Self {
            span,
            ancestry: None,
            decoration: None,
        }
    }

    /// The current thread's, whose span is `span`, unless there is nothing to carry.
    #[inline]
    pub(crate) fn capture(span: Span, decoration: Option<Decoration>) -> Option<Self> {
        if span.is_none() && decoration.is_none() {
            return None;
        }
        let ancestry = RUNNING.try_with(|running| {
            let running = running.borrow();
            let (span, parent) = running.as_ref()?;
            let (depth, root) = parent
                .as_ref()
                .map_or((0, &**span), |it| (it.depth, &it.root));
            Some(Ancestry {
                depth: depth + 1,
                root: root.clone(),
            })
        });
        let (span, ancestry) = match ancestry.ok().flatten() {
            Some(Ancestry {
                depth: LONGEST_CHAIN..,
                root,
            }) => (root, None),
            ancestry => (span, ancestry.map(Box::new)),
        };
        Some(Self {
            span,
            ancestry,
            decoration,
        })
    }

    /// Runs one stretch of the task's code. Gives the text of a panic that fails the task.
    pub(super) fn around(&mut self, body: &mut dyn FnMut()) -> Result<(), String> {
        // The caller's subscriber may be one that only its own thread has.
        let _subscriber =
            (self.span).with_subscriber(|(_, dispatch)| tracing::dispatcher::set_default(dispatch));
        let span = mem::replace(&mut self.span, Span::none());
        let entered = catch(|| span.entered())?;
        let outer = RUNNING.replace(Some((entered, self.ancestry.take())));
        let ran = self.decorate(body);
        if let Some((entered, ancestry)) = RUNNING.replace(outer) {
            (self.span, self.ancestry) = (catch(|| entered.exit())?, ancestry);
        }
        ran
    }

    fn decorate(&mut self, body: &mut dyn FnMut()) -> Result<(), String> {
        let Some(decoration) = &mut self.decoration else {
            return catch(body);
        };
        let mut ran = None;
        // Caught inside, so that a decorator gets to undo its work without a guard.
        let decorated =
            catch(|| decoration(&mut || _ = ran.get_or_insert_with(|| catch(&mut *body))));
        match (ran, decorated) {
            (Some(ran), Ok(())) => ran,
            (Some(ran), Err(text)) => {
                crate::log::error!("a decorator panicked after its task had run: {text}");
                ran
            }
            (None, Ok(())) => Err("its decorator did not run it".into()),
            (None, Err(text)) => Err(format!("in its decorator: {text}")),
        }
    }
}
