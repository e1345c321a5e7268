//! What follows a call from its caller: the span, what decorators carry, and the arguments' text.

use std::cell::RefCell;
use std::fmt::Debug;
use std::mem;
use std::sync::Arc;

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

/// Where a call stands in a chain of calls.
#[derive(Clone, Default)]
struct Ancestry {
    depth: u32,
    /// The first caller's span. `None` at depth 0, where it is the call's own.
    root: Option<Arc<Span>>,
}

thread_local! {
    static RUNNING: RefCell<Option<(EnteredSpan, Ancestry)>> = const { RefCell::new(None) };
}

/// An attempt takes it from its call, so that a handle that is kept holds no span open.
pub(crate) struct Context {
    pub(super) span: Span,
    ancestry: Ancestry,
    pub(super) decoration: Option<Decoration>,
}

impl Context {
    pub(crate) fn of(span: Span) -> Self {
        Self {
            span,
            ancestry: Ancestry::default(),
            decoration: None,
        }
    }

    /// The current thread's, unless there is nothing to carry.
    #[inline]
    pub(crate) fn capture(decoration: Option<Decoration>) -> Option<Self> {
        let span = Span::current();
        (!span.is_none() || decoration.is_some()).then(|| Self::inherit(span, decoration))
    }

    fn inherit(span: Span, decoration: Option<Decoration>) -> Self {
        let parent = RUNNING.try_with(|running| {
            let running = running.borrow();
            let (span, Ancestry { depth, root }) = running.as_ref()?;
            let root = root.clone().unwrap_or_else(|| Span::clone(span).into());
            Some((depth + 1, root))
        });
        let context = match parent.ok().flatten() {
            None => Self::of(span),
            Some((LONGEST_CHAIN.., root)) => Self::of(Span::clone(&root)),
            Some((depth, root)) => Self {
                ancestry: Ancestry {
                    depth,
                    root: Some(root),
                },
                ..Self::of(span)
            },
        };
        Self {
            decoration,
            ..context
        }
    }

    /// Runs one stretch of the task's code. Gives the text of a panic that fails the task.
    pub(super) fn around(&mut self, body: &mut dyn FnMut()) -> Result<(), String> {
        // The caller's subscriber may be one that only its own thread has.
        let _subscriber =
            (self.span).with_subscriber(|(_, dispatch)| tracing::dispatcher::set_default(dispatch));
        let span = mem::replace(&mut self.span, Span::none());
        let entered = catch(|| span.entered())?;
        let outer = RUNNING.replace(Some((entered, mem::take(&mut self.ancestry))));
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
