//! Keys and keywords as people spell them.

use crate::error::{is_blank, one_of, quote};
use crate::{MAX_TEXT_LEN, ParseError};

/// The form in which spellings of one name are equal: lower case, without `_`, `-` or spaces.
///
/// ```
/// use async_calendar::words::fold;
///
/// assert_eq!(fold("coreSize"), fold("CORE_SIZE"));
/// ```
pub fn fold(word: &str) -> String {
    word.chars()
        .filter(|&c| !matches!(c, '_' | '-') && !is_blank(c))
        .flat_map(char::to_lowercase)
        .collect()
}

/// As [`fold`], for the name of a table, an executor or a job. A variable cannot hold the `::` of
/// `Type::method`.
pub fn fold_name(name: &str) -> String {
    fold(&name.replace("::", "_"))
}

/// Whether two names are spellings of one.
pub fn same_name(a: &str, b: &str) -> bool {
    a == b || fold_name(a) == fold_name(b)
}

/// How many letters must be added, dropped, changed or swapped to turn one word into the other.
pub fn edits(a: &str, b: &str) -> usize {
    strsim::osa_distance(a, b)
}

/// The candidate that `word` is most likely a misspelling of, if any is near enough to suggest.
///
/// After [`fold`], one edit is allowed for every three characters. The first candidate wins a tie.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > MAX_TEXT_LEN {
        return None;
    }
    let word = fold(word);
    let len = word.chars().count();
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let folded = fold(candidate);
            let other_len = folded.chars().count();
            let allowed = len.max(other_len) / 3;
            if len.abs_diff(other_len) > allowed {
                return None;
            }
            let edits = edits(&word, &folded);
            (edits <= allowed).then_some((edits, candidate))
        })
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, candidate)| candidate)
}

/// The value of the keyword that `text` spells, compared after [`fold`].
///
/// # Errors
///
/// If it spells none of them. The message lists the choices.
pub fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, ParseError> {
    let keywords = || choices.iter().map(|&(keyword, _)| keyword);
    ParseError::parsing("value", text, |text| {
        let folded = fold(text);
        match choices.iter().find(|(keyword, _)| fold(keyword) == folded) {
            Some(&(_, value)) => Ok(value),
            None => Err(format!(
                "use {}{}",
                one_of(keywords()),
                hint(text, keywords())
            )),
        }
    })
}

/// The end of a message that suggests the [`closest`] candidate; empty if there is none.
pub(crate) fn hint<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(word, candidates)
        .map(|near| format!("; did you mean {}?", quote(near)))
        .unwrap_or_default()
}
