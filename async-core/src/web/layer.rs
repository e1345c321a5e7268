//! The tower layer that answers every error.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::BoxError;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tower::{Layer, Service};
use tower_http::catch_panic::{self, CatchPanic};

use super::advice::Advice;
use super::error::Answer;
use super::incident::Incident;
use super::request::RequestHead;
use super::{Error, ErrorPage, ErrorView};

/// Answers panics, [`TaskError`](crate::TaskError)s and [`Error`]s in one place: with a page for a
/// browser, and with `{"success": false, "data": null, "msg": "…"}` for a script.
///
/// Add it after the routes that it should cover. Other responses pass through untouched. If one of
/// the closures below panics, that is logged and the default takes its place.
///
/// ```
/// use std::num::ParseIntError;
/// use async_core::web::{self, ErrorLayer};
/// use axum::{Router, http::StatusCode, routing::post};
///
/// async fn halve(body: String) -> web::Result<String> {
///     Ok((body.parse::<i64>()? / 2).to_string())
/// }
///
/// let errors = ErrorLayer::new()
///     .map(|_: &ParseIntError| (StatusCode::BAD_REQUEST, "Send a whole number."))
///     .page(|error| format!("<h1>Sorry</h1><p>{}</p>", error.message()))
///     .json(|error| serde_json::json!({ "detail": error.message() }));
/// let routes: Router = Router::new().route("/halve", post(halve)).layer(errors);
/// ```
#[derive(Clone, Default)]
#[must_use = "give it to `Router::layer`"]
pub struct ErrorLayer(Arc<Advice>);

impl ErrorLayer {
    /// The layer with the default page and JSON.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a status and a public message to any error with an `E` among its causes. The first
    /// mapper that applies wins, and an error that is public already is left alone.
    pub fn map<E, M>(self, mapper: impl Fn(&E) -> (StatusCode, M) + Send + Sync + 'static) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
        M: Into<Cow<'static, str>>,
    {
        self.filter_map(move |error| Some(mapper(error)))
    }

    /// As [`map`](Self::map), for some values of `E` only.
    pub fn filter_map<E, M>(
        mut self,
        mapper: impl Fn(&E) -> Option<(StatusCode, M)> + Send + Sync + 'static,
    ) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
        M: Into<Cow<'static, str>>,
    {
        Arc::make_mut(&mut self.0)
            .mappers
            .push(Arc::new(move |error| {
                let (status, message) = mapper(error.downcast_ref()?)?;
                Some(Answer::Public(status, message.into()))
            }));
        self
    }

    /// Replaces the HTML page.
    pub fn page(mut self, page: impl Fn(ErrorPage<'_>) -> String + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0).page = Some(Arc::new(move |view| Ok(page(ErrorPage(view)))));
        self
    }

    /// Replaces the JSON.
    pub fn json<T: Serialize>(
        mut self,
        json: impl Fn(&ErrorView) -> T + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).json = Some(Arc::new(move |view| {
            serde_json::to_string(&json(view)).map_err(|error| error.to_string())
        }));
        self
    }
}

impl fmt::Debug for ErrorLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ErrorLayer").finish_non_exhaustive()
    }
}

impl<S> Layer<S> for ErrorLayer {
    type Service = ErrorService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        ErrorService {
            inner: CatchPanic::custom(inner, answer_panic),
            layer: self.clone(),
        }
    }
}

type AnswerPanic = fn(Box<dyn Any + Send>) -> Response;

fn answer_panic(payload: Box<dyn Any + Send>) -> Response {
    let message = crate::unwind::message(payload);
    Error::from(format!("the handler panicked: {message}")).into_response()
}

/// The service that [`ErrorLayer`] makes.
#[derive(Clone, Debug)]
pub struct ErrorService<S> {
    inner: CatchPanic<S, AnswerPanic>,
    layer: ErrorLayer,
}

impl<S, In, Out> Service<Request<In>> for ErrorService<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        ResponseFuture {
            head: RequestHead::of(&request),
            inner: self.inner.call(request),
            layer: self.layer.clone(),
        }
    }
}

pin_project_lite::pin_project! {
    /// The future of an [`ErrorService`].
    pub struct ResponseFuture<F> {
        #[pin]
        inner: catch_panic::ResponseFuture<F, AnswerPanic>,
        head: RequestHead,
        layer: ErrorLayer,
    }
}

impl<F, Out, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<Out>, E>>,
    Out: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Output = Result<Response, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let mut response = ready!(this.inner.poll(context))?.map(Body::new);
        if let Some(incident) = response.extensions_mut().remove::<Arc<Incident>>() {
            this.layer.0.answer(&incident, this.head, &mut response);
        }
        Poll::Ready(Ok(response))
    }
}

impl<F> fmt::Debug for ResponseFuture<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
