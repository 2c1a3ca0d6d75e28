//! Choosing a reply's format, and sending it whole or in parts.

use std::time::Duration;

use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{Doc, Reply, RestError, Root};

/// A long reply goes out in parts of about this size.
const PART_BYTES: usize = 128 << 10;
/// A client that takes nothing for this long loses the rest of its reply.
const PATIENCE: Duration = Duration::from_secs(60);

/// What the caller's `Accept` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Xml,
}

/// A long reply that is being written.
pub struct Stream {
    pub doc: Doc,
    parts: mpsc::Sender<Part>,
}

enum Part {
    More(Vec<u8>),
    Last(Vec<u8>),
    Failed(RestError),
}

impl Format {
    /// The best that `Accept` admits, and JSON without one.
    pub fn accepted(headers: &HeaderMap) -> Option<Self> {
        let lists = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
        let ranges = lists.flat_map(|list| list.split(','));
        let mut ranges = ranges.filter(|range| !range.trim().is_empty()).peekable();
        if ranges.peek().is_none() {
            return Some(Self::Json);
        }
        // Of those that are equally good, the first.
        let best = ranges.filter_map(preference).min_by(|(a, _), (b, _)| b.total_cmp(a));
        best.map(|(_, format)| format)
    }

    /// A reply of 200 with the members that `fill` writes.
    pub fn reply(self, root: Root, fill: impl FnOnce(&mut Doc)) -> Response {
        let mut doc = Doc::new(self, root);
        fill(&mut doc);
        self.labelled(doc.finish())
    }

    /// A reply with no document. Stock labels such a text as JSON or XML all the same; here it is
    /// labelled as what it is, so that no browser takes a caller's words for markup.
    pub fn text(status: StatusCode, text: impl Into<String>) -> Response {
        (status, text.into()).into_response()
    }

    /// A reply that `fill` writes bit by bit, with [`Stream::flush`] in between. A failure is an
    /// error reply until the first part has gone out; after that it breaks the connection.
    pub async fn stream<F>(self, root: Root, fill: impl FnOnce(Stream) -> F) -> Reply
    where
        F: Future<Output = Result<Stream, RestError>> + Send + 'static,
    {
        let (parts, mut written) = mpsc::channel(1);
        let filling = fill(Stream { doc: Doc::new(self, root), parts: parts.clone() });
        tokio::spawn(async move {
            let end = filling.await.map_or_else(Part::Failed, |it| Part::Last(it.doc.finish()));
            let _ = parts.send_timeout(end, PATIENCE).await;
        });
        let first = match written.recv().await.ok_or_else(cut_short)? {
            Part::More(first) => first,
            Part::Last(whole) => return Ok(self.labelled(whole)),
            Part::Failed(error) => return Err(error),
        };
        let rest = stream::unfold(Some(written), async |written| {
            let mut written = written?;
            Some(match written.recv().await {
                Some(Part::More(bytes)) => (Ok(bytes), Some(written)),
                Some(Part::Last(bytes)) => (Ok(bytes), None),
                Some(Part::Failed(error)) => (Err(error), None),
                None => (Err(cut_short()), None),
            })
        });
        Ok(self.labelled(Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
    }

    fn labelled(self, body: impl Into<Body>) -> Response {
        let kind = match self {
            Self::Json => "application/json;charset=utf-8",
            Self::Xml => "application/xml; charset=utf-8",
        };
        ([(CONTENT_TYPE, kind)], body.into()).into_response()
    }
}

impl<S: Sync> FromRequestParts<S> for Format {
    type Rejection = RestError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, RestError> {
        Self::accepted(&parts.headers).ok_or_else(|| {
            RestError::unservable("Accept must admit application/json or application/xml")
        })
    }
}

impl Stream {
    /// Sends what is written, if that is much, and waits for the client to keep up.
    pub async fn flush(&mut self) -> Result<(), RestError> {
        match self.doc.take(PART_BYTES) {
            Some(bytes) => {
                self.parts.send_timeout(Part::More(bytes), PATIENCE).await.map_err(|_| cut_short())
            }
            None if self.parts.is_closed() => Err(cut_short()),
            None => Ok(()),
        }
    }
}

/// How much a media range is wanted, if it admits one of the formats.
fn preference(range: &str) -> Option<(f32, Format)> {
    let mut parts = range.split(';').map(str::trim);
    let (format, vagueness) = match parts.next()?.to_ascii_lowercase().as_str() {
        "application/json" => (Format::Json, 0.0),
        "application/xml" => (Format::Xml, 0.0),
        // Less than the finest step of a quality, so that it only breaks ties.
        "application/*" | "*/*" | "*" => (Format::Json, 0.0005),
        _ => return None,
    };
    let quality = parts.find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0);
    (quality > 0.0).then_some((quality - vagueness, format))
}

fn cut_short() -> RestError {
    RestError::unservable("the reply was cut short")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_of_accept_is_chosen() {
        let cases = [
            ("", Some(Format::Json)),
            ("*/*", Some(Format::Json)),
            ("*/*, Application/XML", Some(Format::Xml)),
            ("application/xml, application/json", Some(Format::Xml)),
            ("application/xml;q=0.5, application/json", Some(Format::Json)),
            ("text/html,application/xml;q=0.9,*/*;q=0.8", Some(Format::Xml)),
            ("text/html, image/gif, *; q=.2, */*; q=.2", Some(Format::Json)),
            ("application/json;q=0", None),
            ("text/plain", None),
        ];
        for (accept, format) in cases {
            let headers = HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]);
            assert_eq!(Format::accepted(&headers), format, "{accept}");
        }
    }
}
