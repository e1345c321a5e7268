//! Explains TOML syntax errors without quoting the source, whose lines may hold secrets.

use super::Problem;
use super::file::Lines;

/// More than this many broken lines means that the file is not TOML at all.
const MOST_LINES: usize = 10;

/// One problem for each broken line, as far as the parser's recovery can be trusted.
pub(super) fn explain(text: &str, lines: &Lines, errors: &[toml::de::Error]) -> Vec<Problem> {
    let mut errors: Vec<_> = errors
        .iter()
        .map(|error| (error.span().map_or(0, |span| span.start), error.message()))
        .collect();
    errors.sort_by_key(|(offset, _)| *offset);
    errors.dedup_by_key(|(offset, _)| lines.start(*offset));

    let mut problems = Vec::new();
    for (offset, message) in errors.into_iter().take(MOST_LINES) {
        let start = lines.start(offset);
        let line = text[start..].lines().next().unwrap_or_default();
        let line = line.trim_start_matches('\u{feff}');
        let problem = Problem::at(&lines.place(offset), format!("not valid TOML: {message}"));
        problems.push(match hint(line, message) {
            Some(hint) => problem.fix(hint),
            None => problem,
        });
        if in_brackets(message) || !stands_alone(line) {
            break;
        }
    }
    problems
}

fn in_brackets(message: &str) -> bool {
    ["array", "inline table", "comma"]
        .iter()
        .any(|word| message.contains(word))
}

/// After a broken header, array or long string the parser misreads the sound lines that follow.
fn stands_alone(line: &str) -> bool {
    line.contains('=')
        && !["[", "{", "\"\"\"", "'''"]
            .iter()
            .any(|opener| line.contains(opener))
}

/// The usual causes, which the parser's own words do not point to.
fn hint(line: &str, message: &str) -> Option<&'static str> {
    let line = line.trim_matches([' ', '\t']);
    let code = line.split('#').next().unwrap_or(line);
    let (key, value) = code.split_once('=').unwrap_or((code, ""));
    let unquoted = code.split(['"', '\'']).step_by(2).collect::<String>();
    Some(if line.contains('\0') {
        "the line holds NUL bytes; save the file again with the encoding UTF-8"
    } else if line.contains('\r') {
        "end each line with LF or CRLF, not with CR alone"
    } else if message.contains("duplicate key") {
        "a file may set each key, and open each table, only once"
    } else if unquoted.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if unquoted.contains(|c| matches!(c, '\u{ff01}'..='\u{ff5e}' | '【' | '】' | '。')) {
        "replace the full-width characters with their ASCII forms"
    } else if unquoted.contains(|c: char| {
        !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'))
    }) {
        "the line holds a no-break, wide or invisible space; replace it with a plain one"
    } else if line.starts_with("```") {
        "remove the Markdown code fence, here and at the end"
    } else if line.starts_with(';') || line.starts_with("//") {
        "a comment starts with `#`"
    } else if key.contains("::") {
        "put a name that holds `::` in quotes: [jobs.\"Type::method\"]"
    } else if key.contains(':') {
        "write `key = value`, under a `[table]` header"
    } else if message.contains("escape") || message.contains("unicode") {
        "write text that holds backslashes in single quotes"
    } else if in_brackets(message) {
        "look for a missing comma or closing bracket, on this line or above it"
    } else if !value.trim().is_empty() && !value.contains(['"', '\'', '[', '{']) {
        "put text, durations and sizes in quotes, as in keep_alive = \"60s\""
    } else {
        return None;
    })
}
