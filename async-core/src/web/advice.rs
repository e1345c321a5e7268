//! Answers an error with the user's mappers, page and JSON, none of which can break the response.

use std::sync::Arc;

use axum::http::header::{CONTENT_SECURITY_POLICY, VARY};
use axum::response::Response;

use super::error::Answer;
use super::incident::Incident;
use super::json::{JSON, default_json};
use super::page::{HTML, POLICY, default_page};
use super::request::{self, RequestHead};
use super::{Error, ErrorView};
use crate::log::one_line;

pub(super) type Mapper = Arc<dyn Fn(&Error) -> Option<Answer> + Send + Sync>;
pub(super) type Renderer = Arc<dyn Fn(&ErrorView) -> Result<String, String> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Advice {
    pub(super) mappers: Vec<Mapper>,
    pub(super) page: Option<Renderer>,
    pub(super) json: Option<Renderer>,
}

impl Advice {
    #[cold]
    pub(super) fn answer(&self, incident: &Incident, head: &RequestHead, response: &mut Response) {
        let unmapped = &incident.view.answer;
        let mut mappers = self.mappers.iter().filter(|_| !unmapped.is_public());
        let mapped =
            mappers.find_map(|map| guarded("an error mapper", || Ok(map(&incident.error)))?);
        let answer = mapped.unwrap_or_else(|| unmapped.clone());
        // A status that the handler set itself, as in `(StatusCode::BAD_GATEWAY, error)`, stands.
        // The one in `(StatusCode::CREATED, result)` was meant for the value.
        let set = response.status();
        let status = match set == unmapped.status() || set.is_success() {
            true => answer.status(),
            false => set,
        };
        let url = head.uri.path_and_query().map_or("", |url| url.as_str());
        let view = ErrorView::new(status, answer, incident.id, url.to_owned());
        incident.log(&view, Some((&head.method, head.uri.path())));

        if head.prefers_json() {
            let json = render("the error JSON", self.json.as_ref(), &view);
            view.fill(response, JSON, json.unwrap_or_else(|| default_json(&view)));
        } else {
            let page = render("the error page", self.page.as_ref(), &view).unwrap_or_else(|| {
                response
                    .headers_mut()
                    .insert(CONTENT_SECURITY_POLICY, POLICY);
                default_page(&view)
            });
            view.fill(response, HTML, page);
        }
        response.headers_mut().append(VARY, request::VARY);
    }
}

fn render(what: &str, renderer: Option<&Renderer>, view: &ErrorView) -> Option<String> {
    renderer.and_then(|render| guarded(what, || render(view)))
}

/// Runs a user's `code`, and logs why if it gives nothing.
pub(super) fn guarded<T>(what: &str, code: impl FnOnce() -> Result<T, String>) -> Option<T> {
    let (verb, reason) = match crate::unwind::catch(code) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(error)) => ("failed", error),
        Err(panic) => ("panicked", panic),
    };
    crate::log::error!("{what} {verb}: {}", one_line(&reason));
    None
}
