//! The error page.

use axum::http::{HeaderValue, StatusCode};

use super::ErrorView;

pub(super) const HTML: &str = "text/html; charset=utf-8";

/// The default page loads and runs nothing.
pub(super) const POLICY: HeaderValue =
    HeaderValue::from_static("default-src 'none'; style-src 'unsafe-inline'");

/// An error as [`ErrorLayer::page`](super::ErrorLayer::page) gets it. Its text is escaped already,
/// for an element or a quoted attribute.
#[derive(Clone, Copy, Debug)]
pub struct ErrorPage<'a>(pub(super) &'a ErrorView);

impl<'a> ErrorPage<'a> {
    /// The status of the response.
    pub fn status(&self) -> StatusCode {
        self.0.status()
    }

    /// [`ErrorView::message`], escaped.
    pub fn message(&self) -> String {
        escape(&self.0.message())
    }

    /// See [`ErrorView::id`].
    pub fn id(&self) -> Option<&'a str> {
        self.0.id()
    }

    /// [`ErrorView::url`], escaped.
    pub fn url(&self) -> String {
        escape(self.0.url())
    }

    /// The same text as it came, for a template engine that does its own escaping.
    pub fn unescaped(&self) -> &'a ErrorView {
        self.0
    }
}

fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(text).into_owned()
}

pub(super) fn default_page(view: &ErrorView) -> String {
    let id = view
        .id()
        .map(|id| format!("<dt>Error id</dt><dd>{id}</dd>"));
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        code = view.status().as_u16(),
        reason = escape(view.status().canonical_reason().unwrap_or("Error")),
        message = escape(view.summary()),
        url = escape(view.url()),
        id = id.unwrap_or_default(),
    )
}
