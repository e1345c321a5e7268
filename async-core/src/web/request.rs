//! What an error's answer needs from the request, which the handler consumes.

use std::cmp::{Ordering, Reverse};

use axum::extract::OriginalUri;
use axum::http::header::{ACCEPT, USER_AGENT};
use axum::http::{HeaderName, HeaderValue, Method, Request, Uri};

const REQUESTED_WITH: HeaderName = HeaderName::from_static("x-requested-with");
const FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");

/// The headers that decide between a page and JSON, for `Vary`.
pub(super) const VARY: HeaderValue =
    HeaderValue::from_static("Accept, X-Requested-With, Sec-Fetch-Dest, User-Agent");

/// Taking it allocates nothing, and the headers are parsed only after an error.
#[derive(Debug)]
pub(super) struct RequestHead {
    pub(super) method: Method,
    pub(super) uri: Uri,
    is_xhr: bool,
    is_fetch: bool,
    accept: Option<HeaderValue>,
    more_accepts: Vec<HeaderValue>,
}

impl RequestHead {
    pub(super) fn of<B>(request: &Request<B>) -> Self {
        let (headers, original) = (request.headers(), request.extensions().get::<OriginalUri>());
        let says = |name: HeaderName, text: &[u8]| {
            let value = headers.get(name);
            value.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(text))
        };
        // Over plain HTTP a browser sends no `Sec-Fetch-Dest`. It always asks for HTML by name when it
        // loads a page, so there a request of its that states no preference is a script's.
        let is_browser =
            (headers.get(USER_AGENT)).is_some_and(|it| it.as_bytes().starts_with(b"Mozilla/"));
        let is_fetch = match headers.contains_key(FETCH_DEST) {
            true => says(FETCH_DEST, b"empty"),
            false => is_browser,
        };
        let mut accepts = headers.get_all(ACCEPT).into_iter().cloned();
        Self {
            method: request.method().clone(),
            uri: original.map_or(request.uri(), |uri| &uri.0).clone(),
            is_xhr: says(REQUESTED_WITH, b"XMLHttpRequest"),
            is_fetch,
            accept: accepts.next(),
            more_accepts: accepts.collect(),
        }
    }

    pub(super) fn prefers_json(&self) -> bool {
        let json = self.rank("application", |it| it == "json" || it.ends_with("+json"));
        let html = self.rank("text", |it| it == "html");
        self.is_xhr
            || match json.cmp(&html) {
                Ordering::Equal => self.is_fetch,
                order => order.is_gt(),
            }
    }

    /// The most specific range that matches sets the weight (RFC 9110, 12.5.1). Between equal
    /// weights, a type that is named beats one that a wildcard covers, and then the first wins.
    fn rank(&self, kind: &str, is_subtype: fn(&str) -> bool) -> Option<(u16, u8, Reverse<usize>)> {
        let values = self.accept.iter().chain(&self.more_accepts);
        let ranges = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
        let matches = ranges.enumerate().filter_map(|(place, range)| {
            let range = range.to_ascii_lowercase();
            let mut parts = range.split(';').map(str::trim);
            let specificity = match parts.next()?.split_once('/')? {
                ("*", "*") => 0,
                (it, "*") if it == kind => 1,
                (it, subtype) if it == kind && is_subtype(subtype) => 2,
                _ => return None,
            };
            let weight = parts.find_map(|part| part.strip_prefix("q="));
            Some((
                specificity,
                thousandths(weight.unwrap_or("1"))?,
                Reverse(place),
            ))
        });
        let (specificity, weight, place) = matches.max()?;
        (weight > 0).then_some((weight, specificity, place))
    }
}

fn thousandths(weight: &str) -> Option<u16> {
    let weight: f32 = weight.parse().ok().filter(|it| (0.0..=1.0).contains(it))?;
    Some(f32::round(weight * 1000.0) as u16)
}
