//! A url's syntax, as libpq reads it: every part is a parameter, and the last of a name counts.
//!
//! No error quotes the url, since any piece of it may belong to a password that was not escaped.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

const MALFORMED: &str = "it is not a valid PostgreSQL url; write \
    postgres://user:password@host:5432/database, with any @ / ? & or % in the password percent-encoded";

/// Each value, with its place in the query. Whoever knows a parameter takes it, so that those left
/// over are unknown.
#[derive(Default)]
pub(super) struct Parameters(HashMap<String, (usize, Vec<u8>)>);

impl Parameters {
    pub(super) fn parse(url: &str) -> Result<Self, &'static str> {
        Self::read(url).ok_or(MALFORMED)
    }

    fn read(url: &str) -> Option<Self> {
        let (_, rest) = url
            .split_once(':')
            .filter(|_| !url.contains("%00") && !url.contains('\0'))?;
        let rest = rest.strip_prefix("//")?;
        let (credentials, rest) = match rest.split_once('@') {
            Some((before, after)) if !ends_in_query(before) => (before, after),
            _ => ("", rest),
        };
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
        if base.contains('@') || user.contains(['/', '?']) {
            return None;
        }
        let (hosts, ports, database) = split_base(base)?;
        let mut parameters = Self::default();
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ] {
            parameters.set(0, name, value);
        }
        for (place, pair) in (1..).zip(query.split('&').filter(|pair| !pair.is_empty())) {
            let (name, value) = pair.split_once('=')?;
            parameters.set(place, &percent_decode_str(name).decode_utf8_lossy(), value);
        }
        Some(parameters)
    }

    fn set(&mut self, place: usize, name: &str, value: &str) {
        let mode = self.0.get("sslmode");
        let verifies = mode.is_some_and(|(_, mode)| mode.starts_with(b"verify"));
        let (name, value) = match (name, value) {
            // Other spellings of `sslmode`, which never take a check away.
            ("ssl" | "requiressl", "true" | "1") if !verifies => ("sslmode", "require"),
            ("ssl" | "requiressl", "true" | "1" | "false" | "0") => return,
            other => other,
        };
        self.0
            .insert(name.into(), (place, percent_decode_str(value).collect()));
    }

    /// An empty value counts as none.
    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        let value = self.take_bytes(name).filter(|value| !value.is_empty())?;
        Some(String::from_utf8_lossy(&value).into_owned())
    }

    pub(super) fn take_bytes(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.remove(name).map(|(_, value)| value)
    }

    /// For a parameter that has one of a few values, of which none is empty.
    pub(super) fn take_choice<T: Copy>(
        &mut self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let choose = |value| {
            let chosen = choices.iter().find(|(word, _)| word.as_bytes() == value);
            chosen.map(|(_, meaning)| *meaning).ok_or_else(|| {
                let words = Vec::from_iter(choices.iter().map(|(word, _)| *word));
                format!("`{name}` must be {}", words.join(" or "))
            })
        };
        self.take_bytes(name).map(choose).transpose()
    }

    /// An unknown parameter may be a misspelt demand for security.
    pub(super) fn refuse_the_rest(self) -> Result<(), String> {
        match self.0.values().map(|(place, _)| place).min() {
            Some(place) => Err(format!(
                "its parameter number {place} is misspelt or not supported"
            )),
            None => Ok(()),
        }
    }
}

/// Tells `host/db?user=me` from `user:pass?word=`, either of which an `@` may follow.
fn ends_in_query(text: &str) -> bool {
    (text.split_once('?'))
        .is_some_and(|(base, query)| query.contains('=') && split_base(base).is_some())
}

/// Turns `a:1,[::1]/db` into `a,::1`, `1,` and `db`.
fn split_base(base: &str) -> Option<(String, String, &str)> {
    let (authority, database) = base.split_once('/').unwrap_or((base, ""));
    let (mut hosts, mut ports) = (Vec::new(), Vec::new());
    for entry in authority.split(',') {
        let (host, port) = match entry.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => entry.split_at(entry.find(':').unwrap_or(entry.len())),
        };
        let port = port.strip_prefix(':').or(port.is_empty().then_some(""))?;
        hosts.push(host);
        ports.push(port.bytes().all(|it| it.is_ascii_digit()).then_some(port)?);
    }
    Some((hosts.join(","), ports.join(","), database))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_goes_to_its_parameter() {
        for (url, expected) in [
            ("u:p@a:1,[::1],b:/shop", "u|p|a,::1,b|1,,|shop|"),
            ("u:p%40w@a/sh%2Fop?host=/run&port=2", "u|p@w|/run|2|sh/op|"),
            ("u:p?w=/#:@a", "u|p?w=/#:|a|||"),
            ("u:1/w@a", "u|1/w|a|||"),
            (
                "a/shop?sslmode=require&password=p@w+",
                "|p@w+|a||shop|require",
            ),
            ("a:1?user=me@server", "me@server||a|1||"),
            ("a?sslmode=disable&ssl=true", "||a|||require"),
            (
                "a?sslmode=verify-full&ssl=true&ssl=false",
                "||a|||verify-full",
            ),
        ] {
            let mut parameters = Parameters::parse(&format!("postgres://{url}")).unwrap();
            let names = ["user", "password", "host", "port", "dbname", "sslmode"];
            let found = names.map(|name| parameters.take(name).unwrap_or_default());
            assert_eq!(found.join("|"), expected, "{url}");
            assert_eq!(parameters.refuse_the_rest(), Ok(()));
        }
    }

    #[test]
    fn what_could_be_read_two_ways_is_refused() {
        for url in [
            "u:p@w@a",
            "u:p@w/x@a",
            "u:p@w?x@a",
            "u:p",
            "a/shop@b",
            "[::1",
            "[::1]2",
            "a?user=%00",
        ] {
            let error = Parameters::parse(&format!("postgres://{url}")).err();
            assert_eq!(error, Some(MALFORMED), "{url}");
        }
    }
}
