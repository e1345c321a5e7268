//! An error's chain of causes.

use std::error::Error;
use std::io;

use super::error::TaskErrorKind;

/// Ends the walk along a chain of causes that loops.
const LONGEST_CHAIN: usize = 64;

pub(crate) fn chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        // The `source` of an `io::Error` skips the error that it wraps.
        match error.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => error.source(),
        }
    })
    .take(LONGEST_CHAIN)
}

/// Every message in the chain, outermost first, but for those that a wrapper has quoted.
pub(crate) fn text(error: &(dyn Error + 'static)) -> String {
    let join = |text: String, next: String| match text.ends_with(&format!(": {next}")) {
        false if text != next => format!("{text}: {next}"),
        _ => text,
    };
    // A `TaskError` has its kind in the middle of its own message.
    let links = chain(error).enumerate();
    let links = links.filter(|(depth, error)| *depth == 0 || !error.is::<TaskErrorKind>());
    crate::unwind::catch(|| links.map(|(_, error)| error.to_string()).reduce(join))
        .unwrap_or_else(|panic| Some(format!("an error whose `Display` panicked: {panic}")))
        .unwrap_or_default()
}
