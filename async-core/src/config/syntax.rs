//! Explains TOML syntax errors without quoting the source, whose lines may hold secrets.

use toml::de::Error;

use super::problem::{Place, Problem};

/// More than this many broken lines means that the file is not TOML at all.
const MOST_LINES: usize = 10;

/// One problem for each broken line, as far as the parser's recovery can be trusted.
pub(super) fn explain(
    text: &str,
    errors: &[Error],
    places: &dyn Fn(usize) -> Place,
) -> Vec<Problem> {
    let offset = |error: &Error| error.span().map_or(0, |span| span.start);
    let mut errors = Vec::from_iter(errors.iter().map(|it| (offset(it), it.message())));
    errors.sort_by_key(|&(offset, _)| offset);
    errors.dedup_by_key(|&mut (offset, _)| places(offset));

    let mut problems = Vec::new();
    for (offset, message) in errors.into_iter().take(MOST_LINES) {
        let before = text.bytes().take(offset).filter(|&byte| byte == b'\n');
        let line = text.lines().nth(before.count()).unwrap_or_default();
        let problem = Problem::at(&places(offset), format!("not valid TOML: {message}"));
        problems.push(problem.fix(hint(line.trim_start_matches('\u{feff}'), message)));
        // After a broken header, array or long string the parser misreads the sound lines.
        let is_open = |part| line.contains(part) || message.contains(part);
        let openers = ["[", "{", "\"\"\"", "'''", "array", "table", "comma"];
        if !line.contains('=') || openers.into_iter().any(is_open) {
            break;
        }
    }
    problems
}

/// The usual causes, which the parser's own words do not point to.
fn hint(line: &str, message: &str) -> &'static str {
    let code = line.split('#').next().unwrap_or(line);
    let unquoted = String::from_iter(code.split(['"', '\'']).step_by(2));
    let (key, value) = code.split_once('=').unwrap_or((code, ""));
    if message.contains("duplicate key") {
        "a file may set each key, and open each table, only once"
    } else if line.contains(['\r', '\0']) {
        "save the file again as UTF-8, with LF or CRLF at the end of each line"
    } else if line.starts_with("```") {
        "remove the Markdown code fence, here and at the end"
    } else if unquoted.contains(|c: char| !c.is_ascii() && !c.is_alphabetic()) {
        "replace curly quotes, full-width characters and no-break spaces with their ASCII forms"
    } else if key.contains("::") {
        "put a name that holds `::` in quotes: [jobs.\"Type::method\"]"
    } else if value.contains('\\') {
        "write text that holds backslashes in single quotes"
    } else if !value.trim().is_empty() && !value.contains(['"', '\'', '[', '{']) {
        "put text, durations and sizes in quotes, as in keep_alive = \"60s\""
    } else {
        "a line is a [table], a key = value or a `#` comment; close each bracket and quote"
    }
}
